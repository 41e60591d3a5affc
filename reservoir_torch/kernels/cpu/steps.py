"""One step of each kind of stage. `stage` is its row of the table that `packing` describes."""

from typing import Any

from numba import uint64

from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels import packing as of
from reservoir_torch.kernels.cpu import slices
from reservoir_torch.kernels.cpu.arithmetic import activate, draw_noise, mix
from reservoir_torch.kernels.cpu.parts import copy, inlined
from reservoir_torch.kernels.cpu.simd import (
    WIDTH,
    Pointer,
    after,
    gather,
    load,
    prefetch,
    store,
    zeros,
)


@inlined
def state_at(stage: Pointer, t: int) -> int:
    """Where a reservoir's state is before step `t`. It is held twice, so that diagonals wrap."""
    padded = (stage[of.SIZE] + WIDTH - 1) & -WIDTH
    return stage[of.MEMORY] + (t & 1) * (2 * padded + WIDTH)


@inlined
def step_key(lane: Pointer, seed: int, t: int) -> Any:
    return mix(mix(mix(uint64(0), lane[at.SEED] + seed), lane[at.SEQUENCE]), lane[at.STEP] + t)


@inlined
def _note(amounts: Pointer, places: Pointer, active: int, amount: float, row: int) -> int:
    """Only channels that are not zero are multiplied: music is mostly one-hot."""
    amounts[active] = amount
    places[active] = row * WIDTH
    return active + (amount != 0)


@inlined
def _sums(terms: Any, unit: int) -> Any:
    """What the activation takes, for the panel from `unit` on."""
    panels, height, diagonals, index, now, radius, sliced, drive, noise, level = terms
    gathered, product, ranks = sliced
    amounts, places, active = drive
    panel = after(panels, unit * height)
    driven = zeros(now)
    for c in range(active):
        driven += amounts[c] * load(panel, places[c])
    if level:
        driven += level * load(noise, unit)
    value = gather(product, ranks, unit) if gathered else zeros(now)
    for d in range(diagonals):
        value += load(panel, d * WIDTH) * load(now, unit + index[d])
    return radius * value + driven


@inlined
def reservoir(stage: Pointer, reals: Pointer, integers: Pointer, work: Pointer) -> Any:
    """What `recur` needs of the tables. For a lone reservoir it is looked up once for all steps."""
    size = stage[of.SIZE]
    width = stage[of.WIDTH]
    diagonals = stage[of.DIAGONALS]
    turns = stage[of.ROTATION]
    padded = (size + WIDTH - 1) & -WIDTH
    height = diagonals + width + turns + 2
    panels = after(reals, stage[of.REALS])
    index = after(integers, stage[of.INTEGERS])
    sizes = size, padded, width, stage[of.INPUTS], height, diagonals, stage[of.LINKS], turns
    states = after(work, state_at(stage, 0)), after(work, state_at(stage, 1))
    kinds = stage[of.ACTIVATION], stage[of.CONTROL], stage[of.SEED]
    return sizes, panels, after(panels, height * padded), index, states, kinds


@inlined
def recur(
    parts: Any,
    controls: Pointer,
    channels: Pointer,
    spare: Any,
    lane: Pointer,
    t: int,
    elapsed: int,
    destination: Pointer,
) -> Pointer:
    """Returns the new state, which the caller will copy to `destination`.

    `parts` is what `reservoir` gives.
    """
    sizes, panels, gains, index, (even, odd), (activation, control, seed) = parts
    size, padded, width, inputs, height, diagonals, links, turns = sizes
    now, new = (odd, even) if t & 1 else (even, odd)
    amounts, places, product, noise = spare
    settings = after(controls, control)
    radius = settings[at.RADIUS]
    leak = settings[at.LEAK]
    level = settings[at.NOISE] * at.NOISE_SCALE
    scale = settings[at.INPUT_SCALE]
    offset = settings[at.OFFSET]

    active = 0
    for c in range(inputs):
        amount = gains[c] * scale * (channels[c] + offset)
        active = _note(amounts, places, active, amount, diagonals + c)
    for c in range(inputs, width):
        amount = gains[c] * (settings[at.FEEDBACK_SCALE] * channels[c])
        active = _note(amounts, places, active, amount, diagonals + c)
    active = _note(amounts, places, active, gains[width], diagonals + width)
    directory = after(index, links)
    if links >= 0:
        slices.multiply(product, now, after(gains, width + 1), index, directory, padded)
    if level:
        draw_noise(noise, size, step_key(lane, seed, elapsed + t))

    drive = amounts, places, active
    sliced = links >= 0, product, directory
    terms = panels, height, diagonals, index, now, radius, sliced, drive, noise, level
    # Backwards, so that the second copy overwrites the last panel's overhang. The next panel's sums
    # start before this one's activation, so that loads and arithmetic overlap.
    sums = _sums(terms, padded - WIDTH)
    for unit in range(padded - WIDTH, -1, -WIDTH):
        prefetch(destination, unit)
        ahead = _sums(terms, unit - WIDTH) if unit else sums
        value = activate(sums, activation)
        sums = ahead
        panel = after(panels, unit * height + (diagonals + width + 1) * WIDTH)
        old = load(now, unit)
        if turns:
            old = load(panel, 0) * load(now, unit + size - 1)
            for d in range(1, turns):
                old += load(panel, d * WIDTH) * load(now, unit + d - 1)
        rate = leak * load(panel, turns * WIDTH)
        value = rate * value + (old - rate * old)
        store(new, unit, value)
        store(new, size + unit, value)
    return new


@inlined
def delay(stage: Pointer, work: Pointer, t: int) -> None:
    """Its memory is a ring, in which the oldest step is at `t` modulo the length."""
    width = stage[of.WIDTH]
    stride = stage[of.STRIDE]
    target = stage[of.TARGET]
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
def products(stage: Pointer, integers: Pointer, work: Pointer) -> None:
    count = stage[of.SIZE]
    first = after(integers, stage[of.INTEGERS])
    values = after(work, stage[of.SOURCE])
    target = after(work, stage[of.TARGET])
    if stage[of.ORDER] == 1:
        for n in range(count):
            target[n] = values[first[n]]
        return
    for n in range(count):
        target[n] = values[first[n]] * values[first[count + n]]
    for factor in range(2, stage[of.ORDER]):
        for n in range(count):
            target[n] *= values[first[factor * count + n]]


@inlined
def square(stage: Pointer, work: Pointer) -> None:
    size = stage[of.SIZE]
    source = stage[of.SOURCE]
    target = stage[of.TARGET]
    if size < WIDTH:
        for n in range(size):
            work[target + n] = work[source + n] * work[source + n]
        return
    for n in range(0, size, WIDTH):
        value = load(work, source + min(n, size - WIDTH))
        store(work, target + min(n, size - WIDTH), value * value)


@inlined
def restore(stage: Pointer, work: Pointer, state: Pointer) -> None:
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
def keep(stage: Pointer, work: Pointer, state: Pointer, steps: int) -> None:
    """The other way, after so many steps."""
    if stage[of.KIND] == of.RECUR:
        copy(state, stage[of.STATE], work, state_at(stage, steps), stage[of.SIZE])
    elif stage[of.KIND] == of.DELAY:
        count = (stage[of.ORDER] - 1) * stage[of.STRIDE] * stage[of.WIDTH]
        for n in range(count):
            slot = (n + steps * stage[of.WIDTH]) % count
            state[stage[of.STATE] + n] = work[stage[of.MEMORY] + slot]
