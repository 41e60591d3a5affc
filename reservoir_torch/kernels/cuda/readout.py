"""Closing the loop: the readout, the sampler, and what they feed back.

Unless it holds the weights, each block of units leaves its share of the outputs in a row of
`loop.shares`. They are added up after a barrier, or in the next launch.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from reservoir_torch.kernels.cuda.arithmetic import activate, mix
from reservoir_torch.kernels.cuda.step import channel_values
from reservoir_torch.kernels.layout import Rule

_POWER = constexpr(int(Rule.POWER))
_SOFTMAX = constexpr(int(Rule.SOFTMAX))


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
def held_weights(
    loop: tl.tuple, plan: constexpr, size: tensor, model: tensor, units: tensor
) -> tensor:
    """(block, output_block). This way round, threads add up their own units before they meet."""
    places = (model * size + units[:, None]) * plan.output_block + tl.arange(0, plan.output_block)
    return tl.load(loop.by_unit + places, (units < size)[:, None], 0)


@triton.jit
def share_of_inputs(
    loop: tl.tuple, plan: constexpr, size: tensor, model: tensor, place: tl.tuple
) -> tensor:
    """The intercept is part of this share."""
    outputs = tl.arange(0, plan.output_block)
    rows = model * plan.outputs + outputs
    share = tl.load(loop.bias + rows, outputs < plan.outputs, 0)
    if plan.premultiplied:
        share += tl.load(place[1] + size + outputs, outputs < plan.outputs, 0)
    weights = loop.weight + rows[:, None] * (size + plan.direct) + size
    for start in range(0, plan.direct, plan.channel_tile):
        channels = start + tl.arange(0, plan.channel_tile)[None, :]
        present = (outputs < plan.outputs)[:, None] & (channels < plan.direct)
        values = channel_values(plan, place[1], place[2], channels)
        share += tl.sum(tl.load(weights + channels, present, 0) * values, 1)
    return share


@triton.jit
def store_share(plan: constexpr, to: tensor, share: tensor) -> None:
    outputs = tl.arange(0, plan.output_block)
    tl.store(to + outputs, share, outputs < plan.outputs)


@triton.jit
def load_share(plan: constexpr, share: tensor) -> tensor:
    outputs = tl.arange(0, plan.output_block)
    return tl.load(share + outputs, outputs < plan.outputs, 0)


@triton.jit
def summed(plan: constexpr, shares: tensor, count: tensor) -> tensor:
    y = load_share(plan, shares)
    share = tl.full((), 1, tl.int64)
    while share < count:
        y += load_share(plan, shares + share * plan.outputs)
        share += 1
    return y


@triton.jit
def _draw(y: tensor, in_head: tensor, rule: tensor, sharpness: tensor, bits: tensor) -> tensor:
    """For each head, an output that is `in_head` (heads, outputs); past them all for NaN scores.

    The other arguments and the result are (heads, 1), but for `y` (1, outputs).
    """
    outputs = tl.arange(0, y.shape[1])[None, :]
    nowhere = y.shape[1]
    top = tl.max(tl.where(in_head, y, float("-inf")), 1, keep_dims=True)
    is_power = rule == _POWER
    is_drawn = (rule == _SOFTMAX) | (is_power & (top > 0))
    possible = in_head & is_drawn & (y > tl.where(is_power, 0.0, float("-inf")))
    logs = tl.where(is_power, tl.log(tl.where(possible & is_power, y / top, 1)), y - top)
    chances = tl.where(possible, tl.exp(tl.where(possible, logs, 0) * sharpness), 0)
    threshold = (bits >> 40).to(y.dtype) * (1 / 16777216) * tl.sum(chances, 1, keep_dims=True)
    passed = (tl.cumsum(chances, 1) > threshold) & (chances > 0)
    # The first that passed comes before the first best, which is the fallback.
    ranks = tl.where(
        passed, outputs, tl.where(in_head & (y == top), nowhere + outputs, 2 * nowhere)
    )
    first = tl.min(ranks, 1, keep_dims=True)
    return tl.where(first < nowhere, first, first - nowhere)


@triton.jit
def _draw_all(loop: tl.tuple, plan: constexpr, y: tensor, key: tensor, drawn: tensor) -> None:
    """All heads draw at once, and leave their tokens in `drawn`."""
    heads = tl.arange(0, plan.head_block)[:, None]
    outputs = tl.arange(0, plan.output_block)[None, :]
    real = heads < plan.heads
    table = loop.heads + 3 * heads
    size = tl.load(table, real, 0).to(tl.int32)
    rule = tl.load(table + 1, real, 0).to(tl.int32)
    start = tl.zeros_like(heads)
    for earlier in tl.static_range(constexpr(plan.heads - 1)):
        start += tl.where(heads > earlier, tl.load(loop.heads + 3 * earlier).to(tl.int32), 0)
    in_head = (outputs >= start) & (outputs < start + size)
    sharpness = tl.load(loop.sharpness + heads, real, 0)
    bits = mix(key, -1 - heads)
    tokens = _draw(y[None, :], in_head, rule, sharpness, bits) - start
    tl.store(drawn + heads, tl.minimum(tokens, size - 1), real)


@triton.jit
def _play(run: tl.tuple, loop: tl.tuple, plan: constexpr, drawn: tensor, to: tensor) -> tensor:
    """Write the tokens up to the first rest, and return their summed embeddings."""
    channels = tl.arange(0, plan.fed_block)
    width = plan.channels - plan.given
    total = tl.zeros_like(channels).to(loop.embeddings.dtype.element_ty)
    start = tl.full((), 0, tl.int64)
    playing = tl.full((), 1, tl.int1)
    for head in tl.static_range(constexpr(plan.heads)):
        token = tl.load(drawn + head)
        embedding = loop.embeddings + (start + token) * width + channels
        total += tl.load(embedding, channels < tl.where(playing, width, 0), 0)
        tl.store(run.out + to * plan.heads + head, tl.where(playing, token, -1), to >= 0)
        playing &= token != tl.load(loop.heads + 3 * head + 2)
        start += tl.load(loop.heads + 3 * head)
    return total


@triton.jit
def _feed(
    fed: tensor, values: tensor, factors: tensor, width: tensor, channels: tensor, real: tensor
) -> None:
    factor = tl.load(factors + channels, real, 0)
    shift = tl.load(factors + width + channels, real, 0)
    tl.store(fed + channels, values * factor + shift, real)


@triton.jit
def close(
    run: tl.tuple,
    loop: tl.tuple,
    plan: constexpr,
    model: tensor,
    y: tensor,
    fed: tensor,
    key: tensor,
    to: tensor,
) -> None:
    """Finish the outputs `y`, write the result to row `to` unless that is negative, and feed it.

    The program must be the lane's only one.
    """
    outputs = tl.arange(0, plan.output_block)
    width = plan.channels - plan.given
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
        drawn = loop.drawn + tl.program_id(0).to(tl.int64) * plan.heads
        _draw_all(loop, plan, y, key, drawn)
        tl.debug_barrier()
        _feed(fed, _play(run, loop, plan, drawn, to), factors, width, channels, channels < width)
