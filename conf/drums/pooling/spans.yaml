defaults:
  - auto

summary: mean
splits: [0.05, 0.15, 0.4]
