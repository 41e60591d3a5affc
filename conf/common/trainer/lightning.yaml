# Arguments of a lightning.Trainer, which makes each of a run's passes. Add any other:
# +trainer.profiler=simple, or a logger or callbacks by their _target_.
logger: true
enable_checkpointing: true
enable_progress_bar: false
enable_model_summary: false
log_every_n_steps: 1
