defaults:
  - timbre

kind: mfcc
coefficients: 20
