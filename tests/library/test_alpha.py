"""Choosing alpha from the data, and the folds that it is chosen on."""

import numpy as np
import pytest
import torch
from oracles import assert_near, randn
from scipy.ndimage import gaussian_filter1d
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold

import reservoir_torch as rt
from reservoir_torch.data import intake
from reservoir_torch.data.examples import Examples
from reservoir_torch.data.folding import UNSCORED, FoldDealer

DOUBLE = {"dtype": torch.float64}
U = randn(400, 1)
Y = U.roll(1) + randn(400, 1, seed=1)


def esn(**options):
    return rt.ESN(rt.Reservoir(1, 80, seed=0, **DOUBLE), 1, **options)


@pytest.mark.parametrize("solver", ["cholesky", "qr"])
@pytest.mark.parametrize("noise", [0.1, 1, 10])
def test_the_choice_is_sklearns_among_the_powers_of_ten(noise, solver):
    x = randn(150, 60) * torch.logspace(0, -3, 60)
    y = x.sum(1) + noise * randn(150, seed=1)
    theirs = RidgeCV(10.0 ** np.arange(-6, 4), cv=KFold(5), scoring="neg_mean_squared_error")
    ours = rt.Ridge(60, 1, solver=solver, **DOUBLE).fit(x, y)
    assert ours.alpha == pytest.approx(theirs.fit(x, y).alpha_)
    assert_near(ours.weight[0], theirs.coef_)
    assert rt.Ridge(60, 1).fit(x * 1e-6, y).alpha == pytest.approx(ours.alpha * 1e-12)


def test_every_way_to_fit_makes_the_same_choice():
    lone = esn().fit(U, Y)
    assert 1e-3 < lone.alpha < 1e3
    solved = esn()
    solved.readout.solve(solved.statistics(U, Y))
    swept = rt.sweep(esn(), {"seed": [0, 1]}, (U, Y), (U, Y), batch_size=2)
    assert swept.rows[0]["chosen_alpha"] == lone.alpha
    assert swept.rows[0]["score"] == pytest.approx(rt.nrmse(lone.predict(U), Y))
    member = rt.Ensemble(esn(), 2).fit(U, Y).members[0]
    network = rt.Network(esn().reservoir, 1).fit([(U, Y)])
    for other in (solved, swept.fit(0), member, network, esn().partial_fit(U, Y)):
        assert other.alpha == lone.alpha
        assert_near(other.readout.weight, lone.readout.weight)


def test_each_fit_chooses_anew_unless_alpha_is_given():
    model = esn().fit(U, Y)
    noisy = model.alpha
    assert model.fit(U, U.roll(1), washout=20).alpha <= noisy / 100
    assert model.replace().alpha is None
    model.alpha = 7
    assert model.fit(U, Y).alpha == 7 and model.readout.seen.folds is None


def test_partial_fits_choose_again_as_the_data_grows():
    u = randn(40, 50, 1)
    y = u.roll(1, 1) + 0.1 * randn(40, 50, 1, seed=1)
    model, alphas = esn(), []
    for pair in zip(u, y, strict=True):
        alphas.append(model.partial_fit(*pair, washout=5).alpha)
    sizes = model.readout.seen.folds.sizes
    assert sizes.sum() == 40 * 45 and np.ptp(sizes) <= 45 and len(set(alphas)) > 1
    whole = esn(alpha=model.alpha).fit(u, y, washout=5)
    assert_near(model.predict(u), whole.predict(u), 1e-7)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_noise_free_series_lose_nothing(dtype):
    for x in (rt.datasets.mackey_glass(2000), (torch.arange(2000.0).double()[:, None] / 5).sin()):
        automatic, fixed = (
            rt.ESN(rt.Reservoir(1, 200, seed=0, dtype=dtype), 1, alpha=alpha)
            .fit(x[:1500], x[1:1501], washout=100)
            .predict(x[:-1])[1500:]
            for alpha in (None, 1e-6)
        )
        assert rt.nrmse(automatic, x[1501:]) <= 1.01 * rt.nrmse(fixed, x[1501:])


def test_every_output_counts_in_the_choice():
    y = torch.cat([Y, U.roll(2) * U.roll(1)], 1)
    alphas = [
        rt.ESN(esn().reservoir, 2).fit(U, y * torch.tensor(units)).alpha
        for units in ([1, 1], [1e6, 1], [1, 1e6])
    ]
    assert len(set(alphas)) == 1


def test_a_large_readout_holds_out_its_last_fifth(monkeypatch):
    monkeypatch.setattr(rt.readouts.ridge, "MOST_TO_FOLD", 10)
    x = randn(150, 60) * torch.logspace(0, -3, 60)
    y = x.sum(1) + randn(150, seed=1)
    split = [(np.arange(120), np.arange(120, 150))]
    theirs = RidgeCV(10.0 ** np.arange(-6, 4), cv=split, scoring="neg_mean_squared_error").fit(x, y)
    ours = rt.Ridge(60, 1).fit(x, y)
    assert ours.alpha == pytest.approx(theirs.alpha_) and len(ours.seen.folds.parts) == 1


def folds_of(lengths, transient=0, **options):
    u = [torch.zeros(n, 1) for n in lengths]
    folder = FoldDealer(np.zeros(5, np.int64), False, transient)
    (examples,) = folder([Examples.pack((1, 1), u, u, **options)])
    return np.split(examples.folds, np.cumsum(lengths)[:-1])


def test_folds_are_whole_sequences_or_long_stretches():
    assert [set(one) for one in folds_of([9, 12, 7, 10, 11, 8, 10])] == [
        {n} for n in (0, 1, 1, 2, 3, 4, 4)
    ]
    (lone,) = folds_of([1100], washout=100)
    assert lone[100:].tolist() == np.repeat(range(5), 200).tolist()
    (weighted,) = folds_of([1000], weights=[(torch.arange(1000) < 500).float()])
    assert weighted[:500].tolist() == np.repeat(range(5), 100).tolist()
    assert (folds_of([1000], transient=20)[0] == UNSCORED).sum() == 20


def test_folds_do_not_leak_on_a_slow_series():
    rng = np.random.default_rng(0)
    u, noise = (gaussian_filter1d(rng.normal(size=(40_000, k)), 300, axis=0) for k in (3, 1))
    u, y = u / u.std(), 0.6 * u[:, :1] / u.std() + noise / noise.std()
    for options in ({}, {"alphas": 10.0 ** np.arange(-6, 6)}):
        model = rt.ESN(rt.Reservoir(3, 100, seed=0), 1).fit(u[:30_000], y[:30_000], **options)
        assert rt.nrmse(model.predict(u)[30_000:], y[30_000:]) < 1.1


def test_folds_depend_on_neither_chunks_nor_threads(monkeypatch):
    u = list(randn(3, 900, 1))
    y = [one.roll(1) for one in u]
    expected = esn().statistics(u, y, washout=7, folds=5)
    monkeypatch.setattr(rt.engine.runner, "chunk_shape", lambda *_: (150, 16))  # as on a GPU
    monkeypatch.setattr(rt.support.threads, "available", lambda: 1)
    found = esn().statistics(u, y, washout=7, folds=5)
    for one, other in zip(found.parts, expected.parts, strict=True):
        assert one.count == other.count
        assert_near(one.gram.tril(), other.gram.tril())


def test_batches_past_the_look_ahead_stay_whole(monkeypatch):
    monkeypatch.setattr(intake, "LOOK_AHEAD", 1)
    model = esn().fit([(U, Y), *((U[:50], Y[:50]) for _ in range(5))])
    assert model.readout.seen.folds.sizes.tolist() == [130] * 5
