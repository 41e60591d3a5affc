# @package _global_
# Section 4.2 of the paper, which gives no settings.
kind: envelopes
strengths: [0.1, 5.0]  # of the two impulses that are shown
evolution:
  layer: output  # the weights that are varied
  amount: 2.0  # and how much
model:
  size: 200
  spectral_radius: 0.9
  leak_rate: 0.8
  leak_spread: 10
  input_scaling: 0.5
  bias_scaling: 0.0  # so that it comes to rest at zero
  feedback: true
  feedback_scaling: 0.01
  normalise: false
  alpha: 0.001
  washout: 0
