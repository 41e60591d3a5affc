import numpy as np
import oracles
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from oracles import assert_near, randn
from scipy import sparse

import reservoir_torch as rt

DOUBLE = {"dtype": torch.float64, "seed": 0}


def radius(matrix):
    return abs(np.linalg.eigvals(np.asarray(matrix, float))).max()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"leak_rate": 0.3, "leak_spread": 10, "input_offset": 0.4},
        {"activation": "relu", "leak_rate": np.linspace(1, 0.1, 75), "spectral_radius": 0.5},
        {"activation": "sigmoid", "input_scaling": [0.1, 0, -2]},
        {"activation": "identity", "topology": "erdos_renyi", "recurrent_density": 0.05},
        {"feedback_size": 2, "feedback_scaling": 0.3, "spectral_radius": 0},
    ],
)
def test_states_follow_the_equation(options):
    reservoir, u = rt.Reservoir(3, 75, **options, **DOUBLE), randn(2, 40, 3)
    y = randn(2, 40, 2, seed=1) if reservoir.feedback_size else None
    x, last = reservoir(u, feedback=y)
    assert_near(x[1], oracles.states(reservoir, u[1], None if y is None else y[1]))
    assert torch.equal(last, x[:, -1])
    assert_near(reservoir.float()(u, feedback=y)[0], x, 1e-5)


@pytest.mark.parametrize("topology", ["diagonals", "erdos_renyi"])
@pytest.mark.parametrize("span", [(-1, 1), (0, 1)])
@pytest.mark.parametrize("size", [1, 2, 9, 65, 300, 1000])
def test_spectral_radius(size, span, topology):
    options = {"topology": topology, "recurrent_range": span, "seed": size}
    weights = rt.Reservoir(1, size, spectral_radius=1.3, **options).dense_weights()
    assert radius(weights.recurrent) == pytest.approx(1.3, rel=1e-3)


def test_spectral_radius_of_a_large_circulant_matrix():
    size, offsets = 20_000, [1, 17, 4001, 9000]
    first = np.zeros(size)
    first[offsets] = [0.3, -0.9, 0.5, -0.4]
    parts = [sparse.eye_array(size, k=k - wrap) * first[k] for k in offsets for wrap in (0, size)]
    expected = abs(np.fft.fft(first)).max()
    assert rt.spectral_radius(sum(parts)) == pytest.approx(expected, rel=1e-3)


def test_a_leak_for_each_unit():
    reservoir = rt.Reservoir(1, 3, leak_rate=[0.2, 0.8, 0.4], leak_spread=4, **DOUBLE)
    assert_near(reservoir.dense_weights().leak, [0.2, 0.4, 0.1], 1e-7)
    assert reservoir.learn("leak_rate").leak_rate == pytest.approx((0.2, 0.8, 0.4))


def test_ranges_densities_and_scalings():
    weights = rt.Reservoir(
        2,
        200,
        recurrent_density=0.3,
        recurrent_range=(0, 1),
        input_density=0.25,
        input_range=(1, 2),
        input_scaling=[1, 10],
        feedback_size=1,
        feedback_density=0.5,
        feedback_range=(-2, -1),
        bias_scaling=0.1,
        leak_rate=0.8,
        leak_spread=16,
        **DOUBLE,
    ).dense_weights()
    assert (weights.recurrent > 0).sum() == 0.3 * 200**2 == (weights.recurrent != 0).sum()
    assert ((weights.input[:, 0] >= 1) & (weights.input[:, 0] <= 2)).sum() == 50
    assert (weights.input[:, 1] >= 10).sum() == 50 == weights.input[:, 1].count_nonzero()
    assert (weights.feedback <= -1).sum() == 100
    assert 0.09 < weights.bias.abs().max() <= 0.1
    assert_near(weights.leak[[0, -1]], [0.8, 0.05], 1e-7)


@pytest.mark.parametrize("form", [np.asarray, torch.tensor, sparse.coo_array])
@pytest.mark.parametrize("kind", ["sparse", "dense", "delay line"])
def test_from_weights_uses_them_as_they_are(kind, form):
    rng = np.random.default_rng(0)
    w = np.eye(80, k=-1) if kind == "delay line" else rng.normal(size=(80, 80)) / 10
    w *= rng.random(w.shape) < (0.05 if kind == "sparse" else 1)
    w_in, bias, u = rng.normal(size=(80, 2)), rng.normal(size=80), randn(5, 2)
    reservoir = rt.Reservoir.from_weights(form(w), w_in, bias, dtype=torch.float64)
    x = np.zeros(80)
    for row in u.numpy():
        x = np.tanh(w @ x + w_in @ row + bias)
    assert_near(reservoir(u)[1], x)


def test_from_weights_rescales_on_request():
    w = np.random.default_rng(0).normal(size=(90, 90))
    reservoir = rt.Reservoir.from_weights(w, np.ones((90, 1)), spectral_radius=0.5)
    assert radius(reservoir.dense_weights().recurrent) == pytest.approx(0.5, rel=1e-3)


def test_a_seed_fixes_everything_and_leaves_global_generators_alone():
    before, numpy_before = torch.get_rng_state(), np.random.get_state()[1].copy()
    a, b, c = (rt.Reservoir(1, 99, noise=0.1, seed=seed)(randn(9, 1))[0] for seed in (1, 1, 2))
    assert torch.equal(a, b) and not torch.equal(a, c)
    assert torch.equal(before, torch.get_rng_state())
    assert (numpy_before == np.random.get_state()[1]).all()


