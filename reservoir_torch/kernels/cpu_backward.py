"""The time loop of the backward pass in numba; `gradients` describes it."""

from typing import Any

import numba
import torch
from numpy import ndarray as Array
from torch import Tensor

from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels.cpu_parts import (
    OPTIONS,
    array,
    blank,
    copy,
    gather,
    pack,
    scratch,
    share,
)
from reservoir_torch.kernels.layout import Weights
from reservoir_torch.kernels.simd import WIDTH, clip, load, store, total, zeros


@numba.njit(**OPTIONS, nogil=True, cache=True)
def _run(first_lane: int, end_lane: int, weights: Any, lengths: Array, arrays: Any) -> None:
    links, index, row_starts, unit_leaks, activation = weights
    rates, first, states, grads, carried, deltas, dots = arrays
    steps, size = states.shape[1:]
    diagonals, padded = 0 if len(row_starts) else len(index), -(-size // WIDTH) * WIDTH
    panels, delta = scratch(diagonals * padded, states), scratch(2 * padded, states)
    leaks, inverses = scratch(padded, states), scratch(padded, states)
    new, old, grad = scratch(padded, states), scratch(padded, states), scratch(padded, states)
    carry, product = scratch(padded, states), scratch(padded, states)
    pack(panels, diagonals, 0, links, 0, diagonals, size)
    for unit in range(size):
        leaks[unit], inverses[unit] = unit_leaks[unit], 1 / unit_leaks[unit]

    for lane in range(first_lane, end_lane):
        copy(carry, 0, carried, lane * size, size)
        if lengths[lane]:
            copy(old, 0, states, (lane * steps + lengths[lane] - 1) * size, size)
        for t in range(lengths[lane] - 1, -1, -1):
            row, radius, leak = (lane * steps + t) * size, rates[lane, t, 0], rates[lane, t, 1]
            new, old = old, new
            if t:
                copy(old, 0, states, row - size, size)
            else:
                copy(old, 0, first, lane * size, size)
            copy(grad, 0, grads, row, size)

            along = zeros(carry)
            for unit in range(padded - WIDTH, -1, -WIDTH):  # as in the forward pass
                own, before = load(carry, unit) + load(grad, unit), load(old, unit)
                moved = (load(new, unit) - before) * (1 / leak)
                h, rate = before + moved * load(inverses, unit), leak * load(leaks, unit)
                value = own * rate
                if activation == at.TANH:
                    h = clip(h, 1.0)
                    value = value * (1.0 - h * h)
                elif activation == at.SIGMOID:
                    h = clip(h - 0.5, 0.5)
                    value = value * (0.25 - h * h)
                along += own * moved
                store(carry, unit, own - rate * own)
                store(delta, unit, value)
                store(delta, size + unit, value)
            copy(deltas, row, delta, 0, size)
            dots[lane, t, 1] = total(along)

            if len(row_starts):
                gather(product, delta, 0, links, index, row_starts)
            along = zeros(carry)
            for unit in range(0, padded, WIDTH):
                value = load(product, unit)
                for d in range(diagonals):
                    value += load(panels, unit * diagonals + d * WIDTH) * load(
                        delta, unit + index[d]
                    )
                along += value * load(old, unit)
                store(carry, unit, load(carry, unit) + radius * value)
            dots[lane, t, 0] = total(along)
        copy(carried, lane * size, carry, 0, size)


def retreat(
    weights: Weights,
    lengths: Array,
    rates: Tensor,
    first: Tensor,
    states: Tensor,
    grads: Tensor,
    last: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    deltas = blank(states, states.shape, zeroed=bool((lengths < states.shape[1]).any()))
    dots, carried = torch.zeros_like(rates), last.clone()
    own = (*(array(part[0]) for part in (*weights[:3], weights.leaks)), weights.activation)
    arrays = tuple(map(array, (rates, first, states, grads, carried, deltas, dots)))
    share(lambda *span: _run(*span, own, lengths, arrays), lengths, weights.links.shape[1])
    return deltas, dots, carried
