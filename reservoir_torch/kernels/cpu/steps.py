"""One step of each kind of stage. `stage` is its row of the table that `packing` describes."""

from typing import Any

from numba import uint32, uint64
from numpy import ndarray as Array

from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels import packing as of
from reservoir_torch.kernels.cpu.arithmetic import activate, draw_noise, mix
from reservoir_torch.kernels.cpu.parts import copy, gather, inlined
from reservoir_torch.kernels.cpu.simd import WIDTH, load, store, zeros


@inlined
def state_at(stage: Array, t: int) -> int:
    """Where a reservoir's state is before step `t`. It is held twice, so that diagonals wrap."""
    padded = (stage[of.SIZE] + WIDTH - 1) & -WIDTH
    return stage[of.MEMORY] + (t & 1) * (2 * padded + WIDTH)


@inlined
def step_key(lane: Array, seed: int, t: int) -> Any:
    return mix(mix(mix(uint64(0), lane[at.SEED] + seed), lane[at.SEQUENCE]), lane[at.STEP] + t)


@inlined
def recur(
    stage: Array,
    reals: Array,
    integers: Array,
    controls: Array,
    work: Array,
    places: Array,
    lane: Array,
    t: int,
    elapsed: int,
) -> None:
    size, width, activation = stage[of.SIZE], stage[of.WIDTH], stage[of.ACTIVATION]
    diagonals, turns, links = stage[of.DIAGONALS], stage[of.ROTATION], stage[of.LINKS]
    padded, height = (size + WIDTH - 1) & -WIDTH, diagonals + width + turns + 2
    now, new = state_at(stage, t), state_at(stage, t + 1)
    panels, index = reals[stage[of.REALS] :], integers[stage[of.INTEGERS] :]
    gains, channels = panels[height * padded :], work[stage[of.SOURCE] :]
    spare = work[len(work) - 3 * len(places) :]
    amounts, product, noise = spare, spare[len(places) :], spare[2 * len(places) :]
    own = controls[stage[of.CONTROL] :]
    radius, leak, level = own[at.RADIUS], own[at.LEAK], own[at.NOISE] * at.NOISE_SCALE
    scale, offset, inputs = own[at.INPUT_SCALE], own[at.OFFSET], stage[of.INPUTS]

    # Only channels that are not zero are multiplied: music is mostly one-hot.
    active = uint64(0)
    for c in range(uint64(width + 1)):
        amount = gains[c]
        if c < uint64(inputs):
            amount *= scale
            amount *= channels[c] + offset
        elif c < uint64(width):
            amount *= own[at.FEEDBACK_SCALE] * channels[c]
        amounts[active], places[active] = amount, (diagonals + c) * WIDTH
        active += uint64(amount != 0)
    if links >= 0:
        gather(product, work[now:], gains[width + 1 :], index, index[links : links + size + 1])
    if level:
        draw_noise(noise, size, step_key(lane, stage[of.SEED], elapsed + t))

    # Backwards, so that the second copy overwrites the last block's overhang.
    for unit in range(padded - WIDTH, -1, -WIDTH):
        panel = unit * height
        value = load(product, unit) if links >= 0 else zeros(work)
        for d in range(uint64(diagonals)):
            value += load(panels, panel + d * WIDTH) * load(work, now + unit + index[d])
        driven = zeros(work)
        for c in range(active):
            driven += amounts[c] * load(panels, panel + places[c])
        if level:
            driven += level * load(noise, unit)
        panel += (diagonals + width + 1) * WIDTH
        old = load(work, now + unit)
        if turns:
            old = load(panels, panel) * load(work, now + unit + size - 1)
            for d in range(1, turns):
                old += load(panels, panel + d * WIDTH) * load(work, now + unit + d - 1)
        rate = leak * load(panels, panel + turns * WIDTH)
        value = rate * activate(radius * value + driven, activation) + (old - rate * old)
        store(work, new + unit, value)
        store(work, new + size + unit, value)


@inlined
def delay(stage: Array, work: Array, t: int) -> None:
    """Its memory is a ring, in which the oldest step is at `t` modulo the length."""
    width, stride, target = stage[of.WIDTH], stage[of.STRIDE], stage[of.TARGET]
    copy(work, target, work, stage[of.SOURCE], width)
    kept = (stage[of.ORDER] - 1) * stride
    if kept:
        oldest = t % kept
        for n in range(1, stage[of.ORDER]):
            slot = oldest - n * stride
            slot += kept * (slot < 0)
            copy(work, target + n * width, work, stage[of.MEMORY] + slot * width, width)
        copy(work, stage[of.MEMORY] + oldest * width, work, stage[of.SOURCE], width)


@inlined
def products(stage: Array, integers: Array, work: Array) -> None:
    count = uint64(stage[of.SIZE])
    values, target = work[stage[of.SOURCE] :], work[stage[of.TARGET] :]
    first = integers[stage[of.INTEGERS] :]
    if stage[of.ORDER] == 1:
        for n in range(count):
            target[n] = values[uint32(first[n])]
        return
    second = first[stage[of.SIZE] :]
    for n in range(count):
        target[n] = values[uint32(first[n])] * values[uint32(second[n])]
    for factor in range(2, stage[of.ORDER]):
        terms = first[factor * stage[of.SIZE] :]
        for n in range(count):
            target[n] *= values[uint32(terms[n])]


@inlined
def square(stage: Array, work: Array) -> None:
    size, source, target = stage[of.SIZE], stage[of.SOURCE], stage[of.TARGET]
    if size < WIDTH:
        for n in range(size):
            work[target + n] = work[source + n] * work[source + n]
        return
    for n in range(0, size, WIDTH):
        value = load(work, source + min(n, size - WIDTH))
        store(work, target + min(n, size - WIDTH), value * value)


@inlined
def restore(stage: Array, work: Array, state: Array) -> None:
    """Take the stage's part of a lane's `state` into its memory."""
    if stage[of.KIND] == of.RECUR:
        for twice in range(2):
            to = stage[of.MEMORY] + twice * stage[of.SIZE]
            copy(work, to, state, stage[of.STATE], stage[of.SIZE])
    elif stage[of.KIND] == of.DELAY:
        count = (stage[of.ORDER] - 1) * stage[of.STRIDE] * stage[of.WIDTH]
        for n in range(count):
            work[stage[of.MEMORY] + n] = state[stage[of.STATE] + n]


@inlined
def keep(stage: Array, work: Array, state: Array, steps: int) -> None:
    """The other way, after so many steps."""
    if stage[of.KIND] == of.RECUR:
        copy(state, stage[of.STATE], work, state_at(stage, steps), stage[of.SIZE])
    elif stage[of.KIND] == of.DELAY:
        count = (stage[of.ORDER] - 1) * stage[of.STRIDE] * stage[of.WIDTH]
        for n in range(count):
            slot = (n + steps * stage[of.WIDTH]) % count
            state[stage[of.STATE] + n] = work[stage[of.MEMORY] + slot]
