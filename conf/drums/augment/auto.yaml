# What is null comes from the recipe. drums.yaml says what each is.
copies: null
most_clips: null
synthetic_kits: null
pitch: null
equaliser: null
decay: null
lowpass: null
cut: null
distortion: null
noise: null
bit_depth: null
reverb: null
compression: null
treble: null
gate: null
