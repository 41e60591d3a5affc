import os
import subprocess
import sys

import numpy as np
import oracles
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from oracles import assert_near, randn

import reservoir_torch as rt


def fitted(x, y, fit=None, **options):
    return rt.Ridge(x.shape[-1], y.shape[-1], dtype=torch.float64, **options).fit(x, y, **fit or {})


def assert_solution(readout, expected, tolerance=1e-9):
    assert_near(readout.weight, expected[0], tolerance)
    assert_near(readout.bias, expected[1], tolerance)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("alpha", [0, 1e-6, 30])
def test_agrees_with_least_squares(alpha, intercept):
    x, y = randn(20_000, 37) + 3, randn(20_000, 2, seed=1) - 5
    weights = randn(20_000, seed=2).clamp(min=0)
    readout = fitted(x, y, {"weights": weights}, alpha=alpha, intercept=intercept)
    assert_solution(readout, oracles.ridge(x, y, alpha, weights, intercept))


def test_a_large_mean_costs_no_precision():
    x = randn(30_000, 5) * 1e-2 + 1e6
    y = (x - 1e6) @ randn(5, 1, seed=1)
    assert_near(fitted(x, y, alpha=0).weight, randn(5, 1, seed=1).T, 1e-7)


@pytest.mark.parametrize("rows", [6, 200])
def test_alpha_zero_gives_the_least_norm_solution(rows):
    x, y = randn(rows, 8).repeat(1, 2), randn(rows, 2, seed=1)
    assert_solution(fitted(x, y, alpha=0), oracles.ridge(x, y, 0), 1e-8)


def test_an_alpha_per_output():
    x, y = randn(50, 9), randn(50, 3, seed=1)
    readout = fitted(x, y, alpha=[10, 0, 10])
    for output, alpha in enumerate([10, 0, 10]):
        assert_near(readout.weight[output], oracles.ridge(x, y, alpha)[0][output])


@pytest.mark.parametrize("count", [3, 40])
def test_many_alphas_from_one_pass(count):
    x, y, readout = randn(80, 20), randn(80, 2, seed=1), rt.Ridge(20, 2)
    alphas = np.logspace(-8, 3, count).tolist()
    weights, biases = readout.solutions(readout.statistics(x, y), alphas)
    for alpha, weight, bias in zip(alphas, weights, biases, strict=True):
        assert_near(weight, oracles.ridge(x, y, alpha)[0])
        assert_near(bias, oracles.ridge(x, y, alpha)[1])


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 9)), max_size=5))
def test_washout_is_per_sequence_in_every_form_of_data(spans):
    lengths, washout = zip((20, 3), *spans, strict=True)
    x, y = randn(len(lengths), 20, 4), randn(len(lengths), 20, 2, seed=1)
    weights = torch.arange(1.0, len(lengths) + 1)
    kept = [(i, t) for i, n in enumerate(lengths) for t in range(washout[i], n)]
    rows = tuple(torch.tensor(kept).T)
    expected = oracles.ridge(x[rows], y[rows], 0.1, weights[rows[0]])
    readout = rt.Ridge(4, 2, alpha=0.1, dtype=torch.float64)

    assert_solution(readout.fit(x, y, lengths=lengths, washout=washout, weights=weights), expected)
    xs, ys = ([part[i, :n].numpy() for i, n in enumerate(lengths)] for part in (x, y))
    assert_solution(readout.fit(xs, ys, washout=washout, weights=weights), expected)
    batches = (
        {"u": [u], "y": [target], "washout": skip, "weights": [weight]}
        for u, target, skip, weight in zip(xs, ys, washout, weights.tolist(), strict=True)
    )
    assert_solution(readout.fit(batches), expected)


@given(st.integers(0, 60))
def test_merged_statistics_equal_one_pass(cut):
    x, y = randn(60, 5) + torch.arange(60)[:, None], randn(60, 1, seed=1)
    first, second = (rt.Statistics(5, 1).update(x[s], y[s]) for s in (slice(cut), slice(cut, 60)))
    readout = rt.Ridge(5, 1, alpha=1, dtype=torch.float64).solve(first.merge(second))
    assert_solution(readout, oracles.ridge(x, y, 1))


@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
def test_an_output_activation_is_inverted_for_the_fit(activation):
    x = randn(100, 3)
    y = getattr(torch, activation)(x @ randn(3, 2, seed=1) * 0.3 + 0.2)
    assert_near(fitted(x, y, alpha=0, activation=activation)(x), y)
    with pytest.raises(ValueError, match="must be in"):
        fitted(x, y + 1, activation=activation)


def test_errors_name_their_cause_and_keep_the_earlier_fit():
    x, y = randn(10, 3), randn(10, 1)
    with pytest.raises(RuntimeError, match="not been fitted"):
        rt.Ridge(3, 1)(x)
    with pytest.raises(ValueError, match="alpha"):
        rt.Ridge(3, 1, alpha=-1)
    readout = fitted(x, y)
    before = readout(x)
    for arguments, cause in [
        ({"washout": 10}, "washout"),
        ({"y": y[:9]}, r"\[9\] steps"),
        ({"y": y / 0}, "target has NaN or infinity"),
        ({"y": None}, "y is missing"),
        ({"weights": -torch.ones(10)}, "negative"),
        ({"weights": torch.zeros(10)}, "weights are zero"),
    ]:
        with pytest.raises(ValueError, match=cause):
            readout.fit(**{"x": x, "y": y, **arguments})
    assert torch.equal(readout(x), before)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's peak memory")
def test_memory_does_not_grow_with_the_steps():
    script = """
import re, torch, reservoir_torch as rt
esn, u = rt.ESN(rt.Reservoir(1, 200, seed=0), 1), torch.randn(1_000_000, 1)
for steps in (100_000, 1_000_000):
    esn.fit(u[:steps], u[:steps])
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    # Otherwise glibc keeps freed chunks, by tens of megabytes that vary from run to run.
    env = os.environ | {"MALLOC_MMAP_THRESHOLD_": "131072"}
    short, long = map(int, subprocess.check_output([sys.executable, "-c", script], env=env).split())
    assert long - short < 60_000  # kB; the states alone would take 720,000 more
