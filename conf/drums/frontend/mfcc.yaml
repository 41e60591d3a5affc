defaults:
  - auto

kind: mfcc
