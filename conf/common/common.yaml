# What every task has.
defaults:
  - override /hydra/sweeper: batched
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

seed: 0
device: auto

hydra:
  run:
    dir: outputs/${hydra.job.name}/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: ${hydra.run.dir}
  job:
    name: ${hydra.job.config_name}
