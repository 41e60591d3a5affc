# @package _global_
defaults:
  - /frontend: auto
  - /pooling: auto
  - /augment: auto
  - /augment@recipes.hits.augment: drums
  - /augment@recipes.words.augment: none
  - /augment@recipes.phrases.augment: none
  - /augment@recipes.textures.augment: none

kind: classifier

data:
  train: null  # a folder with a subfolder for each class, or a CSV of path, label and maybe group and kind
  test: null  # more sounds, which are only scored
  folds: 5  # of the validation; a group stays in one
  weights: {}  # each class weighs 1, whatever its size; with +data.weights.kick=2 more is called a kick

# What is null comes from the recipe. Any other setting of a Reservoir can be added: +model.bias_scaling=1
model:
  size: 800
  spectral_radius: null
  leak_rate: null
  input_scaling: null  # of frames whose variance, summed over channels, is 1
  alpha: null  # beside errors whose weights sum to 1; a list is chosen among
  seed: ${seed}

recipe: null  # hits, words, phrases or textures, which fills in what is null; by default validation chooses

# Of equals, validation takes the first.
# A rate is the highest that is used, and window and hop are in its samples.
# With no seconds, the sounds are heard to their end.
recipes:
  hits:
    frontend: {kind: transients, rate: 22050, seconds: 0.65, window: 2048, hop: 256, bands: 48}
    pooling: {summary: max, splits: [0.1]}
    model: {spectral_radius: 1.0, leak_rate: 1.0, leak_spread: 5.0, input_scaling: 1.5, alpha: [0.1, 0.02]}
  words:
    frontend: {kind: mfcc, rate: 16000, seconds: null, window: 512, hop: 160, bands: 32, coefficients: 13, trim: 30, centring: 0.5}
    pooling: {summary: mean, splits: [0.33, 0.67]}
    model: {spectral_radius: 0.5, leak_rate: 0.2, input_scaling: 1.0, alpha: [0.003]}
  phrases:  # a mean would drown the one word that differs
    frontend: ${recipes.words.frontend}
    pooling: {summary: max, splits: [0.33, 0.67]}
    model: ${recipes.words.model}
  textures:
    frontend: {kind: logmel, rate: 22050, seconds: null, window: 1024, hop: 256, bands: 48}
    pooling: {summary: mean, splits: []}
    model: {spectral_radius: 0.9, leak_rate: 0.3, input_scaling: 2.0, alpha: [0.01, 0.001]}
