"""The command line and the batched sweep that the tasks share, by way of the thesis's task."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from hydra._internal.config_loader_impl import ConfigLoaderImpl

import reservoir_torch as rt
from tasks.common import files


@pytest.fixture
def bass(experiment):
    def run(*arguments):
        flags = [argument for argument in arguments if argument == "-m"]
        overrides = [argument for argument in arguments if argument != "-m"]
        return experiment("tasks.bass", *flags, "experiment=thesis", "model.size=30", *overrides)

    return run


def counted(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(1) or original(*a, **k))
    return calls


def test_rows_equal_single_runs_and_the_best_is_saved(bass, monkeypatch):
    monkeypatch.setattr("tasks.common.console._QUIET_SECONDS", 0)
    keys = ["model.leak_rate", "model.alpha", "sampler.power", "encoding.chords"]
    values = ["0.4,0.9", "1,100", "2,4", "false,true"]
    run = bass("-m", *map("=".join, zip(keys, values, strict=True)))
    rows = run.table()
    assert len(rows) == 16 and [int(row["rank"]) for row in rows] == list(range(1, 17))
    assert (np.diff([float(row["note_f1"]) for row in rows]) <= 0).all()
    assert run.metrics["valid_note_f1"] == pytest.approx(float(rows[0]["note_f1"]), abs=0.01)
    assert rt.load(run.folder / "model.safetensors").reservoir.leak_rate == float(rows[0][keys[0]])
    assert (run.folder / "heatmaps.png").is_file() and "16/16" in run.output
    alone = bass(*(f"{key}={rows[9][key]}" for key in keys)).metrics
    assert alone["valid_note_f1"] == pytest.approx(float(rows[9]["note_f1"]), abs=0.01)
    assert alone["valid_log_likelihood"] == pytest.approx(float(rows[9]["log_likelihood"]), 1e-4)


def test_settings_share_their_config_and_their_pass(bass, monkeypatch):
    composed = counted(monkeypatch, ConfigLoaderImpl, "load_sweep_config")
    passes = counted(monkeypatch, rt.engine.runner.Runner, "rows")
    run = bass("-m", "model.alpha=range(1,6)", "sampler.power=1,4", "+model.noise=0,0.01")
    assert (len(run.table()), len(composed), len(passes)) == (20, 1, 2 + 3 + 1)  # seeds, the best


def test_seeds_give_a_mean_and_a_spread(bass):
    rows = bass("-m", "seed=0,1,2", "model.size=10,60").table()
    scores = [float(row["note_f1"]) for row in rows[:3]]
    assert len(set(scores)) == 3 and {row["rank"] for row in rows[:3]} == {"1"}
    assert float(rows[0]["score_mean"]) == pytest.approx(np.mean(scores))
    assert float(rows[0]["score_std"]) == pytest.approx(np.std(scores, ddof=1))


def test_config_groups_lists_and_readouts_can_be_swept(bass):
    swept = "model.recurrent_range=[0,1],[-1,1]", "model.input_to_readout=true,false"
    rows = bass("-m", "data=synthetic,synthetic", *swept).table()
    assert len({row["log_likelihood"] for row in rows}) == len(rows) == 4


def test_failures_do_not_cost_the_other_rows(bass):
    run = bass("-m", "+model.activation=identity", "model.spectral_radius=9,0.5")
    assert [row["status"] for row in run.table()] == ["ok", "failed"] and run.error is None
    run = bass("-m", "data.train=nowhere,null")
    assert [row["status"] for row in run.table()] == ["ok", "error"] and "nowhere" in run.error


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["data.train=nowhere.mid"], "no file or folder nowhere.mid"),
        ([f"data.train={__file__}"], "not a MIDI file"),
        (["data.valid_fraction=1"], "valid_fraction"),
        (["model.leak_rate=0"], "leak_rate must be in (0, 1]"),
        (["model.alpha=much"], "alpha must be a number"),
        (["+model.colour=red"], "unknown setting 'colour'"),
        (["model.sise=3"], "Could not override 'model.sise'"),
        (["+data.trian=x"], "Could not override 'data.trian'"),
        (["data.max_steps=many"], "data.max_steps: Value 'many'"),
        (["+colour=red"], "'colour' not in"),
        (["-m", "sampler.power=1,strong"], "sampler.power: Value 'strong'"),
        (["data.train="], "data.train is empty"),
        (["data.source=thesus"], "data.source must be one of"),
        (["song.mid"], "data.train=song.mid"),
        (["model=nope"], "Available options in 'model': accompanist"),
        (["data.train=no song (1).mid"], "needs quotes"),
        (["model.size=900000"], "size must be a whole number from 1 to 50,000"),
        (["device=abacus"], "abacus"),
        (["-m", "model.leak_rate=0.5,2"], "leak_rate must be in (0, 1]"),
        (["-m", "model.alpha=tag(log,interval(0,1))"], "a log interval must be above 0"),
        (["-m", "seed=range(1000000000)"], "100,000 settings"),
        (["-m", "seed=0,1", "data.valid_fraction=0"], "valid_fraction"),
    ],
)
def test_a_mistake_is_one_line(bass, arguments, cause):
    error = bass(*arguments).error
    assert cause in error and "\n" not in error


def test_text_in_a_table_stays_text(tmp_path):
    files.write_table(path := tmp_path / "t.csv", [{"song": "=1+1", "score": -1.0}, {"song": "é,"}])
    assert path.read_text("utf-8").splitlines() == ["song,score", "'=1+1,-1.0", '"é,",']


def test_imports_stay_light():
    check = partial(subprocess.check_output, text=True)
    script = "import sys, {}; print(*sys.modules)"
    plugin = check([sys.executable, "-c", script.format("hydra_plugins.reservoir_torch_sweeper")])
    library = check([sys.executable, "-c", script.format("reservoir_torch")])
    player = check([sys.executable, "-c", script.format("tasks.bass.play")])
    assert "torch" not in plugin.split()
    assert not {"hydra", "matplotlib", "pretty_midi"} & set(player.split())
    assert not {"hydra", "matplotlib", "tasks"} & set(library.split())
