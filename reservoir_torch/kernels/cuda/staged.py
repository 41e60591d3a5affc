"""The kernel for compositions: a block takes a lane through every stage of every step.

It follows the tables of `packing`. The lane's buffer and states are in global memory, which only
its own block touches, and a barrier follows each stage.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from reservoir_torch.kernels import packing as of
from reservoir_torch.kernels.cuda import readout, step
from reservoir_torch.kernels.cuda.arithmetic import activate, mix, noise
from reservoir_torch.kernels.cuda.step import column

_PANEL = constexpr(of.PANEL)
_COLUMNS = constexpr(of.COLUMNS)
_RECUR, _DELAY = map(constexpr, (of.RECUR, of.DELAY))
_KIND, _SOURCE, _WIDTH, _TARGET, _SIZE, _STATE, _MEMORY = map(
    constexpr, (of.KIND, of.SOURCE, of.WIDTH, of.TARGET, of.SIZE, of.STATE, of.MEMORY)
)
_REALS, _INTEGERS, _DIAGONALS, _LINKS, _ROTATION, _INPUTS = map(
    constexpr, (of.REALS, of.INTEGERS, of.DIAGONALS, of.LINKS, of.ROTATION, of.INPUTS)
)
_ACTIVATION, _SEED, _CONTROL, _ORDER, _STRIDE = map(
    constexpr, (of.ACTIVATION, of.SEED, of.CONTROL, of.ORDER, of.STRIDE)
)


@triton.jit
def _zeros(rows: constexpr, columns: constexpr, dtype: constexpr) -> tensor:
    """Triton 3.6 takes a plan's fields as constants only when they are arguments."""
    return tl.zeros((rows, columns), dtype)


@triton.jit
def _copy(target: tensor, source: tensor, count: tensor, plan: constexpr) -> None:
    start = tl.full((), 0, tl.int64)
    while start < count:
        places = start + tl.arange(0, plan.block)
        tl.store(target + places, tl.load(source + places, places < count, 0), places < count)
        start += plan.block


@triton.jit
def _state_at(stage: tensor, work: tensor, t: tensor) -> tensor:
    return work + tl.load(stage + _MEMORY) + (t % 2) * tl.load(stage + _SIZE)


@triton.jit
def _recur(
    stage: tensor,
    reals: tensor,
    integers: tensor,
    controls: tensor,
    work: tensor,
    key: tensor,
    t: tensor,
    plan: constexpr,
) -> None:
    size = tl.load(stage + _SIZE)
    width = tl.load(stage + _WIDTH)
    diagonals = tl.load(stage + _DIAGONALS)
    links = tl.load(stage + _LINKS)
    turns = tl.load(stage + _ROTATION)
    inputs = tl.load(stage + _INPUTS)
    height = diagonals + width + turns + 2
    panels = reals + tl.load(stage + _REALS)
    index = integers + tl.load(stage + _INTEGERS)
    gains = panels + height * tl.cdiv(size, _PANEL) * _PANEL
    channels = work + tl.load(stage + _SOURCE)
    old = _state_at(stage, work, t)
    now = step.settings_at(controls + tl.load(stage + _CONTROL))
    tile = tl.arange(0, plan.tile)[:, None]

    start = size * 0
    while start < size:
        units = start + tl.arange(0, plan.block)
        real = units < size
        rows = panels + units // _PANEL * height * _PANEL + units % _PANEL
        x = tl.load(old + units, real, 0)

        recurrent = tl.zeros_like(x)
        n = size * 0
        while n < diagonals:
            sources = units + tl.load(index + n)
            sources = tl.where(sources < size, sources, sources - size)
            recurrent += tl.load(rows + n * _PANEL, real, 0) * tl.load(old + sources, real, 0)
            n += 1
        if links >= 0:
            first = tl.load(index + links + units, real, 0)
            counts = tl.load(index + links + units + 1, real, 0) - first
            most = tl.max(counts)
            link = size * 0
            while link < most:
                weight = tl.load(gains + width + 1 + first + link, link < counts, 0)
                source = tl.load(index + first + link, link < counts, 0)
                recurrent += weight * tl.load(old + source, link < counts, 0)
                link += 1

        rows += diagonals * _PANEL
        terms = _zeros(plan.tile, plan.block, x.dtype)
        n = size * 0
        while n < width:
            channel = n + tile
            values = tl.load(channels + channel, channel < width, 0)
            scaled = now[step.INPUT_SCALE] * (values + now[step.OFFSET])
            amounts = tl.where(channel < inputs, scaled, now[step.FEEDBACK_SCALE] * values)
            weights = tl.load(
                rows[None, :] + channel * _PANEL, (channel < width) & real[None, :], 0
            )
            terms += weights * (amounts * tl.load(gains + channel, channel < width, 0))
            n += plan.tile
        bias = tl.load(rows + width * _PANEL, real, 0) * tl.load(gains + width)
        total = now[step.RADIUS] * recurrent + tl.sum(terms, 0) + bias
        if now[step.NOISE] != 0:
            total += noise(key, units, now[step.NOISE])

        rows += (width + 1) * _PANEL
        kept = tl.where(turns > 0, 0, x)
        n = size * 0
        while n < turns:
            sources = units + n - 1
            sources = tl.where(sources < 0, size - 1, sources - size * (sources >= size))
            kept += tl.load(rows + n * _PANEL, real, 0) * tl.load(old + sources, real, 0)
            n += 1
        rate = now[step.LEAK] * tl.load(rows + turns * _PANEL, real, 0)
        x = rate * activate(total, tl.load(stage + _ACTIVATION)) + (kept - rate * kept)
        tl.store(_state_at(stage, work, t + 1) + units, x, real)
        tl.store(work + tl.load(stage + _TARGET) + units, x, real)
        start += plan.block


