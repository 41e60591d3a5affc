# @package _global_
# tasks/drums/models/transcriber.safetensors
defaults:
  - override /model: transcriber

device: cpu
data:
  performances: 1500
