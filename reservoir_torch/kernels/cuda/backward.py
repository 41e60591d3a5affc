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
from reservoir_torch.kernels.cuda.plan import FUSED
from reservoir_torch.kernels.layout import Weights, to_device

LARGEST_BLOCK = 1024

_TANH, _SIGMOID, _RELU = map(constexpr, (at.TANH, at.SIGMOID, at.RELU))


class BackwardArrays(NamedTuple):
    links: Tensor
    indices: Tensor
    row_starts: Tensor
    leaks: Tensor
    rotation: Tensor
    lengths: Tensor
    rates: Tensor
    first: Tensor
    states: Tensor
    rotated: Tensor
    grads: Tensor
    carry: Tensor
    kept: Tensor  # what passes from step to step beside the links, before any rotation
    deltas: Tensor
    dots: Tensor
    links_each: int
    indices_each: int


class BackwardPlan(NamedTuple):
    block: int
    diagonal: bool
    activation: int
    turns: int
    rounding: float


@triton.jit(do_not_specialize=["size", "steps"])
def backward_lane(run: tl.tuple, size: tensor, steps: tensor, plan: constexpr) -> None:
    """A program takes a lane of any size, a block at a time. Barriers order its own writes."""
    lane = tl.program_id(0).to(tl.int64)
    carry = run.carry + lane * size
    t = tl.load(run.lengths + lane) - 1
    kept = run.kept + lane * size
    while t >= 0:
        row = lane * steps + t
        radius = tl.load(run.rates + 2 * row)
        leak = tl.load(run.rates + 2 * row + 1)
        new = run.states + row * size
        deltas = run.deltas + row * size
        old = new - size
        if t == 0:
            old = run.first + lane * size

        along = leak * 0
        start = size * 0
        while start < size:
            units = start + tl.arange(0, plan.block)
            real = units < size
            state_grad = tl.load(carry + units, real, 0) + tl.load(
                run.grads + row * size + units, real, 0
            )
            before = tl.load(old + units, real, 0)
            leaks = tl.load(run.leaks + units, real, 1)
            if plan.turns:
                before = tl.load(run.rotated + row * size + units, real, 0)
            moved = (tl.load(new + units, real, 0) - before) / leak
            h = before + moved / leaks
            delta = state_grad * leak * leaks
            along += tl.sum(state_grad * moved)
            tl.store(kept + units, state_grad - delta, real)
            if plan.activation == _TANH:
                delta *= tl.maximum(1 - h * h, 0)
            elif plan.activation == _SIGMOID:
                delta *= tl.maximum(h - h * h, 0)
            elif plan.activation == _RELU:
                delta = tl.where(h * leak * leaks > plan.rounding * tl.abs(before), delta, 0)
            tl.store(deltas + units, delta, real)
            start += plan.block
        tl.store(run.dots + 2 * row + 1, along)
        tl.debug_barrier()

        along = leak * 0
        start = size * 0
        while start < size:
            units = start + tl.arange(0, plan.block)
            real = units < size
            before = tl.load(old + units, real, 0)
            if plan.turns:
                leaked = tl.zeros_like(before)
                turn = lane * 0
                while turn < plan.turns:
                    share = tl.load(run.rotation + turn * size + units, real, 0)
                    leaked += share * tl.load(kept + (units + size + 1 - turn) % size, real, 0)
                    turn += 1
            else:
                leaked = tl.load(kept + units, real, 0)
            spans = step.link_spans(run, plan, size, lane * 0, units)
            product = tl.zeros_like(before)
            link = tl.full((), 0, tl.int32)
            while link < spans[2]:
                weights, sources = step.link_tile(run, plan, size, lane * 0, spans, link, 4)
                product += by_unit(weights * tl.load(deltas + sources), before)
                link += 4
            along += tl.sum(product * before)
            tl.store(carry + units, leaked + radius * product, real)
            start += plan.block
        tl.store(run.dots + 2 * row, along)
        tl.debug_barrier()
        t -= 1


def backward_loop(
    weights: Weights,
    lengths: np.ndarray,
    rates: Tensor,
    first: Tensor,
    states: Tensor,
    rotated: Tensor,
    grads: Tensor,
    last: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    count, steps, size = states.shape
    deltas = torch.zeros_like(states)
    dots = torch.zeros_like(rates)
    carry = last.clone()
    run = BackwardArrays(
        links=weights.links.contiguous(),
        indices=weights.indices.contiguous(),
        row_starts=weights.row_starts.contiguous(),
        leaks=weights.leaks.contiguous(),
        rotation=weights.rotation.contiguous(),
        lengths=to_device(lengths, states.device),
        rates=rates,
        first=first,
        states=states,
        rotated=rotated,
        grads=grads,
        carry=carry,
        kept=torch.empty_like(carry),
        deltas=deltas,
        dots=dots,
        links_each=weights.links.shape[1],
        indices_each=weights.indices.shape[1],
    )
    # A thread for each unit at least: threads that shared one would race on its carry.
    block = min(max(triton.next_power_of_2(size), 32), LARGEST_BLOCK)
    plan = BackwardPlan(
        block=block,
        diagonal=not weights.row_starts.shape[1],
        activation=weights.activation,
        turns=weights.rotation.shape[1],
        rounding=at.rounding(states.dtype),
    )
    if count and steps:
        with torch.cuda.device(states.device) if states.is_cuda else nullcontext():
            backward_lane[count,](
                run, size, steps, plan, num_warps=min(block // 32, 8), maxnreg=255, **FUSED
            )
    return deltas, dots, carry
