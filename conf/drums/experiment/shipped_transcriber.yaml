# @package _global_
# tasks/drums/models/transcriber.safetensors
defaults:
  - override /model: transcriber

device: cpu
data:
  performances: 7000
  synthetic_kits: 24  # the one-shots have few analogue machines, and few claps
  valid_fraction: 0  # its settings were chosen on other kits, by benchmarks/drums/rendered.py
model:
  size: 300
  threshold: 0.4
hidden:
  size: 256
delays:
  live: [0, 2]
  file: [0, 2, 5, 10, 22, 50]
