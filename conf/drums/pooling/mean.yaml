defaults:
  - auto

summary: mean
splits: []
