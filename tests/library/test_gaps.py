"""Data as it comes: with gaps, in nested lists, from other machines."""

import numpy as np
import oracles
import pytest
import torch
from oracles import assert_near, randn
from pandas import DataFrame

import reservoir_torch as rt
from reservoir_torch.sklearn import ESNClassifier, ESNRegressor

U, Y = randn(200, 2).numpy(), randn(200, 2, seed=1).numpy()
HIDDEN = np.arange(200) % 7 == 3
MASKED = np.ma.array(np.where(HIDDEN[:, None], -9999, Y), mask=HIDDEN[:, None] & [True, False])
WITH_NAN = np.where(HIDDEN[:, None], np.nan, Y)


def esn(inputs=2, outputs=2, **options):
    return rt.ESN(
        rt.Reservoir(inputs, 20, seed=0, dtype=torch.float64, **options), outputs, alpha=1
    )


@pytest.mark.parametrize(
    "given",
    [
        {"u": U, "y": MASKED},
        {"u": [U], "y": [MASKED]},
        {"u": U[None], "y": MASKED[None], "weights": [1]},
        {"u": U, "y": WITH_NAN, "weights": ~HIDDEN},
        {"u": U, "y": np.ma.masked_invalid(WITH_NAN)},
    ],
)
def test_hidden_targets_are_left_out(given):
    model = esn().fit(**given)
    states = oracles.states(model.reservoir, U)
    assert_near(model.readout.weight, oracles.ridge(states[~HIDDEN], Y[~HIDDEN], 1)[0])


@pytest.mark.parametrize("make", [rt.Ridge, rt.LMS, lambda *sizes: rt.RLS(*sizes, forgetting=0.9)])
def test_readouts_leave_them_out_too(make):
    assert_near(
        make(2, 2).fit(U, MASKED).weight, make(2, 2).fit(U[~HIDDEN], Y[~HIDDEN]).weight, 1e-6
    )


def test_scores_leave_them_out():
    expected = rt.nrmse(esn().fit(U, MASKED).predict(U)[~HIDDEN], Y[~HIDDEN])
    assert rt.nrmse(esn().fit(U, MASKED).predict(U), MASKED) == expected
    weighted = {"u": U, "y": WITH_NAN, "weights": ~HIDDEN}
    for options in ({}, {"score": lambda *pair: rt.nrmse(*pair)}):
        result = rt.sweep(esn(), {"seed": [0]}, (U, MASKED), weighted, **options)
        assert result.best["score"] == pytest.approx(expected)


def test_estimators_and_classifiers_leave_them_out():
    truth = np.ma.array(np.where(HIDDEN, 1e6, U[:, 0]), mask=HIDDEN)
    assert ESNRegressor(30, random_state=0).fit(U, truth).score(U, truth) > 0.95
    labels = np.arange(40) % 2
    u = randn(40, 9, 1).numpy() + 3 * labels[:, None, None]
    wrong = np.ma.array(np.where(np.arange(40) < 26, 1 - labels, labels), mask=np.arange(40) < 26)
    assert ESNClassifier(20, random_state=0).fit(u, wrong).score(u, labels) == 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: esn().fit(MASKED, Y), r"input is masked at index \(3, 0\)"),
        (lambda: esn().fit(U, Y).predict([MASKED]), "masked"),
        (lambda: esn().reservoir(MASKED), "masked"),
        (lambda: ESNRegressor(9).fit(MASKED, Y), "masked"),
        (lambda: esn().fit(U, WITH_NAN), "target has NaN"),
        (lambda: esn().fit(U, WITH_NAN, weights=np.ones(200)), "target has NaN"),
        (lambda: esn(feedback_size=2).fit(U, MASKED), "gaps, but is fed back"),
    ],
)
def test_gaps_that_cannot_be_left_out_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("lengths", [(90, 40), (50, 50)])
@pytest.mark.parametrize("width", [1, 2])
def test_nested_lists_and_other_arrays(width, lengths):
    u, y = ([part[:n, 0] if width == 1 else part[:n] for n in lengths] for part in (U, Y))
    expected = esn(width, width).fit(u, y, weights=[np.arange(n) for n in lengths]).predict(u)

    def objects(some):
        array = np.empty(len(some), object)
        array[0], array[1] = some
        return array

    for form in (
        lambda some: [one.tolist() for one in some],
        lambda some: [one.astype(">f8") for one in some],
        objects,
    ):
        weights = form([np.arange(n) for n in lengths])
        found = esn(width, width).fit(form(u), form(y), weights=weights).predict(form(u))
        assert_near(torch.cat(list(found)), torch.cat(expected))


def test_a_data_frame_of_mixed_columns():
    frame = DataFrame({"level": U[:, 0], "open": U[:, 1] > 0})
    expected = esn().fit(frame.astype(float).to_numpy(), Y).readout.weight
    assert torch.equal(esn().fit(frame.convert_dtypes(), Y).readout.weight, expected)


def test_a_washout_that_drops_most_sequences_is_named():
    u = [U[:n] for n in (30, 30, 200)]
    for call in (
        lambda: esn().fit(u, u, washout=50),
        lambda: esn().fit(zip(u, u, strict=True), washout=50),
        lambda: rt.sweep(esn(), {"seed": [0]}, (U, Y), (u, u), washout=50),
    ):
        with pytest.raises(ValueError, match="washout of 50 leaves nothing of 2 of the 3"):
            call()
    assert esn().fit(u, u, washout=[50] * 3).readout.seen.count == 150


def test_every_channel_counts_in_nrmse():
    target = Y * [1000, 0.001]
    assert rt.nrmse(target * [1, 0], target) == pytest.approx(0.5**0.5, rel=0.01)
    assert rt.nrmse(U * [1000, 0.001], target) == pytest.approx(rt.nrmse(U, Y))
    constant = np.c_[Y[:, 0], np.full(200, 1e-6)]
    assert rt.nrmse(constant.mean(0) + 0 * Y, constant) == pytest.approx(1)
    assert rt.nrmse(constant * [1, 0], constant) == pytest.approx(1)


def test_channels_first_is_named_where_it_is_plain():
    labels = np.arange(20) % 2
    time = np.arange(30) * (0.2 + 0.2 * labels[:, None, None])
    x = np.sin(time + 6 * randn(20, 12, 1).numpy())
    ragged = [one[:, : 20 + n % 9] for n, one in enumerate(x)]
    for turned in (x, x[:, :1], ragged):
        with pytest.raises(ValueError, match=r"look like \(channels, steps\)"):
            ESNClassifier(20).fit(turned, labels)
    ours, theirs = (ESNClassifier(20, random_state=0, channels_first=on) for on in (True, None))
    steps_first = x.transpose(0, 2, 1)
    expected = theirs.fit(steps_first, labels).predict_proba(steps_first)
    assert_near(ours.fit(x, labels).predict_proba(x), expected)
    assert ESNClassifier(20).fit(randn(20, 10, 64).numpy(), labels).n_features_in_ == 64
