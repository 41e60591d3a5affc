# What is null comes from the recipe.
copies: null  # of each sound, in its own fold
most_clips: null  # a large set gets fewer copies
synthetic_kits: null  # also learn so many drums of each label from a random drum machine
pitch: null  # semitones either way
equaliser: null  # decibels of the slowest ripple in a random curve
decay: null  # further damping, per second
lowpass: null  # the chance of a steep cut above 3.5 to 14 kHz
cut: null  # the chance of a tail that stops early
distortion: null  # the chance of soft clipping
noise: null  # the chance of hiss
bit_depth: null  # the chance of 7 to 12 bits
reverb: null  # the chance of a room
compression: null  # the chance of a raised tail
treble: null  # the chance of a tilt of up to 3.6 dB an octave: produced samples are brighter than raw ones
gate: null  # the chance of an end once the sound has fallen by 12 to 32 dB
