import numpy as np
import oracles
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from oracles import assert_near, randn

import reservoir_torch as rt

DOUBLE = {"dtype": torch.float64, "seed": 0}


def delayed(y):
    return torch.cat([torch.zeros_like(y[:1]), y[:-1]])


def with_feedback(**options):
    reservoir = rt.Reservoir(2, 30, feedback_size=3, leak_rate=0.6, **options, **DOUBLE)
    return rt.ESN(reservoir, 3, alpha=1).fit(randn(200, 2), randn(200, 3, seed=1) + 0.3)


def output(esn, x):
    return esn.readout.weight.detach().numpy() @ x + esn.readout.bias.detach().numpy()


@pytest.mark.parametrize("direct", [False, True])
@pytest.mark.parametrize("feedback_size", [0, 2])
def test_fit_is_ridge_on_teacher_forced_states(feedback_size, direct):
    reservoir = rt.Reservoir(3, 41, feedback_size=feedback_size, **DOUBLE)
    us, ys = ([randn(n, width, seed=n + width) for n in (9000, 3, 150)] for width in (3, 2))
    esn = rt.ESN(reservoir, 2, alpha=0.01, input_to_readout=direct).fit(us, ys, washout=10)
    features = [
        np.hstack([oracles.states(reservoir, u, delayed(y)[:, :feedback_size]), u[:, : 3 * direct]])
        for u, y in zip(us, ys, strict=True)
    ]
    weight, bias = oracles.ridge(*(np.vstack([s[10:] for s in p]) for p in (features, ys)), 0.01)
    assert_near(esn.readout.weight, weight, 1e-7)
    for actual, x in zip(esn.predict(us, teacher=ys), features, strict=True):
        assert_near(actual, x @ weight.T + bias, 1e-7)


@pytest.mark.parametrize("direct", [False, True])
def test_forward_is_the_same_with_and_without_gradients(direct):
    u, lengths = randn(2, 50, 2), [50, 20]
    esn = rt.ESN(rt.Reservoir(2, 30, **DOUBLE), 1, input_to_readout=direct)
    y, last = esn.fit(u, u[..., :1].roll(1, 1))(u, None, lengths)
    assert y.requires_grad and not y[1, 20:].any()
    with torch.no_grad():
        assert_near(esn(u, None, lengths)[0], y)
        assert_near(esn(u, None, lengths)[1], last)
    assert_near(esn.predict(u, lengths=lengths), y)


def test_a_forecast_starts_at_the_step_after_the_prefix():
    time = torch.arange(1030.0).double()[None, :, None]
    wave = torch.cat([(time / 4).sin(), (time / 7).cos()], 2)
    esn = rt.ESN(rt.Reservoir(2, 100, **DOUBLE), 2, alpha=1e-9)
    esn.fit(wave[:, :999], wave[:, 1:1000], washout=100)
    assert_near(esn.generate(wave[:, :1000], 30), wave[:, 1000:1030], 1e-3)
    assert_near(esn.generate(wave[0, :1000], 30), wave[0, 1000:1030], 1e-3)


def test_a_generator_with_feedback_alone():
    wave = 0.5 * (torch.arange(700.0).double()[:, None] / 4).sin()
    esn = rt.ESN(rt.Reservoir(0, 50, feedback_size=1, spectral_radius=0.7, **DOUBLE), 1)
    esn.fit(wave[:500, :0], wave[:500], washout=100)
    assert_near(esn.generate(wave[:500], 200), wave[500:], 1e-2)


def test_a_driven_loop_feeds_back_its_own_output():
    esn, u, known = with_feedback(), randn(25, 2, seed=5), randn(5, 3, seed=6)
    step, x, expected = oracles.stepper(esn.reservoir), np.zeros(30), [np.zeros(3)]
    for row in u:
        expected.append(output(esn, x := step(x, row, expected[-1])))
    for actual in (esn.generate(None, inputs=u), esn.predict(u), esn(u)[0]):
        assert_near(actual, np.array(expected[1:]))
    assert_near(esn(u[10:], esn(u[:10])[1])[0], np.array(expected[11:]))

    x = step(oracles.states(esn.reservoir, u[:5], delayed(known))[-1], u[5], known[-1])
    assert_near(esn.generate((u[:5], known), inputs=u[5:])[0], output(esn, x))


def test_the_drawn_tokens_are_what_is_fed_back():
    esn, u, table = with_feedback(), randn(40, 2, seed=5), randn(3, 3, seed=7)
    sampler = rt.Sampler([rt.Head(3, table, temperature=0)])
    tokens = esn.generate(None, inputs=u, sampler=sampler)[:, 0]
    states = oracles.states(esn.reservoir, u, delayed(table[tokens]))
    assert tokens.tolist() == [output(esn, x).argmax() for x in states]
    assert len(tokens.unique()) > 1


