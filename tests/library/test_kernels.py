"""Every compiled back end against the plain-torch reference."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from oracles import assert_near, randn

import reservoir_torch as rt
from reservoir_torch import kernels
from reservoir_torch.kernels import cpu, reference
from reservoir_torch.stack import Stack
from reservoir_torch.wiring import Wiring

TOLERANCE = {torch.float32: 2e-5, torch.float64: 1e-11}


def compare(size, topology, dtype, activation="tanh", loop=None, lengths=(63, 0, 17), seed=0):
    """Two models over ragged sequences, with noise and controls that change at every step."""
    outputs, steps = 5, sum(lengths)
    options = {"topology": topology, "dtype": dtype, "activation": activation, "leak_spread": 4}
    reservoirs = [
        rt.Reservoir(3, size, feedback_size=outputs, seed=seed + n, **options) for n in range(2)
    ]
    weights, starts = Stack(reservoirs).weights, np.cumsum(lengths) - lengths
    model = np.arange(2)[:, None]
    lanes = kernels.make_lanes(
        np.tile(lengths, (2, 1)),
        source=starts,
        target=starts + model * steps,
        skip=np.minimum(lengths, 2),
        model=model,
        control=starts,
        control_stride=1,
        seed=seed + model,
        sequence=np.arange(len(lengths)),
        step=2**33,
    )
    controls = 0.1 + 0.7 * randn(steps + 1, 6, seed=seed, dtype=dtype).sigmoid()
    inputs = randn(steps + 1, 3 if loop else 3 + outputs, seed=seed + 1, dtype=dtype)
    inputs[::3, 1] = 0
    state = randn(len(lanes), size, seed=seed + 2, dtype=dtype).tanh()
    closing = None
    if loop:
        table = randn(outputs, outputs, seed=3)
        samplers = {
            "values": None,
            "power": [rt.Head(3, table[:3], power=4, rest=0), rt.Head(2, table[3:], power=1.5)],
            "softmax": [rt.Head(2, temperature=0.7), rt.Head(3, temperature=0)],
        }
        sampler = samplers[loop] and rt.Sampler(samplers[loop])
        readout = randn(2, outputs, size + 3, seed=4, dtype=dtype) * 0.3 / (size + 3) ** 0.5
        bias, fed = randn(2, outputs, dtype=dtype) * 0.1, randn(len(lanes), outputs, dtype=dtype)
        wiring = Wiring.between(reservoirs[0], outputs, 3, sampler)
        closing = wiring.loop(readout, bias + 0.1, activation, fed)

    results = []
    for back_end in (cpu, reference):
        out = closing.blank(2 * steps) if loop else state.new_zeros(2 * steps, size)
        last, fed = back_end.advance(weights, lanes, inputs, controls, state, out, closing)
        results.append((out, last, fed))
    for actual, expected in zip(*results, strict=True):
        assert_near(actual, expected, TOLERANCE[dtype])
    return results[0][0]


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("topology", ["diagonals", "erdos_renyi"])
@pytest.mark.parametrize("size", [1, 7, 32, 33, 317])
def test_open_loop(size, topology, dtype):
    assert compare(size, topology, dtype).std() > 0.01


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("loop", ["values", "power", "softmax"])
@pytest.mark.parametrize(("size", "topology"), [(5, "diagonals"), (317, "erdos_renyi")])
def test_closed_loop(size, topology, loop, dtype):
    assert len(compare(size, topology, dtype, loop=loop).unique()) > 2


@given(
    size=st.integers(1, 130),
    activation=st.sampled_from(["tanh", "sigmoid", "identity"]),
    loop=st.sampled_from([None, "values", "power", "softmax"]),
    lengths=st.lists(st.integers(0, 12), min_size=1, max_size=4),
    seed=st.integers(0, 2**40),
)
def test_any_shape(size, activation, loop, lengths, seed):
    compare(size, "diagonals", torch.float64, activation, loop, lengths, seed)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 3e-7), (torch.float64, 1e-15)])
def test_tanh_is_accurate_and_bounded(dtype, tolerance):
    reservoir = rt.Reservoir.from_weights(np.zeros((1, 1)), np.ones((1, 1)), dtype=dtype)
    u = torch.cat([torch.linspace(-25, 25, 20001), torch.tensor([1e30, -1e30, 1e-20])]).to(dtype)
    x = reservoir(u[:, None])[0][:, 0]
    assert_near(x, u.double().tanh(), tolerance)
    assert x.abs().max() <= 1


def test_threads_do_not_change_the_result():
    reservoir, u = rt.Reservoir(2, 200, noise=0.1, seed=0), randn(7, 900, 2)
    before = torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        alone = reservoir(u)[0]
        torch.set_num_threads(3)
        assert torch.equal(reservoir(u)[0], alone)
    finally:
        torch.set_num_threads(before)
