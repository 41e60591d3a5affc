defaults:
  - auto

kind: logmel