@triton.jit
def _delay(stage: tensor, work: tensor, t: tensor, plan: constexpr) -> None:
    """Its memory is a ring, in which the oldest step is at `t` modulo the length."""
    width = tl.load(stage + _WIDTH)
    delays = tl.load(stage + _ORDER)
    stride = tl.load(stage + _STRIDE)
    memory = tl.load(stage + _MEMORY)
    source = tl.load(stage + _SOURCE)
    kept = tl.maximum((delays - 1) * stride, 1)
    start = width * 0
    while start < width * delays:
        places = start + tl.arange(0, plan.block)
        real = places < width * delays
        slots = (t + kept - places // width * stride) % kept
        rows = tl.where(places < width, source, memory + slots * width)
        values = tl.load(work + rows + places % width, real, 0)
        tl.store(work + tl.load(stage + _TARGET) + places, values, real)
        start += plan.block
    tl.debug_barrier()
    _copy(work + memory + t % kept * width, work + source, width * (delays > 1), plan)


@triton.jit
def _products(stage: tensor, integers: tensor, work: tensor, plan: constexpr) -> None:
    """Squares too, which have no terms."""
    count = tl.load(stage + _SIZE)
    order = tl.load(stage + _ORDER)
    source = work + tl.load(stage + _SOURCE)
    terms = integers + tl.load(stage + _INTEGERS)
    start = count * 0
    while start < count:
        places = start + tl.arange(0, plan.block)
        real = places < count
        values = tl.load(source + places, places < tl.where(order == 0, count, 0), 1)
        values = values * values
        factor = count * 0
        while factor < order:
            values *= tl.load(source + tl.load(terms + factor * count + places, real, 0))
            factor += 1
        tl.store(work + tl.load(stage + _TARGET) + places, values, real)
        start += plan.block


@triton.jit
def _exchange(
    stages: tensor,
    count: tensor,
    work: tensor,
    state: tensor,
    steps: tensor,
    back: constexpr,
    plan: constexpr,
) -> None:
    """Take a lane's `state` into the stages' memory or, after so many steps, `back`."""
    number = tl.full((), 0, tl.int64)
    while number < count:
        stage = stages + number * _COLUMNS
        size = tl.load(stage + _SIZE)
        width = tl.load(stage + _WIDTH)
        ring = (tl.load(stage + _ORDER) - 1) * tl.load(stage + _STRIDE) * width
        is_ring = tl.load(stage + _KIND) != _RECUR  # of no length, unless it is a delay's
        length = tl.where(is_ring, ring, size)
        start = size * 0
        while start < length:
            places = start + tl.arange(0, plan.block)
            slots = tl.where(is_ring, (places + steps * width) % length, places + steps % 2 * size)
            inside = work + tl.load(stage + _MEMORY) + slots
            outside = state + tl.load(stage + _STATE) + places
            real = places < length
            if back:
                tl.store(outside, tl.load(inside, real, 0), real)
            else:
                tl.store(inside, tl.load(outside, real, 0), real)
            start += plan.block
        number += 1


@triton.jit
def _read_out(
    loop: tl.tuple, sizes: tl.tuple, model: tensor, work: tensor, to: tensor, plan: constexpr
) -> None:
    for first in range(0, plan.outputs, plan.output_tile):
        outputs = first + tl.arange(0, plan.output_tile)
        real = outputs < plan.outputs
        rows = model * plan.outputs + outputs
        weights = loop.weight + rows[:, None] * sizes.seen
        features = work + (outputs // sizes.group * sizes.seen)[:, None]
        bias = tl.load(loop.bias + rows, real, 0)
        start = model * 0
        terms = _zeros(plan.output_tile, plan.block, bias.dtype)
        while start < sizes.seen:
            places = start + tl.arange(0, plan.block)[None, :]
            present = real[:, None] & (places < sizes.seen)
            terms += tl.load(weights + places, present, 0) * tl.load(features + places, present, 0)
            start += plan.block
        tl.store(to + outputs, bias + tl.sum(terms, 1), real)


@triton.jit
def staged_lane(run: tl.tuple, loop: tl.tuple, sizes: tl.tuple, plan: constexpr) -> None:
    lane = tl.program_id(0).to(tl.int64)
    model = column(run, lane, step.MODEL)
    length = column(run, lane, step.LENGTH)
    stages = run.table + model * sizes.stages * _COLUMNS
    reals = run.reals + model * sizes.reals
    integers = run.integers + model * sizes.integers
    work = run.work + lane * sizes.work
    state = run.state + lane * sizes.state
    seed = column(run, lane, step.SEED)
    sequence = column(run, lane, step.SEQUENCE)

    t = length * 0
    _exchange(stages, sizes.stages, work, state, t, False, plan)
    while t < length:
        row = run.inputs + (column(run, lane, step.SOURCE) + t) * plan.given
        control = column(run, lane, step.CONTROL) + t * column(run, lane, step.CONTROL_STRIDE)
        controls = run.controls + control * sizes.controls
        time = column(run, lane, step.STEP) + t
        if plan.given:  # Triton 3.6 fails on a loop that can never run
            _copy(work + sizes.features, row, plan.given, plan)
        tl.debug_barrier()
        number = lane * 0
        while number < sizes.stages:
            stage = stages + number * _COLUMNS
            if tl.load(stage + _KIND) == _RECUR:
                key = mix(mix(mix(lane * 0, seed + tl.load(stage + _SEED)), sequence), time)
                _recur(stage, reals, integers, controls, work, key, t, plan)
            elif tl.load(stage + _KIND) == _DELAY:
                _delay(stage, work, t, plan)
            else:
                _products(stage, integers, work, plan)
            tl.debug_barrier()
            number += 1

        kept = t - column(run, lane, step.SKIP)
        to = tl.where(kept < 0, -1, column(run, lane, step.TARGET) + kept)
        if plan.outputs:
            shares = loop.shares + lane * plan.outputs
            fed = work + sizes.features + plan.given
            _read_out(loop, sizes, model, work, shares, plan)
            tl.debug_barrier()
            draws = mix(step.sequence_key(run, lane), time)
            readout.close(run, loop, plan, model, readout.load_share(plan, shares), fed, draws, to)
        else:
            _copy(run.out + to * sizes.features, work, tl.where(to < 0, 0, sizes.features), plan)
        t += 1
    tl.debug_barrier()
    _exchange(stages, sizes.stages, work, state, length, True, plan)
