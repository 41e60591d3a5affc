# Each frame's spectral shape, with how its octaves decay, ring and burst.
defaults:
  - auto

kind: timbre
