# @package _global_
kind: transcriber

# With neither `train` nor `oneshots`, it learns synthesised drums.
data:
  train: null  # recordings, each with a NAME.txt, NAME.csv or NAME.mid of its hits
  test: null  # other such recordings, only to score on
  oneshots: null  # labelled drum samples, from which performances are rendered
  synthetic_kits: 0  # play so many synthesised kits beside them
  patterns: null  # MIDI songs whose drum parts are played; plain backbeats without them
  performances: 150  # of eight seconds each
  valid_fraction: 0.2  # of the recordings, or of the kits and songs

# Any other setting of a Reservoir can be added: +model.bias_scaling=1
model:
  size: 1000
  spectral_radius: 0.6
  leak_rate: 1.0
  leak_spread: 50
  input_scaling: 0.7
  input_density: 0.2
  alpha: 20
  threshold: 0.42  # the least confidence of a hit
  seed: ${seed}

# Layers between the reservoir and the readout, fitted by gradient descent. They need hours of
# takes, but are right more often, and tell ride from crash. `model.alpha` is not used with them.
hidden:
  size: 0  # units in the first layer before the readout; 0 for a ridge on the states
  epochs: 8  # passes of gradient descent over the takes
  learning_rate: 0.002  # AdamW's, at its peak
  weight_decay: 0.1  # AdamW's

delays:
  live: [3]  # the frames after an onset, 4 ms each, whose states a `Listener` reads
  file: [3, 10, 22]  # those that `transcribe` reads
