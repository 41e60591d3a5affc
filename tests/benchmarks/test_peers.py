"""The peer benchmark's harness and summary. No peer is needed, and no speed is asserted."""

import csv
import os
import time
from dataclasses import replace

import pytest

if not hasattr(os, "fork"):
    pytest.skip("the harness forks", allow_module_level=True)

from benchmarks.peers import chart, report
from benchmarks.peers.__main__ import main
from benchmarks.peers.cell import Cell
from benchmarks.peers.entrants import ENTRANTS, OURS
from benchmarks.peers.jobs import JOBS
from benchmarks.peers.measure import Limits
from benchmarks.peers.race import race
from benchmarks.peers.summary import compare
from benchmarks.timing import best_of

CELLS = [
    Cell("fit", 400, 500, OURS, "ok", 2.0, 10, "float32 / float64", 0.2, 0.7, gram_seconds=1.5),
    Cell("fit", 400, 500, "exact", "ok", 12.0, 20, "float64 / float64", 0.2, 0.7),
    Cell("fit", 400, 500, "rough", "ok", 8.0, 30, "float32 / float32", 0.4, 0.7),
    Cell("fit", 400, 500, "wrong", "no better than the baseline", 1.0, 5, "float32", 9.0, 0.7),
    Cell("fit", 400, 500, "slow", "over 15 s"),
    Cell("fit", 1000, 500, OURS, "ok", 5.0, 10, "float32 / float64", 0.2, 0.7),
    Cell("states", 400, 400, OURS, "ok", 1.0, 10, "float32"),
    Cell("states", 400, 400, "exact", "ok", 3.0, 20, "float64"),
    Cell("own-states", 400, 400, OURS, "ok", 6.0, 10, "float32"),
]


def test_every_job_runs_with_our_entrant_alone(tmp_path):
    # The limit leaves room for compiling the kernels on a slow machine.
    main(["--quick", "--sizes=50", f"--entrants={OURS}", "--limit=300", f"--out={tmp_path}"])
    with (tmp_path / "results.csv").open() as file:
        rows = {row["job"]: row for row in csv.DictReader(file)}
    assert {job: row["status"] for job, row in rows.items()} == dict.fromkeys(JOBS, "ok")
    assert all(float(row["seconds"]) > 0 for row in rows.values())
    assert float(rows["fit"]["gram_seconds"]) > 0
    assert (tmp_path / "summary.md").read_text().count("none finished") == len(JOBS)


def test_slow_and_missing_entrants_are_reported(tmp_path):
    entrants = [ENTRANTS[0], replace(ENTRANTS[0], name="absent", packages=("no such package",))]
    with (tmp_path / "log.txt").open("w") as log:
        rows = [("fit", 50, 20000), ("fit", 100, 20000)]
        statuses = [cell.status for cell in race(entrants, rows, Limits(1e-4, 1, 1, 0), log)]
    late = ["over 0.0001 s to set up", "out of time at a smaller size"]
    assert statuses == [*late, "not installed", "not installed"]


def test_ratios_are_against_the_fastest_peer_that_counts():
    fit, alone, states, own = compare(CELLS)
    assert (fit.peer.entrant, fit.ratio, fit.float64_ratio, fit.gram_share) == ("rough", 4, 6, 0.75)
    assert (alone.peer, alone.ratio) == (None, None)
    assert (states.ratio, own.ratio) == (3, 0.5)


def test_the_table_and_the_chart(tmp_path):
    text = report.markdown(CELLS, ENTRANTS[:1])
    assert "| 2 s | 8 s, rough | **4.0x** (6.0x in float64) | 0.2, 0.4 (0.7) | 10, 30 |" in text
    assert "**0.50x**" in text
    assert "- slow, over 15 s: fit 400" in text
    chart.draw(compare(CELLS), "a CPU", tmp_path / "ratios.png")
    assert (tmp_path / "ratios.png").read_bytes().startswith(b"\x89PNG")


def test_best_of_warms_up_and_keeps_to_its_budget():
    calls = []
    best_of(lambda: calls.append(1), repeats=3, budget=60)
    assert len(calls) == 4
    best_of(lambda: (calls.append(1), time.sleep(0.01)), budget=0, warmups=0)
    assert len(calls) == 5
