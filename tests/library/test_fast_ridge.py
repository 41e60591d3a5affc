"""The two short cuts of a fit, rounded rows and the dual problem, against NumPy in float64."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import assert_near, randn

import reservoir_torch as rt
from reservoir_torch.kernels.cpu import tiles
from reservoir_torch.readouts.dual import Dual
from reservoir_torch.readouts.rounded import RoundedRows

needs_avx2 = pytest.mark.skipif(not tiles.IS_FAST, reason="rounding needs AVX2")


def exact_outputs(x, y, later, alpha, weights=None, intercept=True):
    """By least squares on the stacked system, which forms no Gram matrix."""
    x, y, later = (part.double().numpy() for part in (x, y, later))
    weights = np.ones(len(x)) if weights is None else weights.double().numpy()
    x_mean, y_mean = (np.average(part, 0, weights) * intercept for part in (x, y))
    roots, size = np.sqrt(weights)[:, None], x.shape[1]
    left = np.vstack([(x - x_mean) * roots, alpha**0.5 * np.eye(size)])
    right = np.vstack([(y - y_mean) * roots, np.zeros((size, y.shape[1]))])
    return torch.from_numpy((later - x_mean) @ np.linalg.lstsq(left, right)[0] + y_mean)


def outputs(ridge, statistics, later, alpha):
    weight, bias = ridge.solutions(statistics, [alpha])
    return later.double() @ weight[0].T + bias[0]


@pytest.fixture
def rounded(monkeypatch):
    """Counts the times that rounded rows are multiplied."""
    calls, add = [], RoundedRows.add_to
    monkeypatch.setattr(RoundedRows, "add_to", lambda *a: calls.append(1) or add(*a))
    return calls


def narma():
    u, y = (torch.as_tensor(part).float() for part in rt.datasets.narma(5000, seed=0))
    return rt.Reservoir(1, 300, seed=0)(u)[0], y


def lorenz():
    series = torch.as_tensor(rt.datasets.lorenz(5001)).float()
    series = (series - series.mean(0)) / series.std(0)
    return rt.Reservoir(3, 300, seed=0)(series[:-1])[0], series[1:]


@needs_avx2
@pytest.mark.parametrize("data", [narma, lorenz])
@pytest.mark.parametrize("alpha", [0, 1e-8, 1e-4, 1])
def test_rounding_leaves_the_held_out_error_as_it_was(rounded, data, alpha):
    x, y = data()
    learned, later = slice(200, 4000), slice(4000, None)
    ridge = rt.Ridge(300, y.shape[1], alpha=alpha).fit(x[learned], y[learned])
    fast = outputs(ridge, ridge.seen, x[later], alpha)
    assert rounded or alpha < 1e-4
    exact = rt.Ridge(300, y.shape[1], alpha=alpha).statistics(x[learned].double(), y[learned])
    expected = exact_outputs(x[learned], y[learned], x[later], alpha) if alpha else None
    expected = outputs(ridge, exact, x[later], alpha) if expected is None else expected
    assert rt.nrmse(fast, y[later]) == pytest.approx(rt.nrmse(expected, y[later]), rel=0.01)


@needs_avx2
@settings(max_examples=8)
@given(st.integers(192, 260), st.integers(1, 5), st.integers(600, 1500), st.booleans())
def test_rounding_minds_scales_offsets_outliers_and_weights(features, count, rows, weighted):
    x = randn(rows, features, seed=rows) * 10 ** randn(features, seed=1) + 100 * randn(features)
    x[7] *= 30
    x[:, 3] = 5
    x, y = x.float(), randn(rows, count, seed=2) * 10 ** (3 * randn(count))
    weights = randn(rows, seed=3).relu() if weighted else None
    ridge = rt.Ridge(features, count, alpha=1).fit(x, y, weights=weights)
    actual, expected = outputs(ridge, ridge.seen, x, 1), exact_outputs(x, y, x, 1, weights)
    assert_near(actual / y.std(0), expected / y.std(0), 2e-2)


@needs_avx2
def test_a_faint_signal_between_two_loud_features_is_not_rounded_away():
    x, faint = randn(3000, 200, dtype=torch.float32), randn(3000, 1, seed=1, dtype=torch.float32)
    x[:, :1] = x[:, 1:2] + 1e-5 * faint
    assert rt.nrmse(rt.Ridge(200, 1, alpha=1e-12).fit(x, faint)(x), faint) < 0.1


@needs_avx2
def test_float64_features_are_never_rounded(rounded):
    x, y = narma()
    rt.Ridge(300, 1, alpha=1).fit(x.double(), y)
    assert not rounded


@needs_avx2
def test_a_sweep_ranks_as_it_does_with_exact_products(rounded, monkeypatch):
    u, y = rt.datasets.narma(3000, seed=0)
    esn, sets = (
        rt.ESN(rt.Reservoir(1, 200, seed=0), 1),
        ((u[:2000], y[:2000]), (u[2000:], y[2000:])),
    )
    grid = {"spectral_radius": [0.6, 0.9, 1.1], "leak_rate": [0.5, 1], "alpha": [1e-6, 1e-4, 1e-2]}
    fast = rt.sweep(esn, grid, *sets, washout=50).rows
    assert rounded
    monkeypatch.setattr(tiles, "IS_FAST", False)
    exact = rt.sweep(esn, grid, *sets, washout=50).rows
    assert [row["rank"] for row in fast] == [row["rank"] for row in exact]
    assert [row["score"] for row in fast] == pytest.approx([row["score"] for row in exact], 2e-3)


@given(st.integers(2, 40), st.sampled_from([1e-6, 1, 100]), st.booleans(), st.booleans())
def test_fewer_rows_than_features(rows, alpha, intercept, weighted):
    x, y, later = randn(rows, 50, seed=rows) + 3, randn(rows, 2, seed=1), randn(9, 50, seed=2)
    weights = randn(rows, seed=3).exp() if weighted else None
    ridge = rt.Ridge(50, 2, alpha=alpha, intercept=intercept, dtype=torch.float64)
    assert isinstance(ridge.fit(x, y, weights=weights).seen, Dual)
    assert_near(ridge(later), exact_outputs(x, y, later, alpha, weights, intercept), 1e-7)


def test_few_rows_without_a_ridge_give_the_least_norm():
    x, y, later = randn(20, 50), randn(20, 2, seed=1), randn(9, 50, seed=2)
    x[5], y[5] = x[4], y[4]
    ridge = rt.Ridge(50, 2, alpha=0, dtype=torch.float64).fit(x, y)
    assert_near(ridge(later), exact_outputs(x, y, later, 0), 1e-8)


def test_more_rows_can_follow_a_few():
    x, y = randn(90, 50), randn(90, 2, seed=1)
    ridge = rt.Ridge(50, 2, alpha=1, dtype=torch.float64).fit(x[:20], y[:20])
    assert_near(ridge.partial_fit(x[20:], y[20:])(x), exact_outputs(x, y, x, 1), 1e-10)


def test_few_rows_choose_the_alpha_that_a_gram_matrix_would():
    x = randn(60, 5) @ randn(5, 80, seed=1) + randn(60, 80, seed=2)
    y = x[:, :2] + randn(60, 2, seed=3)
    dual, primal = (rt.Ridge(80, 2, dtype=torch.float64) for _ in range(2))
    assert dual.fit(x, y).alpha == primal.solve(primal.statistics(x, y)).alpha
    assert_near(dual(x), primal(x), 1e-9)


def test_one_failed_factorisation_sends_one_model_to_the_eigenvalues(monkeypatch):
    from reservoir_torch.readouts.solve import solve

    x, shapes, eigh = randn(4, 30, 6), [], torch.linalg.eigh
    x[2, :, 0] = x[2, :, 1]
    monkeypatch.setattr(torch.linalg, "eigh", lambda a: shapes.append(a.shape) or eigh(a))
    y = randn(4, 30, 2, seed=1)
    assert_near(solve(x.mT @ x, y.mT @ x, [0])[:, 0].mT, torch.linalg.pinv(x) @ y, 1e-9)
    assert shapes == [(6, 6)]
