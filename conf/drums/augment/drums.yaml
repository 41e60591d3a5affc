defaults:
  - auto

copies: 12
most_clips: 9000
synthetic_kits: 0

pitch: 3.0
equaliser: 4.0
decay: 4.0
lowpass: 0.35
cut: 0.2
distortion: 0.2
noise: 0.2
bit_depth: 0.2
reverb: 0.35
compression: 0.3
treble: 0.4
gate: 0.35
