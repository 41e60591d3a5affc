defaults:
  - timbre

kind: logmel
