# @package _global_
# tasks/drums/models/classifier.safetensors
device: cpu
augment:
  copies: 20
  synthetic_kits: 20  # the one-shots have few analogue machines, and few claps
