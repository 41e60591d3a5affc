# @package _global_
# The accompanist for live playing: it hears only earlier sixteenths.
defaults:
  - accompanist

causal: true

training:
  threshold: 0.36  # it cannot know what comes, so no note is ever very likely
