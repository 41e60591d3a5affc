defaults:
  - common
  - data: synthetic
  - model: accompanist
  - _self_
  - experiment: null

hydra:
  searchpath: ["${common_configs:}"]
  help:
    header: |
      Trains a network to play bass, scores it beside a simple rule, and writes MIDI and plots.

        reservoir-torch bass data.train=FILE_OR_FOLDER data.test=FILE_OR_FOLDER
        reservoir-torch bass -m model.leak_rate=0.5,0.9 model.size=200,400
