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

        python -m tasks.drums data.train=FOLDER_OR_CSV
        python -m tasks.drums -m data.train=FOLDER_OR_CSV frontend=logmel,mfcc model.alpha=0.01,0.1
        python -m tasks.drums model=transcriber data.train=ANNOTATED_RECORDINGS
        python -m tasks.drums experiment=paper data.train=KIEFERS_SAMPLES
