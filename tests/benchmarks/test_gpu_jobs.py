"""The GPU benchmarks, shrunk and on the CPU, so that they work when a GPU is at hand."""

import re

import pytest

from benchmarks.gpu import commands, jobs, peers, rivals
from benchmarks.gpu.bench import Bench

TRIAL = Bench("cpu", scale=0.01)


def figures(job, pattern):
    return [float(figure) for figure in re.findall(pattern, "\n".join(job(TRIAL)))]


def test_the_rivals_compute_the_same_states(monkeypatch):
    monkeypatch.setattr(rivals, "find_spec", lambda _: None)  # JAX's threads outlive a test
    errors = figures(jobs.one_sequence, r"differ by (\S+)")
    assert len(errors) == 2 and max(errors) < 1e-5


def test_each_shape_is_timed():
    times = figures(jobs.other_shapes, r"(?:states|generation) ([\d.]+)")
    assert len(times) == 20 and min(times) > 0


@pytest.mark.parametrize("job", [jobs.long_fit, jobs.large_sweep])
def test_a_timed_fit_has_learned(job):
    assert max(figures(job, r"NRMSE ([^,]+)")) < 0.7


def test_the_bass_sweep_reads_its_commands_results():
    ((card, host),) = re.findall(r"F1 (\S+) and (\S+)", "\n".join(commands.bass_sweep(TRIAL)))
    assert 0 < float(card) == float(host) < 1


def test_each_row_of_the_race_is_timed(monkeypatch):
    monkeypatch.setattr(peers, "RIVALS", ())
    monkeypatch.setattr(peers, "ROWS", [(name, 20) for name, _ in peers.ROWS])
    times = figures(peers.against_peers, r"(\S+) ms")
    assert len(times) == len(peers.ROWS) and min(times) > 0
