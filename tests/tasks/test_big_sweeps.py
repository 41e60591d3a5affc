"""Random search, resuming, Ray and Lightning, from the command line."""

import os
import signal

import numpy as np
import pytest

from tasks.common import scoring
from tasks.mapping import Take, recordings
from tasks.mapping.experiments import table

GRID = "-m", "model.size=20", "model.leak_rate=range(0.1,1,0.1)", "model.alpha=0.01,1"


@pytest.fixture
def data(tmp_path):
    x = np.sin(np.arange(300) / 7)[:, None]
    (path := tmp_path / "it's a take, (1).csv").write_bytes(
        recordings.as_table([Take(x, np.roll(x, 2) ** 2)])
    )
    return path


def test_random_search(experiment, data):
    axes = "model.alpha=tag(log,interval(1e-6,1))", "model.size=int(interval(5,30))", "seed=0,1"
    axes += ("model.activation=tanh,sigmoid",)
    rows = experiment("tasks.mapping", "-m", f"data.train={data}", "sweep.samples=6", *axes).table()
    decades = [np.floor(np.log10(float(row["model.alpha"]))) for row in rows if row["seed"] == "1"]
    assert len(rows) == 12 and sorted(decades) == [*range(-6, 0)]
    assert all(5 <= int(row["model.size"]) <= 30 and row["status"] == "ok" for row in rows)


@pytest.mark.parametrize("changed", [False, True])
def test_an_interrupted_sweep_resumes_unless_its_data_changed(
    experiment, command, data, monkeypatch, changed
):
    whole, batches = experiment("tasks.mapping", f"data.train={data}", *GRID).table(), []

    def interrupt(batch):
        batches.append(len(batch))
        if len(batches) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(table, "TableTask", watched(interrupt))
    monkeypatch.setattr("torch.get_num_threads", lambda: 1)
    first = experiment("tasks.mapping", f"data.train={data}", *GRID)
    with open(first.folder / scoring.UNFINISHED, "a") as file:
        file.write('\n{"cut sh')
    if changed:
        data.write_bytes(data.read_bytes() + b"\n")
    again = f"data.train={data}", *GRID, f"hydra.sweep.dir={first.folder}"
    second = command("tasks.mapping", *again, folder=first.folder)
    assert first.error == 130 and sum(batches[2:]) == 18 - batches[0] * (not changed)
    assert scores(second.table()) == scores(whole)
    assert not (first.folder / scoring.UNFINISHED).exists()


def watched(watch):
    """The task, with `watch` called on each batch but that of the heat maps' other seeds."""

    class Watched(table.TableTask):
        def search(self, data):
            search = super().search(data)

            def watched_search(batch, progress):
                if batch[0].model["seed"] == 0:
                    watch(batch)
                return search(batch, progress)

            return watched_search

    return Watched


def scores(rows):
    return [
        (row["model.leak_rate"], row["model.alpha"], round(float(row["score"]), 8)) for row in rows
    ]


@pytest.mark.filterwarnings("ignore")
def test_ray_gives_the_same_table_though_a_worker_is_killed(
    experiment, data, tmp_path, monkeypatch
):
    whole = experiment("tasks.mapping", f"data.train={data}", *GRID).table()

    def die_once(batch):
        (tmp_path / f"worker-{os.getpid()}").touch()
        if batch[0].model["leak_rate"] > 0.4 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr(table, "TableTask", watched(die_once))
    (tmp_path / "tasks.py").write_text("raise SystemExit('the wrong tasks')")
    monkeypatch.chdir(tmp_path)
    run = experiment("tasks.mapping", f"data.train={data.name}", "sweep.cluster=local", *GRID)
    assert run.error is None and scores(run.table()) == scores(whole)
    assert (tmp_path / "killed").exists() and len([*tmp_path.glob("worker-*")]) >= 2
    assert not (tmp_path / f"worker-{os.getpid()}").exists()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("task", "score"),
    [
        (["tasks.mapping"], "nrmse"),
        (["tasks.bass"], "valid_note_f1"),
        (["tasks.drums", "augment=none", "data.folds=2"], "valid_calibration_error"),
        (["tasks.drums", "model=transcriber", "data.performances=5"], "valid_mean_f"),
    ],
)
def test_a_task_runs_the_same_through_lightning(experiment, task, score):
    plain, lit = (
        experiment(*task, "model.size=30", f"trainer={k}") for k in ("direct", "lightning")
    )
    assert lit.metrics[score] == pytest.approx(plain.metrics[score], rel=1e-4)
    assert [*lit.folder.rglob("*.ckpt")] and not [*plain.folder.rglob("*.ckpt")]
