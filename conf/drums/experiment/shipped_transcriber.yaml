# @package _global_
# tasks/drums/models/transcriber.safetensors
defaults:
  - override /model: transcriber

device: cpu
data:
  performances: 6000
  synthetic_kits: 32  # the one-shots have few analogue machines, and few claps
  valid_fraction: 0  # its settings were chosen on other kits, by benchmarks/drums/rendered.py
model:
  size: 100
  threshold: 0.5
hidden:
  size: 256
  epochs: 14
delays:
  live: [0, 1]
  file: [0, 2, 6, 16, 40, 90]
