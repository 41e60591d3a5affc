# @package _global_
# tasks/drums/models/classifier.safetensors, from what `python -m tasks.drums.collection` gathers
device: cpu
recipe: hits
data:
  weights: {other: 1.35}  # it is many kinds of sound in one
model:
  alpha: 0.015
augment:
  copies: 8
  most_clips: 50000
  synthetic_kits: 280  # the collection has few analogue machines, and few claps
