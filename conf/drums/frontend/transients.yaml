# timbre, and from a shorter window the attack's spectrum, the level and the pitch.
defaults:
  - auto

kind: transients
