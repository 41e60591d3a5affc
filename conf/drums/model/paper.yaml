# @package _global_
kind: paper

data:
  train: null  # a folder of files with kick or snare in their names; the first of each is learned
  repetitions: 200  # of each sound, in each test
  noise: 0.01  # between hits

model:
  size: 400
  spectral_radius: 1.1
  leak_rate: 0.001
  input_offset: 2.5
  bias_scaling: 0.0
  topology: erdos_renyi
  recurrent_density: 0.3
  input_density: 0.3
  dtype: float64  # float32 rounds away part of so slow an update
  seed: ${seed}
  # He does not give these two.
  input_scaling: 0.3
  alpha: 100
