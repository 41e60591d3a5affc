# @package _global_
bassist: accompanist  # the kind of model; choose it with model=
causal: false  # whether it hears only the past, as it must live

# The network that plays. Any other setting of a Reservoir can be added: +model.noise=0.01
model:
  size: 200
  spectral_radius: 0.6
  leak_rate: 1.0
  leak_spread: 2
  input_scaling: 0.15
  bias_scaling: 1.0
  feedback_scaling: 0.3
  input_to_readout: true
  alpha: 300
  seed: ${seed}

# The network that proposes pitches.
harmony:
  size: 320
  input_density: 0.15
  input_scaling: 0.35
  bias_scaling: 1.0
  alpha: 20
  seed: 0

# The network that judges which of the band's notes a bass would double. A causal model has none.
doubling:
  size: 250
  input_density: 0.15
  input_scaling: 0.6
  bias_scaling: 1.0
  alpha: 50
  seed: 0

training:
  steps: 500_000  # of a larger corpus, excerpts of about so many sixteenths are learned
  balance: song  # none, song, or artist (the first folder under data.train)
  corruption: 0.7  # the share of the feedback that is taken from elsewhere in the song
  without_drums: 0.1  # the share of the songs that is learned a second time, without drums
  as_trio: true  # learn some songs of several instruments a second time, with only one of them
  threshold: 0.42  # the chance of a note at which it is played half the time
  groove_songs: 15  # a style has a groove for about every so many of its songs
  fewest_songs: 2  # no groove is made of fewer
  learn_validation: true  # once they are scored, the validation songs join the training

phrasing:
  lean: 0.15  # how far the groove that the band suggests is moved toward the nearest learned one
  move: 1.5  # how much more a note counts if it leaves the last pitch class, where that is expected
  step: 11.0  # and if it does so by step
  octave: 5.0  # and the root's upper octave, where a jump is expected
  accent: 5.0  # the gain on the velocities that the network expects

sampler:
  power: 64  # chances are scores to this power; lower takes more risks
