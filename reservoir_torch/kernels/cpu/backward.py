"""The time loop of the backward pass in numba; `gradients` describes it."""

from typing import Any

import torch
from numpy import ndarray as Array
from torch import Tensor

from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels.cpu import slices
from reservoir_torch.kernels.cpu.parts import (
    array,
    copy,
    kernel,
    pack,
    scratch,
    share,
)
from reservoir_torch.kernels.cpu.simd import (
    WIDTH,
    clip,
    gather,
    load,
    prefetch,
    store,
    total,
    where_positive,
    zeros,
)
from reservoir_torch.kernels.layout import Weights
from reservoir_torch.kernels.memory import blank


@kernel()
def _run(first_lane: int, end_lane: int, weights: Any, lengths: Array, arrays: Any) -> None:
    links, index, directory, unit_leaks, rotation, activation, rounding = weights
    rates, first, states, rotated, grads, carried, deltas, dots = arrays
    steps, size = states.shape[1:]
    diagonals = 0 if len(directory) else len(index)
    padded = -(-size // WIDTH) * WIDTH
    panels = scratch(diagonals * padded, states)
    delta = scratch(2 * padded, states)
    leaks = scratch(padded, states)
    inverses = scratch(padded, states)
    new = scratch(padded, states)
    old = scratch(padded, states)
    grad = scratch(padded, states)
    carry = scratch(padded, states)
    product = scratch(padded, states)
    turns = len(rotation)
    turn_panels = scratch(turns * padded, states)
    kept = scratch(2 * padded + WIDTH, states)
    turned = scratch(padded, states)
    pack(panels, diagonals, 0, links, 0, diagonals, size)
    pack(turn_panels, turns, 0, rotation, 0, turns, size)
    for unit in range(size):
        leaks[unit] = unit_leaks[unit]
        inverses[unit] = 1 / unit_leaks[unit]

    for lane in range(first_lane, end_lane):
        copy(carry, 0, carried, lane * size, size)
        if lengths[lane]:
            copy(old, 0, states, (lane * steps + lengths[lane] - 1) * size, size)
        for t in range(lengths[lane] - 1, -1, -1):
            row = (lane * steps + t) * size
            radius = rates[lane, t, 0]
            leak = rates[lane, t, 1]
            new, old = old, new
            if t:
                copy(old, 0, states, row - size, size)
            else:
                copy(old, 0, first, lane * size, size)
            copy(grad, 0, grads, row, size)
            if turns:
                copy(turned, 0, rotated, row, size)

            along = zeros(carry)
            for unit in range(padded - WIDTH, -1, -WIDTH):  # as in the forward pass
                # The processor does not foresee rows that are read forwards but go backwards.
                prefetch(states, row - 3 * size + unit)
                prefetch(grads, row - 2 * size + unit)
                prefetch(deltas, row - size + unit)
                state_grad = load(carry, unit) + load(grad, unit)
                before = load(turned, unit) if turns else load(old, unit)
                moved = (load(new, unit) - before) * (1 / leak)
                h = before + moved * load(inverses, unit)
                rate = leak * load(leaks, unit)
                value = state_grad * rate
                if activation == at.TANH:
                    h = clip(h, 1.0)
                    value = value * (1.0 - h * h)
                elif activation == at.SIGMOID:
                    h = clip(h - 0.5, 0.5)
                    value = value * (0.25 - h * h)
                elif activation == at.RELU:
                    magnitude = 2.0 * where_positive(before, before) - before
                    value = where_positive(h * rate - rounding * magnitude, value)
                along += state_grad * moved
                store(carry, unit, state_grad - rate * state_grad)
                if turns:
                    store(kept, unit, load(carry, unit))
                    store(kept, size + unit, load(carry, unit))
                store(delta, unit, value)
                store(delta, size + unit, value)
            copy(deltas, row, delta, 0, size)
            dots[lane, t, 1] = total(along)

            if len(directory):
                slices.multiply(product, delta, links, index, directory, padded)
            along = zeros(carry)
            for unit in range(0, padded, WIDTH):
                value = gather(product, directory, unit) if len(directory) else zeros(carry)
                for d in range(diagonals):
                    value += load(panels, unit * diagonals + d * WIDTH) * load(
                        delta, unit + index[d]
                    )
                along += value * load(old, unit)
                leaked = zeros(carry) if turns else load(carry, unit)
                for d in range(turns):
                    offset = size + 1 - d if d > 1 else (1 - d) % size
                    leaked += load(turn_panels, unit * turns + d * WIDTH) * load(
                        kept, unit + offset
                    )
                store(carry, unit, leaked + radius * value)
            dots[lane, t, 0] = total(along)
        copy(carried, lane * size, carry, 0, size)


def backward_loop(
    weights: Weights,
    lengths: Array,
    rates: Tensor,
    first: Tensor,
    states: Tensor,
    rotated: Tensor,
    grads: Tensor,
    last: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    deltas = blank(states, states.shape, zeroed=bool((lengths < states.shape[1]).any()))
    dots = torch.zeros_like(rates)
    carried = last.clone()
    weights = slices.sliced(weights)
    tensors = weights.links, weights.indices, weights.row_starts, weights.leaks, weights.rotation
    model = (*(array(part[0]) for part in tensors), weights.activation, at.rounding(states.dtype))
    arrays = tuple(map(array, (rates, first, states, rotated, grads, carried, deltas, dots)))
    share(lambda *span: _run(*span, model, lengths, arrays), lengths, weights.links.shape[1])
    return deltas, dots, carried
