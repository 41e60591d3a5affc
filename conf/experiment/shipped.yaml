# @package _global_
# The models in tasks/bass/models. They meet styles that they never learned, where a note's chance
# comes out lower, so they need less of one to play.
device: cpu
data:
  valid_fraction: 0
harmony:
  size: 400
training:
  threshold: 0.37
  corruption: 0.75
