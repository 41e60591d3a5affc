"""The time loop. It allocates nothing, so that a call for a single step is cheap."""

from typing import Any

from numpy import ndarray as Array

from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels import packing as of
from reservoir_torch.kernels.cpu import steps
from reservoir_torch.kernels.cpu.arithmetic import activate, draw_token, mix
from reservoir_torch.kernels.cpu.learning import RLSArrays, correct
from reservoir_torch.kernels.cpu.parts import copy, inlined, kernel
from reservoir_torch.kernels.cpu.simd import (
    WIDTH,
    Pointer,
    after,
    load,
    load_first,
    store,
    total,
    zeros,
)


@inlined
def _read_out(
    y: Pointer, x: Pointer, weight: Pointer, bias: Pointer, outputs: int, size: int, group: int
) -> None:
    """The weights are read where the readout keeps them, so that a stream sees any change."""
    rest = size & (WIDTH - 1)
    whole = size - rest
    left = group
    for o in range(outputs):
        row = after(weight, o * size)
        value = zeros(y)
        for i in range(0, whole, WIDTH):
            value += load(row, i) * load(x, i)
        if rest:
            value += load_first(row, whole, rest) * load_first(x, whole, rest)
        y[o] = total(value) + bias[o]
        left -= 1
        if not left:
            x = after(x, size)
            left = group


@inlined
def _sample(
    y: Array,
    heads: Array,
    sharpness: Array,
    embeddings: Array,
    key: Any,
    fed: Pointer,
    tokens: Array,
) -> None:
    """`tokens` is empty where they are not wanted."""
    for c in range(embeddings.shape[1]):
        fed[c] = 0
    start = 0
    resting = False
    for head in range(len(heads)):
        end = start + heads[head, 0]
        token = -1
        if not resting:
            token = draw_token(y[start:end], heads[head, 1], sharpness[head], mix(key, -1 - head))
            resting = token == heads[head, 2]
            for c in range(embeddings.shape[1]):
                fed[c] += embeddings[start + token, c]
        if len(tokens):
            tokens[head] = token
        start = end


@inlined
def _is_finite(values: Array) -> bool:
    rest = len(values) & (WIDTH - 1)
    probe = load_first(values, len(values) - rest, rest) * 0.0
    for i in range(0, len(values) - rest, WIDTH):
        probe += load(values, i) * 0.0
    return total(probe) == 0


@kernel(_nrt=False)
def run_lanes(
    elapsed: int,
    out: Array,
    tokens: Array,
    first_lane: int,
    end_lane: int,
    lanes: Array,
    workspace: Array,
    places: Array,
    table: Array,
    reals: Array,
    integers: Array,
    features: int,
    channels: int,
    inputs: Array,
    controls: Array,
    state: Array,
    last: Array,
    loop: Any,
    rls: RLSArrays | None,
) -> bool:
    """Returns whether the last step's inputs, state and outputs were finite in every lane.

    `elapsed` is added to each lane's step.
    """
    given = inputs.shape[1]
    count = table.shape[1]
    finite = True
    work = after(workspace, 0)
    widest = len(places)
    end = len(workspace) - 3 * widest
    spare = (
        after(work, end),
        after(places, 0),
        after(work, end + widest),
        after(work, end + 2 * widest),
    )
    fed = after(work, features + given)
    fed_count = channels - given
    carried = state.shape[1] - fed_count
    # A lone reservoir's features are read where it keeps them.
    lone = count == 1 and table[0, 0, of.KIND] == of.RECUR
    if loop is not None:
        weight, bias, rescale, heads, sharpness, embeddings, activation, groups, shocked = loop
        _, outputs, seen = weight.shape
        lone = lone and seen == features
        group = outputs // groups
        scores = workspace[end - WIDTH - ((outputs + WIDTH - 1) & -WIDTH) :][:outputs]
        y = after(scores, 0)
    in_place = lone and loop is None  # and so are its inputs

    for number in range(first_lane, end_lane):
        lane = after(lanes[number], 0)
        model = lane[at.MODEL]
        length = lane[at.LENGTH]
        skip = lane[at.SKIP]
        stages = after(table[model], 0)
        model_reals = after(reals[model], 0)
        model_integers = after(integers[model], 0)
        only = steps.reservoir(stages, model_reals, model_integers, work)
        for s in range(count):
            steps.restore(after(stages, s * of.COLUMNS), work, after(state[number], 0))
        copy(fed, 0, after(state[number], 0), carried, fed_count)
        if loop is not None:
            model_weight = after(weight[model], 0)
            model_bias = after(bias[model], 0)
            factors = after(rescale[model], 0)

        for t in range(length):
            row = lane[at.CONTROL] + t * lane[at.CONTROL_STRIDE]
            now = after(controls, row * controls.shape[1])
            x = work
            u = after(inputs, (lane[at.SOURCE] + t) * given)
            wanted = t >= skip
            to = lane[at.TARGET] + t - skip
            if not in_place:
                copy(work, features, u, 0, given)
            if lone:
                source = u if in_place else after(work, features)
                target = after(out, to * features) if in_place and wanted else work
                x = steps.recur(only, now, source, spare, lane, t, elapsed, target)
            for s in range(0 if lone else count):
                stage = after(stages, s * of.COLUMNS)
                if stage[of.KIND] == of.RECUR:
                    parts = steps.reservoir(stage, model_reals, model_integers, work)
                    source = after(work, stage[of.SOURCE])
                    target = after(work, stage[of.TARGET])
                    new = steps.recur(parts, now, source, spare, lane, t, elapsed, target)
                    copy(target, 0, new, 0, stage[of.SIZE])
                elif stage[of.KIND] == of.DELAY:
                    steps.delay(stage, work, t)
                elif stage[of.KIND] == of.PRODUCTS:
                    steps.products(stage, model_integers, work)
                else:
                    steps.square(stage, work)

            if loop is None:
                if wanted:
                    copy(after(out, 0), to * features, x, 0, features)
                continue

            _read_out(y, x, model_weight, model_bias, outputs, seen, group)
            if rls is not None:
                correct(rls, lane[at.STEP] + t, x, weight[model], bias[model])
            if shocked and wanted:
                for o in range(outputs):
                    y[o] += out[to, o]
            if activation != at.IDENTITY:
                for o in range(0, outputs, WIDTH):
                    store(y, o, activate(load(y, o), activation))
            if len(heads):
                drawn = tokens[to] if wanted else places[:0]
                key = steps.step_key(lane, 0, elapsed + t)
                _sample(scores, heads, sharpness, embeddings, key, fed, drawn)
                for c in range(fed_count):
                    fed[c] = fed[c] * factors[c] + factors[fed_count + c]
                continue
            if wanted:
                copy(after(out, 0), to * outputs, y, 0, outputs)
            o = 0
            for c in range(fed_count):
                fed[c] = y[o] * factors[c] + factors[fed_count + c]
                o = o + 1 if o + 1 < outputs else 0

        for s in range(count):
            steps.keep(after(stages, s * of.COLUMNS), work, after(last[number], 0), length)
        copy(after(last[number], 0), carried, fed, 0, fed_count)
        if loop is not None:
            latest = workspace[features : features + given]
            finite &= _is_finite(last[number]) & _is_finite(latest) & _is_finite(scores)
    return finite
