"""Runs the public API and the tasks on the simulated card, and prints a line of JSON for each job.

It is a script, because the card cannot be taken out of torch again.
"""

import contextlib
import io
import json
import runpy
import sys
import tempfile
import traceback
from pathlib import Path

import numpy as np
import simulation
import torch
from device_calls import API, numbers, reservoir, scores
from oracles import randn

import reservoir_torch as rt


def sweep_of_256(device):
    grid = {"leak_rate": np.linspace(0.1, 1, 8), "spectral_radius": np.linspace(0.1, 1, 8)}
    return scores(device, grid | {"seed": range(4)})


def sweep_on_a_full_card(device):
    simulation.ledger.capacity = simulation.ledger.held + 2**23
    return scores(device, {"leak_rate": np.linspace(0.1, 1, 32)}, size=100)


def sweep_within_its_memory(device):
    return scores(device, {"leak_rate": np.linspace(0.1, 1, 24)}, size=300, memory=2**25)


def long_sequence(device):
    u = randn(100_000, 2, dtype=torch.float32)
    return rt.ESN(reservoir(device), 2, alpha=1).fit(u, u.roll(2, 0)).predict(u)


def task(module, *arguments):
    def run(device):
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            places = f"hydra.run.dir={folder}", f"hydra.sweep.dir={folder}"
            sys.argv = [module, *arguments, f"device={device}", *places]
            runpy.run_module(module, run_name="__main__")
            metrics = json.loads((Path(folder) / "metrics.json").read_text())
        return [v for k, v in metrics.items() if k.startswith("valid_") and isinstance(v, float)]

    return run


LARGE = [sweep_of_256, sweep_on_a_full_card, sweep_within_its_memory, long_sequence]
_FEW_SONGS = "data.max_steps=2000", "model.size=40"
TASKS = {
    "bass": task("tasks.bass", "-m", "model.leak_rate=0.5,0.8,1", *_FEW_SONGS),
    "thesis": task("tasks.bass", "model=thesis", *_FEW_SONGS),
    "classifier": task("tasks.drums", "recipe=hits", "model.size=40"),
    "transcriber": task(
        "tasks.drums", "model=transcriber", "model.size=40", "data.performances=24"
    ),
    "mapping": task("tasks.mapping", "model.size=30"),
}


def report(name, job, has_float64=True):
    simulation.reset(has_float64=has_float64)
    ledger, line = simulation.ledger, {"name": name}
    held = ledger.held
    try:
        found = numbers(job, "card")
        line |= {
            "waits": ledger.waits.total(),
            "most_waits": ledger.waits.most_common(4),
            "launches": ledger.launches,
            "operations": ledger.operations,
            "serial_steps": ledger.serial_steps,
            "peak": ledger.peak - held,
            "difference": float((found - numbers(job, "cpu")).abs().max()),
        }
    except (Exception, SystemExit):
        line["error"] = traceback.format_exc()
    print(json.dumps(line), flush=True)


if __name__ == "__main__":
    torch.set_num_threads(2)  # by which a sweep sizes its first batch
    for job in API + LARGE:
        report(job.__name__, job)
    for job in API:
        report(f"{job.__name__} without float64", job, has_float64=False)
    for name, job in TASKS.items():
        report(name, job)
    report("mapping without float64", TASKS["mapping"], has_float64=False)
