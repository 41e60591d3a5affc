"""The task in the manual, as a user would save and run it."""

import re
from pathlib import Path

import numpy as np
import pytest

import reservoir_torch as rt

PAGE = Path(__file__).parents[2] / "docs/tasks.md"
WAVE = 300 + 20 * np.sin(np.arange(600) / 5) + 5 * np.sin(np.arange(600) / 2)


@pytest.fixture
def forecast(experiment, tmp_path, monkeypatch):
    (source,) = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    (tmp_path / "forecast.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    rows = "".join(f"day {day};{value:.4f}\n".replace(".", ",") for day, value in enumerate(WAVE))
    path = tmp_path / "river, (1).csv"
    path.write_text(f"The river\n\nDate;Level\n{rows}Total;180000\n")
    return lambda *words: experiment("forecast", f"data.train={path}", "model.size=40", *words)


def test_a_sweep_is_one_batched_call_whose_rows_equal_single_runs(forecast, monkeypatch):
    grids, sweep = [], rt.sweep
    monkeypatch.setattr(rt, "sweep", lambda *a, **k: grids.append(a[1]) or sweep(*a, **k))
    fixed = "data.name=level", "data.ahead=3"
    run = forecast("-m", *fixed, "model.leak_rate=0.2,1", "model.alpha=0.001,10")
    assert [len(grid) for grid in grids] == [4, 3]  # and the heat maps' other seeds
    best, *_, worst = run.table()
    assert run.metrics["valid_nrmse"] == pytest.approx(float(best["score"]), rel=1e-2)
    assert run.metrics["test_nrmse"] < 0.2 < 0.9 < run.metrics["test_no_change_nrmse"]
    alone = forecast(*fixed, *(f"{key}={worst[key]}" for key in worst if key.startswith("model.")))
    assert alone.metrics["valid_nrmse"] == pytest.approx(float(worst["score"]), rel=1e-2)
    change = rt.load(run.folder / "model.safetensors").predict(WAVE[:-3, None])
    np.testing.assert_allclose(WAVE[-50:-3] + np.asarray(change)[-47:, 0], WAVE[-47:], atol=1)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "data.name"),
        (["data.name=flow"], "no column named flow"),
        (["data.name=date"], "line 4"),
        (["data.name=level", "data.ahead=soon"], "data.ahead: Value 'soon'"),
        (["data.name=level", "data.ahed=2"], "data.ahed"),
    ],
)
def test_a_mistake_is_named(forecast, words, cause):
    assert cause in forecast(*words).error
