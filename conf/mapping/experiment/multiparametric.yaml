# @package _global_
# Section 4.4 of the paper.
kind: multiparametric
model:
  size: 400
  spectral_radius: 0.3
  topology: erdos_renyi
  recurrent_density: 0.3
  input_density: 0.3
  washout: 500
  alpha: 0.0001  # which he does not give
