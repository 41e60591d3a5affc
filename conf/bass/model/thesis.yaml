# @package _global_
# The network of Kuqi's thesis. Any other setting of a Reservoir can be added: +model.noise=0.01
bassist: thesis  # the kind of model; choose it with model=

model:
  size: 200
  spectral_radius: 0.95
  leak_rate: 0.9
  input_scaling: 1.0
  bass_scaling: 0.8  # of the last bass note, relative to input_scaling
  drum_scaling: 0.8  # of the drums, relative to input_scaling
  bias_scaling: 0.0  # the bias is one of the inputs
  feedback_scaling: 0.0  # 0.25 gives his feedback weights
  recurrent_range: [-1, 1]  # as in his program; his text says [0, 1]
  input_to_readout: true
  alpha: 1.5
  duration_alpha: 1.0  # alpha, for the outputs of a note's length
  seed: ${seed}

sampler:
  power: 4  # chances are scores to this power; lower takes more risks
  argmax: false  # always take the likeliest note

encoding:
  chords: false  # hear two notes of each chord
  transpose: true  # to G major or E minor, and the bass back again
  rest_first: true  # false draws the rest among the pitches, as his program does
