"""Awkward calls of a back end, and their comparison with the plain-torch reference."""

from itertools import count

import numpy as np
import torch
from oracles import assert_near, randn
from torch.utils._pytree import tree_map_only

import reservoir_torch as rt
from reservoir_torch import kernels
from reservoir_torch.engine.executors import Compiled
from reservoir_torch.engine.wiring import Wiring
from reservoir_torch.kernels import gradients, reference

TOLERANCE = {torch.float32: 2e-5, torch.float64: 1e-11}

# Each takes seven channels, of which a loop feeds five; but for "local", which takes six of six.
COMPOSITIONS = {
    "deep": lambda make: rt.Deep(a := make(7), b := make(a.size, 9), make(b.size, 40)),
    "hidden": lambda make: rt.Deep(rt.NVAR(7, 3, 1, 2), make(21), concatenate=False),
    "mixture": lambda make: rt.Parallel(
        rt.Squared(rt.Deep(a := make(7), make(a.size, 3))), rt.NVAR(7, 2, 3), rt.NVAR(7, 1)
    ),
    "es2n": lambda make: rt.ES2N(make(7)),
    "ring": lambda make: rt.Squared(rt.ES2N(make(7), rotation="ring")),
    "local": lambda make: rt.Local(rt.Squared(make(4)), groups=3, overlap=1),
}


def make_call(size, dtype=torch.float32, loop=None, lengths=(63, 0, 17), seed=0, **options):
    """Two models over ragged sequences, with noise and controls that change at every step.

    `compose` makes a layer of a function that makes reservoirs. Its loop feeds its last inputs.
    """
    compose, shocked = options.pop("compose", None), options.pop("shocked", False)
    inputs, outputs, steps = options.pop("inputs", 3), options.pop("outputs", 5), sum(lengths)
    options["dtype"] = dtype
    if compose:
        draws = count(seed)
        layers = [
            compose(lambda k, n=size: rt.Reservoir(k, n, seed=next(draws), **options)).to(dtype)
            for _ in range(2)
        ]
        outputs = 6 if layers[0].groups > 1 else outputs
        inputs = layers[0].input_size - outputs
    else:
        options |= {"leak_spread": 4, "feedback_size": outputs}
        options["input_scaling"] = np.linspace(1, 0.5, inputs)
        layers = [rt.Reservoir(inputs, size, seed=seed + n, **options) for n in range(2)]
    executor, size, groups = Compiled(layers), layers[0].size, layers[0].groups
    width = executor.controls().shape[1]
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
    controls = 0.1 + 0.7 * randn(steps + 1, width, seed=seed, dtype=dtype).sigmoid()
    rows = randn(steps + 1, inputs if loop else inputs + outputs, seed=seed + 1, dtype=dtype)
    rows[::3, 1:2] = 0
    state = randn(len(lanes), executor.program.state_size, seed=seed + 2, dtype=dtype).tanh()
    closing, out = None, state.new_zeros(2 * steps, size)
    if loop:
        table, rest = randn(outputs, outputs, seed=3), outputs - 2
        samplers = {
            "values": None,
            "power": [rt.Head(rest, table[2:], power=4, rest=0), rt.Head(2, table[:2], power=1.5)],
            "softmax": [rt.Head(2, temperature=0.7), rt.Head(rest, temperature=0)],
        }
        sampler = samplers[loop] and rt.Sampler(samplers[loop])
        features = size // groups if groups > 1 else size + inputs * (loop != "softmax")
        readout = randn(2, outputs, features, seed=4, dtype=dtype) * 0.3 / features**0.5
        bias, fed = randn(2, outputs, dtype=dtype) * 0.1, randn(len(lanes), outputs, dtype=dtype)
        wiring = Wiring.between(layers[0], outputs, inputs, sampler)
        closing = kernels.Loop(
            readout,
            bias + 0.1,
            randn(2, 2, outputs, seed=5, dtype=dtype).sigmoid(),
            fed,
            *wiring[1:],
            kernels.ACTIVATION_CODES[options.get("activation", "tanh")],
            groups,
            shocked,
        )
        out = closing.blank(2 * steps)
        out = randn(*out.shape, seed=6, dtype=dtype) if shocked else out
    return executor.program, lanes, rows, controls, state, out, closing


def compare(back_end, *case, device="cpu", **options):
    """Returns the output, once it and the final state have matched the reference's."""
    call, results = make_call(*case, **options), []
    for module, place in ((back_end, device), (reference, "cpu")):
        copies = tree_map_only(torch.Tensor, lambda t, to=place: t.to(to, copy=True), call)
        results.append((copies[5], *module.forward_loop(*copies)))
        assert torch.equal(copies[4].cpu(), call[4])
    for actual, expected in zip(*results, strict=True):
        assert_near(actual, expected, TOLERANCE[call[4].dtype])
    return results[0][0]


def make_backward_loop(size, dtype=torch.float32, lengths=(63, 0, 17), **options):
    rotation = options.pop("rotation", None)
    reservoir = rt.Reservoir(
        2, size, leak_spread=1 if rotation else 4, seed=0, dtype=dtype, **options
    )
    reservoir = rt.ES2N(reservoir, rotation=rotation) if rotation else reservoir
    shape, dtype = (len(lengths), max(lengths)), reservoir.like.dtype
    rates = 0.3 + 0.6 * randn(*shape, 2, dtype=dtype).sigmoid()
    first, last = (randn(shape[0], size, seed=n, dtype=dtype).sigmoid() for n in (1, 2))
    controls = {"spectral_radius": rates[..., 0], "leak_rate": rates[..., 1]}
    states = reservoir(randn(*shape, 2, seed=3), first, lengths, controls=controls)[0]
    weights, grads = reservoir.kernel_weights(), randn(*states.shape, dtype=dtype)
    rotated = gradients.rotated(weights, first, states).contiguous()
    return (
        gradients.transposed(weights),
        np.array(lengths),
        rates,
        first,
        states,
        rotated,
        grads,
        last,
    )


def compare_backward_loop(back_end, *case, device="cpu", **options):
    call = make_backward_loop(*case, **options)
    found = back_end.backward_loop(*tree_map_only(torch.Tensor, lambda t: t.to(device), call))
    for actual, expected in zip(found, reference.backward_loop(*call), strict=True):
        assert_near(actual, expected, 20 * TOLERANCE[expected.dtype])
        assert expected.std() > 0.01
