"""The parts of a step, for one block of units of one lane.

`run` holds the arrays of `layout`, and `plan` is a `Plan`. Offsets come from the lane table, so
they are all 64-bit.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels.cuda.arithmetic import activate, mix, noise

_COLUMNS = constexpr(at.STEP + 1)
_CONTROLS = constexpr(len(at.CONTROLS))
LENGTH, SOURCE, TARGET, SKIP, MODEL, CONTROL, CONTROL_STRIDE, SEED, SEQUENCE, STEP = map(
    constexpr, range(at.STEP + 1)
)
RADIUS, LEAK, INPUT_SCALE, FEEDBACK_SCALE, OFFSET, NOISE = map(constexpr, range(len(at.CONTROLS)))


@triton.jit
def column(run: tl.tuple, lane: tensor, which: constexpr) -> tensor:
    return tl.load(run.lanes + lane * _COLUMNS + which)


@triton.jit
def sequence_key(run: tl.tuple, lane: tensor) -> tensor:
    return mix(mix(lane * 0, column(run, lane, SEED)), column(run, lane, SEQUENCE))


@triton.jit
def controls_of(run: tl.tuple, lane: tensor) -> tl.tuple:
    """Where the lane's controls begin, and how far they move at each step."""
    first = column(run, lane, CONTROL)
    stride = column(run, lane, CONTROL_STRIDE)
    return run.controls + first * _CONTROLS, stride * _CONTROLS


@triton.jit
def settings_at(controls: tensor) -> tl.tuple:
    values = ()
    for which in tl.static_range(_CONTROLS):
        values += (tl.load(controls + which),)  # type: ignore[assignment]
    return values


@triton.jit
def link_spans(
    run: tl.tuple, plan: constexpr, size: tensor, model: tensor, units: tensor
) -> tl.tuple:
    """Where each unit's links begin, how many it has, and the most that any has."""
    if plan.diagonal:
        return units, tl.where(units < size, run.indices_each, 0), run.indices_each
    else:
        starts = run.row_starts + model * (size + 1) + units
        first = tl.load(starts, units < size, 0)
        counts = tl.load(starts + 1, units < size, 0) - first
        return first, counts, tl.max(counts)


@triton.jit
def link_tile(
    run: tl.tuple,
    plan: constexpr,
    size: tensor,
    model: tensor,
    spans: tl.tuple,
    first: tensor,
    rows: constexpr,
) -> tl.tuple:
    """The weights and the sources of each unit's links from the `first` on, row after row.

    Flat, so that Triton leaves all of a unit's links with one thread.
    """
    starts, counts, most = spans
    links = run.links + model * run.links_each
    indices = run.indices + model * run.indices_each
    which = first + tl.arange(0, rows)[:, None]
    present = which < counts[None, :]
    if plan.diagonal:
        weights = tl.load(links + (which.to(tl.int64) * size + starts[None, :]), present, 0)
        sources = tl.load(indices + which, which < most, 0) + starts[None, :]
        sources = tl.where(present, tl.where(sources < size, sources, sources - size), 0)
        return weights.ravel(), sources.ravel()
    else:
        places = (starts[None, :] + which).ravel()
        present = present.ravel()
        return tl.load(links + places, present, 0), tl.load(indices + places, present, 0)


@triton.jit
def row_width(plan: constexpr, size: tensor) -> tensor:
    if plan.premultiplied:
        return size + plan.outputs
    else:
        return plan.given


@triton.jit
def premultiplied(
    plan: constexpr, size: tensor, row: tensor, units: tensor, bias: tensor
) -> tensor:
    """`bias`, and what the inputs add that were multiplied beforehand."""
    if plan.premultiplied:
        bias += tl.load(row + units, units < size, 0)
    return bias


@triton.jit
def channel_values(plan: constexpr, row: tensor, fed: tensor, channels: tensor) -> tensor:
    values = tl.zeros(channels.shape, row.dtype.element_ty)
    if plan.given:
        values = tl.load(row + channels, channels < plan.given, 0)
    if plan.channels > plan.given:
        is_fed = (channels >= plan.given) & (channels < plan.channels)
        values += tl.load(fed + (channels - plan.given), is_fed, 0)
    return values


@triton.jit
def drive_tile(
    run: tl.tuple, plan: constexpr, size: tensor, model: tensor, units: tensor, channels: tensor
) -> tensor:
    """The weights (channels, block) from some channels, times their gains."""
    rows = model * (plan.channels + 1) + channels
    gains = tl.load(run.gains + rows, channels < plan.channels, 0)
    present = (channels < plan.channels) & (units < size)[None, :]
    return tl.load(run.drive + rows * size + units[None, :], present, 0) * gains


@triton.jit
def scaled(plan: constexpr, controls: tl.tuple, channels: tensor, values: tensor) -> tensor:
    inputs = controls[INPUT_SCALE] * (values + controls[OFFSET])
    return tl.where(channels < plan.inputs, inputs, controls[FEEDBACK_SCALE] * values)


@triton.jit
def add_drive(
    total: tensor,
    run: tl.tuple,
    plan: constexpr,
    size: tensor,
    model: tensor,
    units: tensor,
    place: tl.tuple,
    first: constexpr,
) -> tensor:
    """`total` plus the drive of the channels from the `first` on.

    `place` is this step's controls, and where its inputs and fed values are.
    """
    controls, row, fed = place
    for start in range(first, plan.channels, plan.channel_tile):
        channels = start + tl.arange(0, plan.channel_tile)[:, None]
        amounts = scaled(plan, controls, channels, channel_values(plan, row, fed, channels))
        total += tl.sum(drive_tile(run, plan, size, model, units, channels) * amounts, 0)
    return total


@triton.jit
def bias_and_leaks(
    run: tl.tuple, plan: constexpr, size: tensor, model: tensor, units: tensor
) -> tl.tuple:
    row = model * (plan.channels + 1) + plan.channels
    bias = tl.load(run.drive + row * size + units, units < size, 0) * tl.load(run.gains + row)
    return bias, tl.load(run.leaks + model * size + units, units < size, 0)


@triton.jit
def next_state(
    plan: constexpr,
    x: tensor,
    recurrent: tensor,
    driven: tensor,
    leaks: tensor,
    controls: tl.tuple,
    key: tensor,
    units: tensor,
) -> tensor:
    """Units past the end have no leak, so they stay at zero."""
    total = controls[RADIUS] * recurrent + driven
    level = controls[NOISE]
    if level != 0:
        total += noise(key, units, level)
    rate = controls[LEAK] * leaks
    return rate * activate(total, plan.activation) + (x - rate * x)
