"""The GPU benchmarks, shrunk and on the CPU, so that they work when a GPU is at hand."""

import re

import pytest

from benchmarks.gpu import jobs, rivals


@pytest.mark.parametrize("job", jobs.JOBS)
def test_a_job_runs_and_its_rivals_compute_the_same(job, monkeypatch):
    monkeypatch.setattr(jobs, "best_of", lambda function, **_: function() or 1)
    monkeypatch.setattr(rivals, "find_spec", lambda _: None)  # JAX's threads outlive a test
    report = "\n".join(job("cpu", 0.01))
    assert re.search(r"\d\.\d\d (us|s)\b", report) and "nan" not in report
    assert all(float(error) < 1e-5 for error in re.findall(r"differ by (\S+)", report))
