copies: 12  # of each sound, in its own fold
most_clips: 9000  # a large set gets fewer copies
synthetic_kits: 0  # also learn so many drums of each label from a random drum machine

pitch: 3.0  # semitones either way
equaliser: 4.0  # decibels of the slowest ripple in a random curve
decay: 4.0  # further damping, per second
# The chance of each of these:
lowpass: 0.35
cut: 0.2  # a tail that stops early
distortion: 0.2
noise: 0.2
bit_depth: 0.2
reverb: 0.35
compression: 0.3
treble: 0.4  # a tilt of up to 3.6 dB an octave: produced samples are brighter than raw ones
gate: 0.35  # an end once the sound has fallen by 12 to 32 dB
