"""What `make gpu` times."""

import os

from benchmarks.gpu import commands, jobs, peers

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # JAX shares the card with torch

JOBS = {
    job.__name__: job
    for job in (
        jobs.one_sequence,
        jobs.other_shapes,
        jobs.long_fit,
        jobs.large_sweep,
        commands.bass_sweep,
        peers.against_peers,
    )
}
