"""One long sequence, run as pieces side by side, against the same run in one piece."""

import pytest
import torch
from oracles import assert_near, randn

import reservoir_torch as rt
from reservoir_torch.kernels import cpu, pieces
from reservoir_torch.kernels import layout as at

U = randn(2, 6000, 2)


@pytest.fixture
def both_ways(monkeypatch):
    """Returns a call's result in pieces and in one, and the lanes of each launch of the first."""

    def run(call):
        launches, forward_loop = [], cpu.forward_loop
        with monkeypatch.context() as patch:
            patch.setattr(cpu, "piece_length", lambda *_: 500)
            patch.setattr(cpu, "forward_loop", lambda *a: launches.append(a[1]) or forward_loop(*a))
            cut = call()
        with monkeypatch.context() as patch:
            patch.setattr(pieces, "SHORTEST", 10**9)
            return cut, call(), launches

    return run


def serial_steps(launches):
    return sum(lanes[:, at.LENGTH].max() for lanes in launches)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 5e-6), (torch.float64, 1e-14)])
@pytest.mark.parametrize("options", [{}, {"noise": 0.1, "leak_rate": 0.6}])
def test_states_are_the_same_in_far_fewer_steps(both_ways, dtype, tolerance, options):
    reservoir = rt.Reservoir(2, 50, seed=0, dtype=dtype, **options)
    first, controls = randn(2, 50).tanh(), {"input_scaling": U[..., 0].sigmoid()}
    cut, whole, launches = both_ways(
        lambda: reservoir(U, first, [6000, 3777], controls=controls, step=5)
    )
    for actual, expected in zip(cut, whole, strict=True):
        assert_near(actual, expected, tolerance)
    assert serial_steps(launches) < 2000


NEVER_FORGETTING = {
    "chaotic": {"spectral_radius": 5, "input_scaling": 0.01, "bias_scaling": 0},
    "a lossless ring": {"topology": "ring", "spectral_radius": 1, "activation": "identity"},
    "bistable": {"spectral_radius": 1.3, "recurrent_range": (0, 1), "bias_scaling": 0},
}


@pytest.mark.parametrize("name", NEVER_FORGETTING)
def test_a_reservoir_that_never_forgets_comes_out_right(both_ways, name):
    reservoir, u = rt.Reservoir(2, 50, seed=0, **NEVER_FORGETTING[name]), U.clone()
    if name == "bistable":  # it is pushed over once, and holds that
        u *= 0.01
        u[:, 700:720] = 30 * u[:, :20].mean(1, keepdim=True).sign()
        u[:, 720:740] *= -3000
    cut, whole, launches = both_ways(lambda: reservoir(u)[0])
    assert_near(cut, whole, 1e-5)
    assert len(launches[0]) > 2  # it was tried
    assert name == "bistable" or serial_steps(launches) > 5000
    assert serial_steps(launches) < 9000


def test_fits_and_predictions_of_a_composition(both_ways):
    def predictions():
        layer = rt.Deep(rt.Reservoir(2, 30, seed=0), rt.NVAR(30, 3, 1, 7)).double()
        return rt.Network(layer, 2, alpha=1).fit(U[0], U[0].roll(3, 0), washout=900).predict(U[1])

    cut, whole, launches = both_ways(predictions)
    assert_near(cut, whole, 1e-10)
    assert serial_steps(launches) < 3000


def test_gradients(both_ways):
    def gradient():
        u = U.clone().requires_grad_()
        states = rt.Reservoir(2, 20, seed=0, dtype=torch.float64)(u)[0]
        return torch.autograd.grad(states.square().sum(), u)[0]

    assert_near(*both_ways(gradient)[:2], 1e-12)


def test_divergence_in_one_piece_is_noticed(both_ways):
    reservoir, u = rt.Reservoir(2, 20, seed=0, activation="identity"), U.float()
    u[0, 2000:2005] = 3e38
    with pytest.raises(rt.DivergenceError):
        both_ways(lambda: reservoir(u, controls={"input_scaling": 9}))
