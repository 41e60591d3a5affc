defaults:
  - auto

summary: last
splits: []
