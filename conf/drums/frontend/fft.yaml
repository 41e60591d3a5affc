# Kiefer's: 32 magnitudes of a 64-point transform.
defaults:
  - auto

kind: fft
rate: 44100
seconds: 0.65
window: 64
hop: 64
