# @package _global_
# The accompanist for live playing: it hears only earlier sixteenths.
defaults:
  - accompanist

causal: true
