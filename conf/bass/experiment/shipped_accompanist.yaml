# @package _global_
# tasks/bass/models/accompanist.safetensors
device: cpu
data:
  valid_fraction: 0
training:
  fewest_songs: 10  # so that no groove is a song's own
