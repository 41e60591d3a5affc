# @package _global_
# tasks/drums/models/classifier.safetensors, from what `python -m tasks.drums.collection` gathers
device: cpu
recipe: hits
model:
  size: 1500
  alpha: 0.01
augment:
  copies: 8
  most_clips: 50000
  synthetic_kits: 280  # the collection has few analogue machines, and few claps
