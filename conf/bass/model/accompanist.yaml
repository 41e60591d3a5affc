# @package _global_
bassist: accompanist
causal: false

# The network that plays. Any other setting of a Reservoir can be added: +model.noise=0.01
model:
  size: 400
  spectral_radius: 0.6
  leak_rate: 1.0
  leak_spread: 6
  input_scaling: 0.2
  bias_scaling: 1.0
  feedback_scaling: 0.6
  input_to_readout: true
  alpha: 300
  seed: ${seed}

# The network that proposes pitches.
harmony:
  size: 600
  input_density: 0.15
  input_scaling: 0.9
  bias_scaling: 1.0
  alpha: 50
  seed: 0

training:
  balance: song  # none, song, or artist (the first folder under data.train)
  corruption: 0.55  # the share of the feedback that is taken from elsewhere in the song
  without_drums: 0.1  # the share of the songs that is learned a second time, without drums
  as_trio: true  # learn songs of several instruments a second time, with only one of them
  threshold: 0.43  # the chance of a note at which it is played half the time
  learn_validation: true  # once they are scored, the validation songs join the training

sampler:
  power: 64
