defaults:
  - common
  - model: classifier
  - _self_
  - experiment: null

hydra:
  searchpath: ["${common_configs:}"]
  help:
    header: |
      Trains a network to recognise sounds, and scores it beside a baseline.

        reservoir-torch drums data.train=FOLDER_OR_CSV
        reservoir-torch drums -m data.train=FOLDER_OR_CSV frontend=logmel,mfcc model.alpha=0.01,0.1
        reservoir-torch drums model=transcriber data.train=ANNOTATED_RECORDINGS
        reservoir-torch drums experiment=paper data.train=KIEFERS_SAMPLES
