# The mean state over the first tenth of the clip, and over the rest.
defaults:
  - auto

summary: mean
splits: [0.1]
