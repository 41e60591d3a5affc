"""The time loop of the backward pass in Triton; `gradients` describes it."""

from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import constexpr, tensor

from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels.cuda import step
from reservoir_torch.kernels.cuda.loops import by_unit
from reservoir_torch.kernels.layout import Weights, to_device

LARGEST_BLOCK = 1024

_TANH, _SIGMOID = constexpr(at.TANH), constexpr(at.SIGMOID)


class Run(NamedTuple):
    links: Tensor
    indices: Tensor
    row_starts: Tensor
    leaks: Tensor
    lengths: Tensor
    rates: Tensor
    first: Tensor
    states: Tensor
    grads: Tensor
    carry: Tensor
    deltas: Tensor
    dots: Tensor
    links_each: int
    indices_each: int


class Plan(NamedTuple):
    block: int
    diagonal: bool
    activation: int


@triton.jit(do_not_specialize=["size", "steps"])
def backward_lane(run: tl.tuple, size: tensor, steps: tensor, plan: constexpr) -> None:
    """A program takes a lane of any size, a block at a time. Barriers order its own writes."""
    lane = tl.program_id(0).to(tl.int64)
    carry, t = run.carry + lane * size, tl.load(run.lengths + lane) - 1
    while t >= 0:
        row = lane * steps + t
        radius, leak = tl.load(run.rates + 2 * row), tl.load(run.rates + 2 * row + 1)
        new, deltas = run.states + row * size, run.deltas + row * size
        old = new - size
        if t == 0:
            old = run.first + lane * size

        along, start = leak * 0, size * 0
        while start < size:
            units = start + tl.arange(0, plan.block)
            real = units < size
            own = tl.load(carry + units, real, 0) + tl.load(run.grads + row * size + units, real, 0)
            before, leaks = tl.load(old + units, real, 0), tl.load(run.leaks + units, real, 1)
            moved = (tl.load(new + units, real, 0) - before) / leak
            h, delta = before + moved / leaks, own * leak * leaks
            along += tl.sum(own * moved)
            tl.store(carry + units, own - delta, real)
            if plan.activation == _TANH:
                delta *= tl.maximum(1 - h * h, 0)
            elif plan.activation == _SIGMOID:
                delta *= tl.maximum(h - h * h, 0)
            tl.store(deltas + units, delta, real)
            start += plan.block
        tl.store(run.dots + 2 * row + 1, along)
        tl.debug_barrier()

        along, start = leak * 0, size * 0
        while start < size:
            units = start + tl.arange(0, plan.block)
            before, kept = (
                tl.load(old + units, units < size, 0),
                tl.load(carry + units, units < size, 0),
            )
            spans = step.link_spans(run, plan, size, lane * 0, units)
            product, link = tl.zeros_like(before), tl.full((), 0, tl.int32)
            while link < spans[2]:
                weights, sources = step.link_tile(run, plan, size, lane * 0, spans, link, 4)
                product += by_unit(weights * tl.load(deltas + sources), before)
                link += 4
            along += tl.sum(product * before)
            tl.store(carry + units, kept + radius * product, units < size)
            start += plan.block
        tl.store(run.dots + 2 * row, along)
        tl.debug_barrier()
        t -= 1


def retreat(
    weights: Weights,
    lengths: np.ndarray,
    rates: Tensor,
    first: Tensor,
    states: Tensor,
    grads: Tensor,
    last: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    count, steps, size = states.shape
    deltas, dots, carry = torch.zeros_like(states), torch.zeros_like(rates), last.clone()
    arrays = [part.contiguous() for part in (*weights[:3], weights.leaks)]
    arrays += [to_device(lengths, states.device), rates, first, states, grads, carry, deltas, dots]
    run = Run._make([*arrays, weights.links.shape[1], weights.indices.shape[1]])
    # A thread for each unit at least: threads that shared one would race on its carry.
    block = min(max(triton.next_power_of_2(size), 32), LARGEST_BLOCK)
    plan = Plan(block, not weights.row_starts.shape[1], weights.activation)
    if count and steps:
        with torch.cuda.device(states.device) if states.is_cuda else nullcontext():
            backward_lane[count,](
                run, size, steps, plan, num_warps=min(block // 32, 8), maxnreg=255
            )
    return deltas, dots, carry
