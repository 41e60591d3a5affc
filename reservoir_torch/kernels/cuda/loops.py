"""The kernels. No program reads what another program of the same launch writes."""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from reservoir_torch.kernels.cuda import readout, step
from reservoir_torch.kernels.cuda.arithmetic import mix
from reservoir_torch.kernels.cuda.step import LENGTH, MODEL, SKIP, SOURCE, STEP, TARGET, column


@triton.jit
def by_unit(terms: tensor, x: tensor) -> tensor:
    return tl.sum(terms.reshape(terms.shape[0] // x.shape[0], x.shape[0]), 0)


@triton.jit
def _product(x: tensor, tile: tl.tuple) -> tensor:
    """One gather for a whole tile: the state passes through shared memory once."""
    weights, sources = tile
    return by_unit(weights * tl.gather(x, sources, 0), x)


# Knowing that `size` is aligned, Triton would spread a tile's rows over the warps.
@triton.jit(do_not_specialize=["size"])
def whole_lane(run: tl.tuple, loop: tl.tuple, size: tensor, plan: constexpr) -> None:
    """A program runs a lane from its first step to its last, with the state in registers."""
    lane = tl.program_id(0).to(tl.int64)
    units = tl.arange(0, plan.block)
    model = column(run, lane, MODEL)
    length = column(run, lane, LENGTH)
    skip = column(run, lane, SKIP)
    target = column(run, lane, TARGET) - skip
    first_step = column(run, lane, STEP)
    controls, control_stride = step.controls_of(run, lane)
    sequence = step.sequence_key(run, lane)
    row = run.inputs + column(run, lane, SOURCE) * step.row_width(plan, size)
    fed = run.fed + lane * (plan.channels - plan.given)

    spans = step.link_spans(run, plan, size, model, units)
    if plan.first_links:
        first = step.link_tile(run, plan, size, model, spans, 0, plan.first_links)
    if plan.second_links:
        second = step.link_tile(run, plan, size, model, spans, plan.first_links, plan.second_links)
    channels = tl.arange(0, plan.channel_tile)[:, None]
    drive = step.drive_tile(run, plan, size, model, units, channels)
    bias, leaks = step.bias_and_leaks(run, plan, size, model, units)
    x = tl.load(run.state + lane * size + units, units < size, 0)
    if plan.holds_readout:
        held = readout.held_weights(loop, plan, size, model, units)

    t = length * 0
    while t < length:
        # Asked for now and used after the product, which hides the wait.
        values = step.channel_values(plan, row, fed, channels)
        now = step.settings_at(controls)
        driven = step.premultiplied(plan, size, row, units, bias)
        recurrent = tl.zeros_like(x)
        if plan.first_links:
            recurrent += _product(x, first)
        if plan.second_links:
            recurrent += _product(x, second)
        if plan.more_links:
            link = tl.full((), plan.first_links + plan.second_links, tl.int32)
            while link < spans[2]:
                tile = step.link_tile(run, plan, size, model, spans, link, plan.tile)
                recurrent += _product(x, tile)
                link += plan.tile

        place = (now, row, fed)
        key = mix(sequence, first_step + t)
        driven += tl.sum(drive * step.scaled(plan, now, channels, values), 0)
        driven = step.add_drive(driven, run, plan, size, model, units, place, plan.channel_tile)
        x = step.next_state(plan, x, recurrent, driven, leaks, now, key, units)

        if plan.outputs:
            y = readout.share_of_inputs(loop, plan, size, model, place)
            if plan.holds_readout:
                y += tl.sum(held * x[:, None], 0)
                if not plan.heads:  # a sampler has its own
                    tl.debug_barrier()  # the fed values are read
            else:
                share = loop.shares + lane * 2 * plan.outputs
                readout.share_of_units(loop, plan, size, model, units, x, share)
                tl.debug_barrier()  # and here the share is written
                y += readout.load_share(plan, share)
            readout.close(run, loop, plan, model, y, fed, key, tl.where(t < skip, -1, target + t))
            tl.debug_barrier()  # and the other way round
        else:
            tl.store(run.out + (target + t) * size + units, x, units < tl.where(t < skip, 0, size))
        controls += control_stride
        row += step.row_width(plan, size)
        t += 1
    tl.store(run.state + lane * size + units, x, units < size)


@triton.jit(do_not_specialize=["size", "ahead"])
def wide_step(
    run: tl.tuple, loop: tl.tuple, size: tensor, clock: tensor, ahead: tensor, plan: constexpr
) -> None:
    """A program takes one block of a lane through step `clock + ahead`.

    `run.state` is (L, 2, N): even steps read the first half and write the second.
    """
    blocks = tl.cdiv(size, plan.block)
    t = tl.load(clock) + ahead
    lane = (tl.program_id(0) // blocks).to(tl.int64)
    block = tl.program_id(0) % blocks
    if t < column(run, lane, LENGTH):
        model = column(run, lane, MODEL)
        units = block * plan.block + tl.arange(0, plan.block)
        old = run.state + (2 * lane + t % 2) * size
        new = run.state + (2 * lane + 1 - t % 2) * size
        x = tl.load(old + units, units < size, 0)
        spans = step.link_spans(run, plan, size, model, units)
        recurrent = tl.zeros_like(x)
        link = tl.full((), 0, tl.int32)
        while link < spans[2]:
            weights, sources = step.link_tile(run, plan, size, model, spans, link, plan.tile)
            recurrent += by_unit(weights * tl.load(old + sources), x)
            link += plan.tile

        controls, control_stride = step.controls_of(run, lane)
        row = run.inputs + (column(run, lane, SOURCE) + t) * step.row_width(plan, size)
        now = step.settings_at(controls + t * control_stride)
        place = now, row, run.fed + lane * (plan.channels - plan.given)
        key = mix(step.sequence_key(run, lane), column(run, lane, STEP) + t)
        bias, leaks = step.bias_and_leaks(run, plan, size, model, units)
        driven = step.premultiplied(plan, size, row, units, bias)
        driven = step.add_drive(driven, run, plan, size, model, units, place, 0)
        x = step.next_state(plan, x, recurrent, driven, leaks, now, key, units)
        tl.store(new + units, x, units < size)

        if plan.outputs:
            shares = loop.shares + lane * (blocks + 1) * plan.outputs
            readout.share_of_units(loop, plan, size, model, units, x, shares + block * plan.outputs)
            if block == 0:
                y = readout.share_of_inputs(loop, plan, size, model, place)
                readout.store_share(plan, shares + blocks * plan.outputs, y)
        else:
            kept = t - column(run, lane, SKIP)
            to = run.out + (column(run, lane, TARGET) + kept) * size
            tl.store(to + units, x, units < tl.where(kept < 0, 0, size))


@triton.jit(do_not_specialize=["size", "ahead"])
def wide_close(
    run: tl.tuple, loop: tl.tuple, size: tensor, clock: tensor, ahead: tensor, plan: constexpr
) -> None:
    """A program closes the loop of one lane, after `wide_step`."""
    lane = tl.program_id(0).to(tl.int64)
    t = tl.load(clock) + ahead
    if t < column(run, lane, LENGTH):
        count = tl.cdiv(size, plan.block) + 1
        kept = t - column(run, lane, SKIP)
        shares = loop.shares + lane * count * plan.outputs
        fed = run.fed + lane * (plan.channels - plan.given)
        key = mix(step.sequence_key(run, lane), column(run, lane, STEP) + t)
        to = tl.where(kept < 0, -1, column(run, lane, TARGET) + kept)
        y = readout.summed(plan, shares, count)
        readout.close(run, loop, plan, column(run, lane, MODEL), y, fed, key, to)
