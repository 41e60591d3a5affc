# Generated rock and blues songs, unless `train` names MIDI of your own.
source: synthetic  # where the songs come from if `train` names none
train: null  # a MIDI file or a folder
test: null
part: null  # to learn another part: text in its track name, or programs such as [24,25]
valid_fraction: 0.3  # held out to score on; 0 trains on everything
max_steps: null  # use only the first so many sixteenths
