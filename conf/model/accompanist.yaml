# @package _global_
bassist: accompanist
causal: false

# The network that plays. Any other setting of a Reservoir can be added: +model.noise=0.01
model:
  size: 600
  spectral_radius: 0.5
  leak_rate: 1.0
  leak_spread: 4
  input_scaling: 0.4
  bias_scaling: 1.0
  feedback_scaling: 0.3
  input_to_readout: true
  alpha: 100
  seed: ${seed}

# The network that proposes pitches.
harmony:
  size: 500
  input_scaling: 0.4
  bias_scaling: 1.0
  alpha: 30
  seed: 0

training:
  balance: song  # none, song, or artist (the first folder under data.train)
  corruption: 0.8  # the share of the feedback that is taken from elsewhere in the song
  threshold: 0.42  # the chance of a note at which it is played half the time

sampler:
  power: 16
