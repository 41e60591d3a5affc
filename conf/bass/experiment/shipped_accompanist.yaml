# @package _global_
# tasks/bass/models/accompanist.safetensors
device: cpu
data:
  valid_fraction: 0
harmony:
  size: 400
training:
  threshold: 0.46  # basses in game music are busier than in most songs
  corruption: 0.9
sampler:
  power: 16  # so that seeds differ even under a very regular band
