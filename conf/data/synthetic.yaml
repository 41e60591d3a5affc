# Generated rock and blues songs, unless `train` names MIDI of your own.
source: synthetic
train: null  # a MIDI file or a folder
test: null
valid_fraction: 0.3  # 0 trains on everything
max_steps: null  # use only the first so many sixteenths
