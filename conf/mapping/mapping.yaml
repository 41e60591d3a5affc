defaults:
  - common
  - _self_
  - experiment: null

kind: table

data:
  train: null  # a table with a row for each step; without one, a synthetic gesture
  test: null
  inputs: null  # column names, or how many of the first columns; by default in1, in2, ...
  targets: null  # column names; by default out1, out2, ... or all the rest
  valid_fraction: 0.2

# The live instrument starts from these too.
model:
  size: 200
  spectral_radius: 0.5
  leak_rate: 1.0  # below 1 is the paper's leaky integration
  input_scaling: 1.0
  input_offset: 0.0
  bias_scaling: 0.5
  noise: 0.0
  activation: tanh
  output_activation: identity
  feedback: false  # whether the network hears its last output
  feedback_scaling: 0.1
  leak_spread: 1.0
  topology: diagonals
  recurrent_density: null  # ten links a unit
  input_density: 1.0
  feedback_density: 1.0
  output_density: 1.0  # of a readout that is random, and not trained
  recurrent_range: [-1, 1]
  input_range: [-1, 1]
  feedback_range: [-1, 1]
  output_range: [-0.1, 0.1]  # what such a readout's weights are drawn from
  normalise: true  # bring each channel of the examples to -1..1
  algorithm: ridge  # or least_squares, pseudo_inverse
  alpha: 0.001
  washout: 20
  seed: ${seed}

hydra:
  searchpath: ["${common_configs:}"]
  help:
    header: |
      Trains a mapping from gestures to sound parameters, for reservoir-torch mapping serve.

        reservoir-torch mapping data.train=take.csv 'data.inputs=[x,y]'
        reservoir-torch mapping -m data.train=take.csv model.leak_rate=0.1,1 model.size=100,400
        reservoir-torch mapping experiment=uncontrol   (or envelopes, multiparametric)
