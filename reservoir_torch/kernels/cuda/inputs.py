"""The products of wide inputs, for many steps at once: they need not wait for the time loop."""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from reservoir_torch.kernels.cuda import step
from reservoir_torch.kernels.cuda.step import LENGTH, MODEL, SOURCE, column

# A program's tile.
STEPS = 32
COLUMNS = 64

_STEPS, _COLUMNS, _CHANNELS = map(constexpr, (STEPS, COLUMNS, 16))


@triton.jit(do_not_specialize=["size", "steps"])
def input_products(
    run: tl.tuple, direct: tensor, products: tensor, size: tensor, steps: tensor, plan: constexpr
) -> None:
    """Fill `products` (L, steps, N + O): what the given channels add to each unit and output.

    `direct` (S, plan.direct, O) is the readout's weights on the first of them.
    """
    tiles = tl.cdiv(steps, _STEPS)
    lane = (tl.program_id(0) // tiles).to(tl.int64)
    first = tl.program_id(0) % tiles * _STEPS
    if first < column(run, lane, LENGTH):
        time = first + tl.arange(0, _STEPS)[:, None]
        model = column(run, lane, MODEL)
        running = time < column(run, lane, LENGTH)
        rows = run.inputs + (column(run, lane, SOURCE) + time) * plan.given
        to = products + (lane * steps + time) * (size + plan.outputs)
        sums = tl.zeros((_STEPS, _COLUMNS), products.dtype.element_ty)
        start = tl.program_id(1) * _COLUMNS
        channels = tl.arange(0, _CHANNELS)
        if start < size:
            units = start + tl.arange(0, _COLUMNS)
            controls, stride = step.controls_of(run, lane)
            now = step.settings_at(controls + tl.where(running, time, 0) * stride)
            for channel in range(0, plan.given, _CHANNELS):
                chosen = channel + channels[None, :]
                values = tl.load(rows + chosen, running & (chosen < plan.given), 0)
                amounts = tl.where(chosen < plan.given, step.scaled(plan, now, chosen, values), 0)
                weights = step.drive_tile(
                    run, plan, size, model, units, channel + channels[:, None]
                )
                sums = tl.dot(amounts, weights, sums, "ieee", out_dtype=sums.dtype)
            tl.store(to + units[None, :], sums, running & (units < size)[None, :])
        elif plan.outputs:
            outputs = start - tl.cdiv(size, _COLUMNS) * _COLUMNS + tl.arange(0, _COLUMNS)[None, :]
            for channel in range(0, plan.direct, _CHANNELS):
                chosen = channel + channels
                real = chosen < plan.direct
                values = tl.load(rows + chosen[None, :], running & real[None, :], 0)
                places = (model * plan.direct + chosen[:, None]) * plan.outputs + outputs
                weights = tl.load(direct + places, real[:, None] & (outputs < plan.outputs), 0)
                sums = tl.dot(values, weights, sums, "ieee", out_dtype=sums.dtype)
            tl.store(to + size + outputs, sums, running & (outputs < plan.outputs))
