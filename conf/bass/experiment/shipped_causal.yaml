# @package _global_
# tasks/bass/models/causal.safetensors
defaults:
  - shipped_accompanist
  - override /model: causal
