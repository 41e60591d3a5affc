_target_: hydra_plugins.reservoir_torch_sweeper.BatchedSweeper
params: null