def test_weights_are_frozen_buffers():
    reservoir = rt.Reservoir(2, 50, seed=0)
    assert not list(reservoir.parameters())
    other = rt.Reservoir(2, 50, seed=1)
    other.load_state_dict(reservoir.state_dict())
    assert torch.equal(other(randn(4, 2))[0], reservoir(randn(4, 2))[0])
    assert {buffer.device.type for buffer in other.to("meta").buffers()} == {"meta"}


def test_unequal_lengths_ignore_the_padding():
    reservoir, u = rt.Reservoir(2, 40, **DOUBLE), randn(3, 10, 2)
    u[1, 4:] = torch.nan
    x, last = reservoir(u, lengths=[10, 4, 0])
    assert_near(x[1, :4], oracles.states(reservoir, u[1, :4]))
    assert torch.equal(last[1], x[1, 3])
    assert not x[1, 4:].any() and not x[2].any() and not last[2].any()


@given(cut=st.integers(0, 30), sequence=st.integers(0, 2))
def test_noise_depends_on_neither_chunks_nor_batches(cut, sequence):
    reservoir, u = rt.Reservoir(2, 37, noise=0.2, leak_rate=0.5, seed=0), randn(3, 30, 2)
    first, state = reservoir(u[sequence, :cut], sequence_ids=[sequence])
    second, _ = reservoir(u[sequence, cut:], state, step=cut, sequence_ids=[sequence])
    assert torch.equal(torch.cat([first, second]), reservoir(u)[0][sequence])


def test_noise_is_white_with_the_deviation_asked_for():
    silent = {"spectral_radius": 0, "bias_scaling": 0, "activation": "identity"}
    x = rt.Reservoir(1, 50, noise=0.3, **silent, **DOUBLE)(torch.zeros(2, 4000, 1))[0]
    assert abs(x.mean()) < 2e-3 and x.std() == pytest.approx(0.3, rel=0.01)
    for axis in range(3):
        assert abs((x * x.roll(1, axis)).mean()) < 1e-3


@pytest.mark.parametrize("name", rt.kernels.CONTROLS)
def test_a_control_is_the_setting_changed_at_that_step(name):
    reservoir = rt.Reservoir(2, 30, feedback_size=1, **DOUBLE)
    u, y, values = randn(6, 2), randn(6, 1, seed=1), torch.linspace(0.1, 0.9, 6).double()
    controlled = reservoir(u, feedback=y, controls={name: values})[0]
    assert not torch.allclose(controlled, reservoir(u, feedback=y)[0])
    state = None
    for t, value in enumerate(values):
        setattr(reservoir, name, value)
        state = reservoir(u[t : t + 1], state, feedback=y[t : t + 1], step=t)[1]
        assert_near(controlled[t], state)


def test_gradients_reach_the_input_and_the_state():
    reservoir = rt.Reservoir(2, 6, leak_rate=0.7, **DOUBLE)
    arguments = randn(2, 4, 2).requires_grad_(), randn(2, 6).requires_grad_()
    assert torch.autograd.gradcheck(lambda u, x: reservoir(u, x, [4, 2]), arguments)


def test_unbounded_states_are_an_error():
    reservoir = rt.Reservoir(1, 20, activation="identity", spectral_radius=3, seed=0)
    with pytest.raises(rt.DivergenceError, match="spectral_radius"):
        reservoir(torch.ones(500, 1))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("leak_rate", 0),
        ("leak_rate", 1.01),
        ("spectral_radius", -1),
        ("spectral_radius", float("nan")),
        ("size", 0),
        ("size", 2.5),
        ("size", 10**9),
        ("input_scaling", [1, 2, 3]),
        ("activation", "swish"),
        ("topology", "custom"),
        ("recurrent_range", (1, 0)),
        ("input_density", 2),
        ("dtype", torch.float16),
    ],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        rt.Reservoir(**{"input_size": 2, "size": 10, name: value})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"u": torch.tensor([[0, 1], [torch.nan, 0]])}, r"NaN or infinity at index \(0, 1, 0\)"),
        ({"u": torch.ones(1, 4, 3)}, r"\(batch, steps, 2\)"),
        ({"u": "text"}, "array of numbers"),
        ({"state": torch.ones(2, 10)}, r"state must have shape \(1, 10\)"),
        ({"state": torch.full((1, 10), torch.inf)}, "state has NaN"),
        ({"lengths": [5]}, "lengths go up to 5"),
        ({"lengths": [-1]}, "negative"),
        ({"controls": {"leak_rate": torch.tensor([1, 1, 2, 1])}}, "leak_rate"),
        ({"controls": {"leak_rate": torch.ones(3)}}, "broadcast"),
        ({"controls": {"volume": 1}}, "volume"),
        ({"feedback": torch.ones(1, 4, 1)}, "feedback"),
    ],
)
def test_bad_input_never_reaches_a_kernel(arguments, cause, monkeypatch):
    reservoir = rt.Reservoir(2, 10, seed=0)
    monkeypatch.setattr(
        rt.kernels.cpu, "forward_loop", lambda *_: pytest.fail("reached the kernel")
    )
    with pytest.raises(ValueError, match=cause):
        reservoir(**{"u": torch.ones(1, 4, 2), **arguments})
