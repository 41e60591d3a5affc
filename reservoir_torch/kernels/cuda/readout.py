"""Closing the loop: the readout, the sampler, and what they feed back.

Each block of units leaves its share of the outputs in a row of `loop.shares`, and the inputs leave
theirs in the last row. After a barrier, or in the next launch, `close` adds them up.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from reservoir_torch.kernels.cuda.arithmetic import activate, mix
from reservoir_torch.kernels.cuda.step import channel_values
from reservoir_torch.kernels.layout import Rule

_POWER, _SOFTMAX = constexpr(int(Rule.POWER)), constexpr(int(Rule.SOFTMAX))


@triton.jit
def share_of_units(
    loop: tl.tuple,
    plan: constexpr,
    size: tensor,
    model: tensor,
    units: tensor,
    x: tensor,
    to: tensor,
) -> None:
    for start in range(0, plan.outputs, plan.output_tile):
        outputs = start + tl.arange(0, plan.output_tile)
        rows = loop.weight + (model * plan.outputs + outputs[:, None]) * (size + plan.direct)
        present = (outputs < plan.outputs)[:, None] & (units < size)[None, :]
        share = tl.sum(tl.load(rows + units[None, :], present, 0) * x[None, :], 1)
        tl.store(to + outputs, share, outputs < plan.outputs)


@triton.jit
def share_of_inputs(
    loop: tl.tuple, plan: constexpr, size: tensor, model: tensor, place: tl.tuple, to: tensor
) -> None:
    """The intercept is part of this share."""
    outputs = tl.arange(0, plan.output_block)
    rows = model * plan.outputs + outputs
    share = tl.load(loop.bias + rows, outputs < plan.outputs, 0)
    weights = loop.weight + rows[:, None] * (size + plan.direct) + size
    for start in range(0, plan.direct, plan.channel_tile):
        channels = start + tl.arange(0, plan.channel_tile)[None, :]
        present = (outputs < plan.outputs)[:, None] & (channels < plan.direct)
        values = channel_values(plan, place[1], place[2], channels)
        share += tl.sum(tl.load(weights + channels, present, 0) * values, 1)
    tl.store(to + outputs, share, outputs < plan.outputs)


@triton.jit
def _draw(
    y: tensor, outputs: tensor, own: tensor, rule: tensor, sharpness: tensor, bits: tensor
) -> tensor:
    """One of the outputs `own`, or past them all if the scores are NaN."""
    top, nowhere = tl.max(tl.where(own, y, float("-inf"))), y.shape[0]
    token = tl.min(tl.where(own & (y == top), outputs, nowhere))
    if (rule == _SOFTMAX) | ((rule == _POWER) & (top > 0)):
        possible = own & (y > tl.where(rule == _POWER, 0.0, float("-inf")))
        logs = y - top
        if rule == _POWER:
            logs = tl.log(tl.where(possible, y / top, 1))
        chances = tl.where(possible, tl.exp(tl.where(own, logs, 0) * sharpness), 0)
        threshold = (bits >> 40).to(y.dtype) * (1 / 16777216) * tl.sum(chances)
        passed = (tl.cumsum(chances, 0) > threshold) & (chances > 0)
        drawn = tl.min(tl.where(passed, outputs, nowhere))
        token = tl.where(drawn < nowhere, drawn, token)
    return token


@triton.jit
def _feed(
    fed: tensor, values: tensor, factors: tensor, width: tensor, channels: tensor, real: tensor
) -> None:
    factor, shift = (
        tl.load(factors + channels, real, 0),
        tl.load(factors + width + channels, real, 0),
    )
    tl.store(fed + channels, values * factor + shift, real)


@triton.jit
def close(
    run: tl.tuple,
    loop: tl.tuple,
    plan: constexpr,
    model: tensor,
    shares: tensor,
    count: tensor,
    fed: tensor,
    key: tensor,
    to: tensor,
) -> None:
    """Add up `count` shares, write the result to row `to` unless that is negative, and feed it."""
    outputs, width = tl.arange(0, plan.output_block), plan.channels - plan.given
    y = tl.load(shares + outputs, outputs < plan.outputs, 0)
    share = tl.full((), 1, tl.int64)
    while share < count:
        y += tl.load(shares + share * plan.outputs + outputs, outputs < plan.outputs, 0)
        share += 1
    wanted = outputs < tl.where(to < 0, 0, plan.outputs)
    if plan.shocked:
        y += tl.load(run.out + to * plan.outputs + outputs, wanted, 0)
        tl.debug_barrier()  # threads that hold the same output must all have read it
    y = activate(y, plan.output_activation)

    factors = loop.rescale + 2 * model * width
    if plan.heads == 0:
        tl.store(run.out + to * plan.outputs + outputs, y, wanted)
        for copy in range(0, plan.channels - plan.given, plan.outputs):
            _feed(fed, y, factors, width, copy + outputs, outputs < plan.outputs)
    else:
        channels = tl.arange(0, plan.fed_block)
        total = tl.zeros_like(channels).to(y.dtype)
        start, playing = tl.full((), 0, tl.int64), tl.full((), 1, tl.int1)
        for head in range(plan.heads):
            size, rule = tl.load(loop.heads + 3 * head), tl.load(loop.heads + 3 * head + 1)
            own, bits = (
                (outputs >= start) & (outputs < start + size),
                mix(key, start * 0 - 1 - head),
            )
            drawn = _draw(y, outputs, own, rule, tl.load(loop.sharpness + head), bits)
            token = tl.minimum(drawn - start, size - 1)
            embedding = loop.embeddings + (start + token) * width + channels
            total += tl.load(embedding, channels < tl.where(playing, width, 0), 0)
            tl.store(run.out + to * plan.heads + head, tl.where(playing, token, -1), to >= 0)
            playing &= token != tl.load(loop.heads + 3 * head + 2)
            start += size
        _feed(fed, total, factors, width, channels, channels < width)
