"""The public API and each task on a second device: the same results, in few waits and launches."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
# The most waits of the host, and launches of the time loop, that each job may take.
BOUNDS = {
    "states_and_gradients": (80, 8),
    "fit_and_predict": (80, 4),
    "generate_and_stream": (30, 5),
    "sampling": (15, 2),
    "compositions": (130, 18),
    "other_readouts": (60, 8),
    "ensemble_and_classifier": (70, 7),
    "diagnostics": (30, 3),
    "save_and_load": (30, 2),
    "small_sweep": (10, 2),
    "sweep_of_256": (10, 2),
    "sweep_on_a_full_card": (40, 16),
    "sweep_within_its_memory": (40, 10),
    "long_sequence": (20, 4),
    "bass": (550, 90),
    "thesis": (50, 6),
    "classifier": (460, 6),
    "transcriber": (220, 50),
    "mapping": (25, 2),
}


@pytest.fixture(scope="module")
def jobs():
    paths = os.pathsep.join(map(str, [HERE.parents[1], HERE.parent / "library"]))
    script = [sys.executable, HERE / "scenarios.py"]
    output = subprocess.check_output(script, env=os.environ | {"PYTHONPATH": paths}, text=True)
    return {job["name"]: job for job in map(json.loads, output.splitlines())}


@pytest.mark.parametrize("name", BOUNDS)
def test_a_job_gives_the_hosts_result_within_its_bounds(jobs, name):
    job, (waits, launches) = jobs[name], BOUNDS[name]
    assert "error" not in job, job["error"]
    assert job["difference"] < 1e-4
    assert 0 < job["launches"] <= launches
    assert job["waits"] <= waits, job["most_waits"]


def test_a_card_without_float64_gives_the_same(jobs):
    without = [job for name, job in jobs.items() if name.endswith("without float64")]
    assert len(without) + len(BOUNDS) == len(jobs) and len(without) > 10
    for job in without:
        assert "error" not in job, job["error"]
        assert job["difference"] < 1e-4, job


def test_a_long_sequence_fills_the_card(jobs):
    assert jobs["long_sequence"]["serial_steps"] < 2000  # of 100,000 fitted and as many predicted


def test_a_sweep_stays_within_its_memory(jobs):
    assert 2**24 < jobs["sweep_within_its_memory"]["peak"] <= 2**25


def test_a_sweep_halves_a_batch_that_does_not_fit(jobs):
    assert jobs["sweep_on_a_full_card"]["launches"] > 2


def test_a_sweep_takes_few_operations_for_each_setting(jobs):
    assert jobs["sweep_of_256"]["operations"] < 3 * 256
