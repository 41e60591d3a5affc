import pytest
import torch
from kernel_cases import TOLERANCE, compare_backward_loop
from oracles import assert_near, randn
from torch.autograd import gradcheck
from torch.func import functional_call

import reservoir_torch as rt
from reservoir_torch.kernels import CONTROLS, cpu

DOUBLE = {"dtype": torch.float64}
LEARNABLE = "spectral_radius", "leak_rate", "input_scaling"


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("topology", ["diagonals", "erdos_renyi"])
@pytest.mark.parametrize("size", [1, 31, 64, 317])
def test_the_backward_loop_equals_the_reference(size, topology, dtype):
    compare_backward_loop(cpu, size, dtype, topology=topology)


@pytest.mark.parametrize(
    "options",
    [
        {"activation": "tanh"},
        {"activation": "sigmoid", "topology": "erdos_renyi", "recurrent_density": 0.06},
        {"activation": "identity", "topology": "delay_line"},
        {"activation": "relu"},
    ],
)
def test_gradcheck_of_inputs_state_feedback_and_controls(options):
    settings = {"feedback_size": 1, "leak_spread": 3, "input_scaling": [1, 0.4], "seed": 0}
    reservoir = rt.Reservoir(2, 35, **settings, **options, **DOUBLE)

    def run(u, state, feedback, knobs, leak):
        controls = dict(zip(CONTROLS, knobs.sigmoid(), strict=True)) | {"leak_rate": leak.sigmoid()}
        return reservoir(u, state, [4, 0, 2], feedback=feedback, controls=controls, step=3)

    shapes = (3, 4, 2), (3, 35), (3, 4, 1), (6, 3, 4), (4,)
    given = [randn(*shape, seed=n, **DOUBLE).requires_grad_() for n, shape in enumerate(shapes)]
    assert gradcheck(run, given, fast_mode=True)


@pytest.mark.parametrize("size", [1, 2, 35])
@pytest.mark.parametrize("rotation", ["ring", "orthogonal"])
def test_gradcheck_of_an_es2n(rotation, size):
    layer = rt.ES2N(rt.Reservoir(2, size, seed=0, **DOUBLE), 0.3, rotation)

    def run(u, state, leak):
        return layer(u, state, [4, 2], controls={"leak_rate": leak.sigmoid()})

    given = [randn(*shape).requires_grad_() for shape in ((2, 4, 2), (2, size), (4,))]
    assert gradcheck(run, given, fast_mode=True)
    compare_backward_loop(cpu, size, torch.float64, rotation=rotation)


def test_gradcheck_of_learned_settings():
    reservoir = rt.Reservoir(2, 9, leak_rate=0.6, input_offset=0.2, **DOUBLE).learn(*LEARNABLE)
    names, parameters = zip(*reservoir.named_parameters(), strict=True)
    u = randn(2, 5, 2, **DOUBLE)

    def run(*values):
        return functional_call(reservoir, dict(zip(names, values, strict=True)), u)

    assert len(names) == 3 and gradcheck(run, parameters)


def test_float32_gradients_hold_at_a_slow_leak_and_with_nan_in_the_padding():
    found = []
    for dtype in (torch.float32, torch.float64):
        reservoir = rt.Reservoir(2, 50, leak_rate=0.01, leak_spread=30, seed=0, dtype=dtype)
        u = randn(2, 500, 2).to(dtype)
        u[1, 100:] = torch.nan
        reservoir.learn(*LEARNABLE)(u.requires_grad_(), lengths=[500, 100])[
            0
        ].square().sum().backward()
        found.append([u.grad, *(p.grad for p in reservoir.parameters())])
    for single, double in zip(*found, strict=True):
        assert (single - double).norm() < 1e-3 * double.norm()


def test_settings_are_learned_and_saved_but_weights_stay(tmp_path):
    options = {"seed": 0, "input_scaling": [0.5, 0.25]}
    u, true = randn(4, 40, 2), rt.Reservoir(2, 30, leak_rate=0.4, spectral_radius=0.6, **options)
    reservoir = rt.Reservoir(2, 30, **options)
    assert not list(reservoir.parameters())
    optimiser = torch.optim.Adam(reservoir.learn(*LEARNABLE).parameters(), 0.05)
    for _ in range(200):
        optimiser.zero_grad()
        (reservoir(u)[0] - true(u)[0]).square().mean().backward()
        optimiser.step()
    learned = reservoir.leak_rate, reservoir.spectral_radius, *reservoir.input_scaling
    assert learned == pytest.approx((0.4, 0.6, 0.5, 0.25), abs=0.01)
    assert torch.equal(reservoir.links, true.links)
    rt.save(reservoir, tmp_path / "r")
    for copy in (rt.load(tmp_path / "r"), reservoir.replace(noise=0)):
        assert_near(copy(u)[0], reservoir(u)[0].detach(), 1e-5)
    reservoir.leak_rate = 0.25
    assert reservoir.dense_weights().leak[0] == pytest.approx(0.25)


def test_a_fitted_readout_can_be_fine_tuned():
    u, y = randn(200, 2), randn(200, 1, seed=1)
    esn = rt.ESN(rt.Reservoir(2, 20, seed=0), 1, alpha=1e3).fit(u, y)
    optimiser, losses = torch.optim.SGD(esn.parameters(), 0.05), []
    for _ in range(20):
        optimiser.zero_grad()
        losses.append((esn(u)[0] - y).square().mean())
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < losses[0] and rt.nrmse(esn.predict(u), esn(u)[0]) < 1e-4


def test_second_derivatives_are_refused():
    u = randn(3, 1).requires_grad_()
    with pytest.raises(RuntimeError, match="first derivatives only"):
        torch.autograd.grad(rt.Reservoir(1, 5)(u)[0].sum(), u, create_graph=True)
