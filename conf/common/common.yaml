# What every task has.
defaults:
  - trainer: direct
  - override /hydra/sweeper: batched
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

seed: 0
device: auto

sweep:
  samples: null  # try so many settings at random, and not the whole grid; 32 given an interval
  cluster: null  # spread the batches over Ray: local, auto, or a cluster's address

hydra:
  run:
    dir: outputs/${hydra.job.name}/${now:%Y-%m-%d_%H-%M-%S_%f}_${process:}
  sweep:
    dir: ${hydra.run.dir}
  # Hydra would write over an earlier run's .hydra/ and multirun.yaml, so the task sees to them.
  output_subdir: null
  callbacks:
    earlier_run:
      _target_: tasks.common.app.KeepEarlierRun
  job:
    name: ${hydra.job.config_name}
