# @package _global_
defaults:
  - /frontend: timbre
  - /pooling: mean
  - /augment: drums

kind: classifier

data:
  train: null  # a folder with a subfolder for each class, or a CSV of path, label and maybe group
  test: null
  folds: 5

# Any other setting of a Reservoir can be added: +model.bias_scaling=1
model:
  size: 1500
  spectral_radius: 0.5
  leak_rate: 0.2
  input_scaling: 4.0  # of frames whose variance, summed over channels, is 1
  alpha: 0.1  # beside errors whose weights sum to 1
  seed: ${seed}
