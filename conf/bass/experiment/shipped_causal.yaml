# @package _global_
# tasks/bass/models/causal.safetensors
defaults:
  - shipped_accompanist
  - override /model: causal

training:
  threshold: 0.38  # it cannot know what comes, so no note is ever very likely
