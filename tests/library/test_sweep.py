import math
import signal
import statistics
import threading

import pytest
import torch
from oracles import assert_near, randn

import reservoir_torch as rt

TOLERANCE = 1e-4  # relative, as the manual states


def task(seed, steps=400):
    u = randn(2, steps, 2, seed=seed, dtype=torch.float32)
    return u, (u[..., :1].roll(2, 1) * u[..., 1:].roll(1, 1)).tanh() + u[..., :1].roll(3, 1)


def alone(esn, setting, **predict):
    model = esn.replace(**setting).fit(*task(0), washout=20)
    return model.predict(task(1)[0], **predict)[:, 20:]


def run(esn, grid, **options):
    return rt.sweep(esn, grid, train=task(0), valid=task(1), washout=20, **options)


@pytest.mark.parametrize("batch_size", [None, 3])
@pytest.mark.parametrize(
    ("options", "grid"),
    [
        ({}, {"spectral_radius": [0, 0.9], "size": [20, 45], "alpha": [1e-4, 1], "seed": [0, 1]}),
        ({"noise": 0.01}, {"leak_rate": [0.3, 1], "input_scaling": [0.1, [1, 0.5]]}),
        ({"feedback_size": 1}, {"feedback_scaling": [0, 0.1], "alpha": [0.1, 1]}),
        ({"topology": "erdos_renyi"}, {"recurrent_density": [0.02, 0.05], "seed": [0, 1]}),
    ],
)
def test_each_row_equals_its_setting_run_alone(options, grid, batch_size):
    esn = rt.ESN(rt.Reservoir(2, 60, seed=0, **options), 1, alpha=1e-3, input_to_readout=True)
    result = run(esn, grid, batch_size=batch_size)
    assert len(result.rows) == math.prod(map(len, grid.values()))
    for row in result.rows:
        expected = rt.nrmse(alone(esn, {key: row[key] for key in grid}), task(1)[1][:, 20:])
        assert row["score"] == pytest.approx(expected, rel=TOLERANCE)
    best = alone(esn, {key: result.best[key] for key in grid})
    assert_near(result.model.predict(task(1)[0])[:, 20:], best, 1e-4)
    assert not esn.readout.fitted


@pytest.mark.parametrize("batch_size", [None, 4])
def test_a_setting_that_diverges_fails_alone(batch_size):
    esn = rt.ESN(rt.Reservoir(2, 30, activation="identity", seed=0), 1)
    result = run(esn, {"spectral_radius": [0.5, 5, 0.8]}, batch_size=batch_size)
    assert [row["status"] for row in result.rows] == ["ok", "failed", "ok"]
    assert math.isnan(result.rows[1]["score"]) and result.rows[1]["rank"] == 3
    assert result.best["score"] == min(result.rows[0]["score"], result.rows[2]["score"])
    assert run(esn, {"spectral_radius": [5]}).best is None


def test_seeds_are_ranked_by_their_mean():
    rows = [{"score": score, "status": "ok"} for score in (0.0, 1.0, 0.3, 0.4)]
    assert rt.rank(rows, ["lucky", "lucky", "steady", "steady"], maximize=False) == [2, 3, 0, 1]
    assert [row["rank"] for row in rows] == [2, 2, 1, 1]

    result = run(rt.ESN(rt.Reservoir(2, 20, seed=0), 1), {"size": [5, 50], "seed": [0, 1, 2]})
    scores = [row["score"] for row in result.rows[3:]]
    assert result.best["score_mean"] == pytest.approx(statistics.mean(scores))
    assert result.best["score_std"] == pytest.approx(statistics.stdev(scores))


def test_sampled_free_runs_with_a_score_of_ones_own():
    (u, y), (u2, y2) = task(0), task(1)
    esn = rt.ESN(rt.Reservoir(2, 50, feedback_size=2, feedback_scaling=0.1, seed=0), 2, alpha=1)
    train = u, torch.cat([y <= 0, y > 0], 2)
    samplers = [rt.Sampler([rt.Head(2, power=power)]) for power in (0.1, 8)]

    def accuracy(tokens, target):
        return {"accuracy": (tokens == target).double().mean()}

    finished = []
    result = rt.sweep(
        esn,
        {"sampler": samplers},
        train,
        (u2, y2 > 0),
        score=accuracy,
        maximize=True,
        measure=lambda model, _: {"norm": model.readout.weight.norm().item()},
        progress=finished.append,
    )
    tokens = esn.fit(*train).predict(u2, sampler=samplers[1])
    assert result.best["sampler"] is samplers[1] and sum(finished) == 2
    assert result.best["accuracy"] == accuracy(tokens, y2 > 0)["accuracy"] > 0.8
    assert result.best["norm"] == pytest.approx(esn.readout.weight.norm().item())


def test_alphas_share_one_pass(monkeypatch):
    passes, original = [], rt.Network.gather
    monkeypatch.setattr(rt.Network, "gather", lambda *a: passes.append(1) or original(*a))
    run(rt.ESN(rt.Reservoir(2, 20, seed=0), 1), {"alpha": [1, 2, 3], "leak_rate": [0.5, 1]})
    assert len(passes) == 2


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        ({"radius": [1]}, "unknown setting 'radius'"),
        ({"leak_rate": [0.5, 2]}, "leak_rate"),
        ({"size": 10}, "list of values for size"),
        ({"size": []}, "no values for size"),
        ({"seed": range(1000), "size": range(1, 1000)}, "at most 100,000"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(grid, cause):
    with pytest.raises(ValueError, match=cause):
        run(rt.ESN(rt.Reservoir(2, 20, seed=0), 1), grid, progress=pytest.fail)


def test_an_interrupt_stops_the_settings_that_are_still_running(monkeypatch):
    long, chunks, add = torch.rand(3_000_000, 1), [], rt.Statistics.add_rows

    def interrupted(*arguments):
        chunks.append(add(*arguments))
        if len(chunks) == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    monkeypatch.setattr(rt.Statistics, "add_rows", interrupted)
    esn = rt.ESN(rt.Reservoir(1, 100, seed=0), 1)
    with pytest.raises(KeyboardInterrupt):
        rt.sweep(esn, {"leak_rate": [0.2, 0.4, 0.6, 0.8]}, (long, long), (long[:9], long[:9]))
    assert len(chunks) < 200  # of 367 for each setting


@pytest.mark.parametrize("base", [0, 1])
def test_feedback_can_be_swept_on_and_off(base):
    u = 50 + 20 * torch.rand(400, 1, generator=torch.Generator().manual_seed(0))
    y = 1000 + u.roll(1, 0)
    esn = rt.ESN(rt.Reservoir(1, 30, feedback_size=base, seed=0), 1, alpha=1.0)
    sets = (u[:300], y[:300]), (u[300:], y[300:])
    result = rt.sweep(esn, {"feedback_size": [0, 1]}, *sets, washout=20)
    for place, row in enumerate(result.rows):
        alone = esn.replace(feedback_size=row["feedback_size"]).fit(*sets[0], washout=20)
        found = alone.predict(u[300:])
        assert row["score"] == pytest.approx(float(rt.nrmse(found[20:], y[320:])), rel=1e-3)
        torch.testing.assert_close(result.fit(place).predict(u[300:]), found)
