defaults:
  - auto

summary: max
splits: []
