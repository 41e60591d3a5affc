"""The other ways to a readout: QR, cross-validation, and a row or a batch at a time."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from oracles import assert_near, randn
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import KFold

import reservoir_torch as rt

DOUBLE = {"dtype": torch.float64}
X = randn(150, 30, **DOUBLE) + 1
Y = X[:, :2] + 3 * randn(150, 2, seed=1, **DOUBLE)
SOLVERS = ["cholesky", "qr"]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("alpha", [0, [0.5, 20]])
def test_qr_equals_sklearn(alpha, intercept):
    weights = randn(150, **DOUBLE).abs()
    ours = rt.Ridge(30, 2, alpha=alpha, intercept=intercept, solver="qr", **DOUBLE)
    theirs = Ridge(np.array(alpha) if alpha else 0, fit_intercept=intercept).fit(X, Y, weights)
    np.testing.assert_allclose(
        ours.fit(X, Y, weights=weights)(X).detach(), theirs.predict(X), atol=1e-9
    )


def test_qr_keeps_the_digits_that_a_gram_matrix_loses():
    x = torch.linspace(0, 1, 20000, **DOUBLE)[:, None] ** torch.arange(1, 14)
    errors = [
        (rt.Ridge(13, 1, alpha=0, solver=solver, **DOUBLE).fit(x, x.sum(1)).weight - 1).abs().max()
        for solver in SOLVERS
    ]
    assert errors[1] < 1e-5 < errors[0]


@pytest.mark.parametrize("solver", SOLVERS)
def test_cross_validation_equals_sklearns(solver):
    alphas = np.logspace(-1, 4, 21)
    theirs = RidgeCV(alphas, cv=KFold(5), scoring="neg_mean_squared_error").fit(X, Y)
    ours = rt.Network(rt.NVAR(30, 1, 1, **DOUBLE), 2, solver=solver).fit(X, Y, alphas=alphas)
    assert alphas[0] < ours.readout.alpha == theirs.alpha_ < alphas[-1]
    np.testing.assert_allclose(ours.readout.weight.detach(), theirs.coef_, atol=1e-10)


def test_cross_validation_makes_one_pass():
    batches = iter([(X[:, :3], X[:, :2])] * 3)
    esn = rt.ESN(rt.Reservoir(3, 20, seed=0), 2).fit(batches, alphas=[1e-3, 1e9])
    assert esn.alpha == 1e-3 and esn.readout.seen.count == 450


@pytest.mark.parametrize("solver", SOLVERS)
def test_partial_fits_add_up(solver, tmp_path):
    u, y = list(X[:, :3].split(50)), list(Y.split(50))
    whole = rt.ESN(rt.Reservoir(3, 20, seed=0, noise=0.1, **DOUBLE), 2, alpha=0.1, solver=solver)
    parts = whole.replace().fit(u[0], y[0], washout=5).partial_fit(u[1:], y[1:], washout=5)
    assert_near(parts.predict(u[0]), whole.fit(u, y, washout=5).predict(u[0]), 1e-9)
    rt.save(parts, tmp_path / "esn")
    with pytest.raises(RuntimeError, match="no statistics to add to"):
        rt.load(tmp_path / "esn").partial_fit(u, y)


@given(st.integers(1, 149), st.sampled_from([1, 0.98]))
def test_rls_is_the_textbook_rule(cut, forgetting):
    w, p = np.zeros((31, 2)), np.eye(31) / 0.1
    for x, y in zip(np.c_[X, np.ones(150)], Y.numpy(), strict=True):
        gain = p @ x / (forgetting + x @ p @ x)
        w, p = w + np.outer(gain, y - x @ w), (p - np.outer(gain, x @ p)) / forgetting
    rls = rt.RLS(30, 2, alpha=0.1, forgetting=forgetting, **DOUBLE).fit(X[:cut], Y[:cut])
    resumed = rt.RLS.restore(rls.settings(), rls.state_dict()).partial_fit(X[cut:], Y[cut:])
    np.testing.assert_allclose(resumed.weight.detach(), w[:30].T, atol=1e-8)


def test_forgetful_rls_survives_a_long_silence():
    rls = rt.RLS(30, 2, forgetting=0.9, **DOUBLE).fit(
        X[:1].repeat(20000, 1), Y[:1].repeat(20000, 1)
    )
    assert_near(rls.partial_fit(X, X[:, :2])(X[-20:]).detach(), X[-20:, :2], 1e-2)


@pytest.mark.parametrize(("rate", "normalised"), [(0.7, True), (0.005, False)])
def test_lms_is_the_textbook_rule(rate, normalised):
    w = np.zeros((31, 2))
    for x, y in zip(np.c_[X, np.ones(150)], Y.numpy(), strict=True):
        w += rate / (x @ x if normalised else 1) * np.outer(x, y - x @ w)
    lms = rt.LMS(30, 2, rate=rate, normalised=normalised)
    network = (
        rt.Network(rt.NVAR(30, 1, 1, **DOUBLE), lms).fit(X[:70], Y[:70]).partial_fit(X[70:], Y[70:])
    )
    np.testing.assert_allclose(network.readout.weight.detach(), w[:30].T, atol=1e-10)


def test_a_diverging_rule_is_an_error_and_changes_nothing():
    lms = rt.LMS(30, 2, rate=100, normalised=False)
    with pytest.raises(ValueError, match="diverged"):
        lms.fit(X, Y)
    assert not lms.fitted


def test_force_tames_a_chaotic_reservoir():
    y = torch.sin(torch.arange(2200.0) / 15)[:, None]
    reservoir = rt.Reservoir(0, 200, spectral_radius=1.3, leak_rate=0.1, feedback_size=1, seed=0)
    stream = rt.force(rt.ESN(reservoir, 1), None, y[:2000], every=2)
    assert rt.nrmse(stream(steps=200), y[2000:]) < 0.1


@pytest.mark.parametrize("kind", [rt.RLS, rt.LMS])
def test_a_new_fit_forgets_weights_that_an_optimiser_sent_to_nan(kind):
    expected = kind(30, 2, **DOUBLE).fit(X, Y)
    readout = kind(30, 2, **DOUBLE)
    readout.weight.detach().fill_(torch.nan)
    assert torch.equal(readout.fit(X, Y).weight, expected.weight)
