# @package _global_
# Section 4.1 of the paper, which gives only the size and the radius.
kind: uncontrol
scales: [1.19, 2.06]  # factors on the trained network's spectral radius
model:
  size: 100
  spectral_radius: 0.9
  topology: erdos_renyi
  normalise: false
  input_scaling: 1.5
  bias_scaling: 0.1
  alpha: 0.0001
  washout: 100