@pytest.mark.parametrize(
    ("rule", "chances"),
    [
        ({"power": 4}, [0, 1, 16, 0]),
        ({"power": 0.5}, [0, 1, 2**0.5, 0]),
        ({"temperature": 0.5}, np.exp([-2, 1, 2, 0])),
        ({"temperature": 0}, [0, 0, 1, 0]),
    ],
)
def test_tokens_are_drawn_with_the_stated_chances(rule, chances):
    esn, scores = rt.ESN(rt.Reservoir(1, 5, seed=0), 6), torch.tensor([-1, 0.5, 1, 0, 1, 1])
    esn.readout.assign(torch.zeros(6, 5), scores)
    sampler = rt.Sampler([rt.Head(4, rest=1, **rule), rt.Head(2)])
    first, second = esn.predict(torch.zeros(40_000, 1), sampler=sampler).T
    chances = np.array(chances) / sum(chances)
    assert_near(first.bincount(minlength=4) / len(first), chances, 0.01)
    assert_near(sampler.probabilities(scores)[0], chances, 1e-6)
    assert torch.equal(second == -1, first == 1)
    assert second[first == 2].float().mean() == pytest.approx(0.5, abs=0.01)


@given(cuts=st.lists(st.integers(0, 30), max_size=4), sampled=st.booleans())
def test_a_stream_equals_one_run(cuts, sampled):
    esn, u = with_feedback(noise=0.05), randn(2, 30, 2, seed=5)
    sampler = rt.Sampler([rt.Head(3, rest=0)]) if sampled else None
    live = esn.stream(sampler=sampler, seed=3)
    pieces = [live(piece) for piece in u.tensor_split(sorted(cuts), 1)]
    whole = esn.generate(None, 30, inputs=u, sampler=sampler, seed=3)
    assert torch.equal(torch.cat(pieces, 1), whole)
    assert torch.equal(live.reset()(u[0, 0]), whole[0, 0])
    assert torch.equal(esn.predict(u, sampler=sampler, seed=3), whole)
    assert not torch.equal(esn.predict(u, sampler=sampler, seed=4), whole)


def test_a_stream_follows_changed_settings_and_survives_bad_input():
    esn, u = with_feedback(), randn(4, 2)
    live = esn.stream()
    live(u[:2])
    with pytest.raises(ValueError, match="NaN"):
        live(u / 0)
    esn.reservoir.leak_rate = 0.1
    expected = esn.generate(None, inputs=u, controls={"leak_rate": [0.6, 0.6, 0.1, 0.1]})
    assert_near(live(u[2:]), expected[2:])


def test_generation_stops_at_each_length():
    esn, u, sampler = with_feedback(), randn(2, 8, 2), rt.Sampler([rt.Head(3)])
    tokens = esn.generate(None, 8, inputs=u, lengths=[8, 3], sampler=sampler)
    assert (tokens[1, 3:] == -1).all() and (tokens[1, :3] >= 0).all() and (tokens[0] >= 0).all()


def test_use_before_fitting():
    esn, u = rt.ESN(rt.Reservoir(1, 5, seed=0), 1), torch.ones(3, 1)
    for use in (esn, esn.predict, lambda u: esn.generate(u, 2), lambda _: esn.stream()):
        with pytest.raises(RuntimeError, match="not been fitted"):
            use(u)


def test_loops_that_cannot_be_closed_are_refused():
    esn = rt.ESN(rt.Reservoir(3, 5, seed=0), 2).fit(randn(9, 3), randn(9, 2))
    with pytest.raises(ValueError, match=r"3 inputs.*2 outputs"):
        esn.generate(None, 5)
    with pytest.raises(ValueError, match="covers 4 outputs"):
        esn.predict(randn(4, 3), sampler=rt.Sampler([rt.Head(4)]))


def test_an_exploding_loop_is_an_error():
    esn = rt.ESN(rt.Reservoir.from_weights([[0.0]], [[1.0]], activation="identity"), 1)
    esn.readout.assign(torch.tensor([[2.0]]), torch.ones(1))
    with pytest.raises(rt.DivergenceError):
        esn.generate(None, 500)


def test_nrmse():
    target = torch.tensor([1.0, 3, 1, 3])
    assert rt.nrmse(target + 0.5, target) == 0.5
    with pytest.raises(ValueError, match="varies"):
        rt.nrmse(target, torch.ones(4))
