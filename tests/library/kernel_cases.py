"""Awkward calls of a back end, and their comparison with the plain-torch reference."""

import numpy as np
import torch
from oracles import assert_near, randn
from torch.utils._pytree import tree_map_only

import reservoir_torch as rt
from reservoir_torch import kernels
from reservoir_torch.kernels import gradients, reference
from reservoir_torch.stack import Stack
from reservoir_torch.wiring import Wiring

TOLERANCE = {torch.float32: 2e-5, torch.float64: 1e-11}


def make_call(size, dtype=torch.float32, loop=None, lengths=(63, 0, 17), seed=0, **options):
    """Two models over ragged sequences, with noise and controls that change at every step."""
    inputs, outputs, steps = options.pop("inputs", 3), options.pop("outputs", 5), sum(lengths)
    options |= {"dtype": dtype, "leak_spread": 4, "feedback_size": outputs}
    options["input_scaling"] = np.linspace(1, 0.5, inputs)
    reservoirs = [rt.Reservoir(inputs, size, seed=seed + n, **options) for n in range(2)]
    starts, model = np.cumsum(lengths) - lengths, np.arange(2)[:, None]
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
    rows = randn(steps + 1, inputs if loop else inputs + outputs, seed=seed + 1, dtype=dtype)
    rows[::3, 1:2] = 0
    state = randn(len(lanes), size, seed=seed + 2, dtype=dtype).tanh()
    closing, out = None, state.new_zeros(2 * steps, size)
    if loop:
        table, rest = randn(outputs, outputs, seed=3), outputs - 2
        samplers = {
            "values": None,
            "power": [rt.Head(rest, table[2:], power=4, rest=0), rt.Head(2, table[:2], power=1.5)],
            "softmax": [rt.Head(2, temperature=0.7), rt.Head(rest, temperature=0)],
        }
        sampler = samplers[loop] and rt.Sampler(samplers[loop])
        features = size + inputs * (loop != "softmax")
        readout = randn(2, outputs, features, seed=4, dtype=dtype) * 0.3 / features**0.5
        bias, fed = randn(2, outputs, dtype=dtype) * 0.1, randn(len(lanes), outputs, dtype=dtype)
        wiring = Wiring.between(reservoirs[0], outputs, inputs, sampler)
        closing = wiring.loop(readout, bias + 0.1, reservoirs[0].activation, fed)
        out = closing.blank(2 * steps)
    return Stack(reservoirs).weights, lanes, rows, controls, state, out, closing


def compare(back_end, *case, device="cpu", **options):
    """Returns the output, once it and the final state have matched the reference's."""
    call, results = make_call(*case, **options), []
    for module, place in ((back_end, device), (reference, "cpu")):
        copies = tree_map_only(torch.Tensor, lambda t, to=place: t.to(to, copy=True), call)
        results.append((copies[5], *module.advance(*copies)))
        assert torch.equal(copies[4].cpu(), call[4])
    for actual, expected in zip(*results, strict=True):
        assert_near(actual, expected, TOLERANCE[call[4].dtype])
    return results[0][0]


def make_retreat(size, dtype=torch.float32, lengths=(63, 0, 17), **options):
    reservoir = rt.Reservoir(2, size, leak_spread=4, seed=0, dtype=dtype, **options)
    shape, dtype = (len(lengths), max(lengths)), reservoir.like.dtype
    rates = 0.3 + 0.6 * randn(*shape, 2, dtype=dtype).sigmoid()
    first, last = (randn(shape[0], size, seed=n, dtype=dtype).sigmoid() for n in (1, 2))
    controls = {"spectral_radius": rates[..., 0], "leak_rate": rates[..., 1]}
    states = reservoir(randn(*shape, 2, seed=3), first, lengths, controls=controls)[0]
    weights, grads = (
        gradients.transposed(reservoir.kernel_weights()),
        randn(*states.shape, dtype=dtype),
    )
    return weights, np.array(lengths), rates, first, states, grads, last


def compare_retreat(back_end, *case, device="cpu", **options):
    call = make_retreat(*case, **options)
    found = back_end.retreat(*tree_map_only(torch.Tensor, lambda t: t.to(device), call))
    for actual, expected in zip(found, reference.retreat(*call), strict=True):
        assert_near(actual, expected, 20 * TOLERANCE[expected.dtype])
        assert expected.std() > 0.01
