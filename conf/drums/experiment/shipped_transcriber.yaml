# @package _global_
# tasks/drums/models/transcriber.safetensors
defaults:
  - override /model: transcriber

device: cpu
data:
  performances: 1500
  synthetic_kits: 16  # the one-shots have few analogue machines, and few claps
