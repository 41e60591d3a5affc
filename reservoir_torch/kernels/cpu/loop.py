"""The time loop. It allocates nothing, so that a call for a single step is cheap."""

from typing import Any

from numba import uint64
from numpy import ndarray as Array

from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels import packing as of
from reservoir_torch.kernels.cpu import steps
from reservoir_torch.kernels.cpu.arithmetic import activate, draw_token, mix
from reservoir_torch.kernels.cpu.learning import correct
from reservoir_torch.kernels.cpu.parts import copy, inlined, kernel
from reservoir_torch.kernels.cpu.simd import WIDTH, load, load_first, store, total, zeros


@inlined
def _read_out(y: Array, features: Array, weight: Array, bias: Array, groups: int) -> None:
    """The weights are read where the readout keeps them, so that a stream sees any change."""
    outputs, size = weight.shape
    rest = size & (WIDTH - 1)
    first, left = 0, outputs // groups if groups > 1 else outputs
    each = left
    for o in range(uint64(outputs)):
        row = o * size
        value = zeros(y)
        if rest:
            whole = size - rest
            value = load_first(weight, row + whole, rest) * load_first(
                features, first + whole, rest
            )
        for i in range(0, size - rest, WIDTH):
            value += load(weight, row + i) * load(features, first + i)
        y[o] = total(value) + bias[o]
        left -= 1
        if not left:
            first, left = first + size, each


@inlined
def _sample(
    y: Array, heads: Array, sharpness: Array, embeddings: Array, key: Any, fed: Array, tokens: Array
) -> None:
    """`tokens` is empty where they are not wanted."""
    for c in range(len(fed)):
        fed[c] = 0
    start, resting = 0, False
    for head in range(len(heads)):
        end, token = start + heads[head, 0], -1
        if not resting:
            token = draw_token(y[start:end], heads[head, 1], sharpness[head], mix(key, -1 - head))
            resting = token == heads[head, 2]
            for c in range(len(fed)):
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
    work: Array,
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
    lesson: Any,
) -> bool:
    """Returns whether the last step's inputs, state and outputs were finite in every lane.

    `elapsed` is added to each lane's step.
    """
    given, finite = inputs.shape[1], True
    fed = work[features + given : features + channels]
    carried = state.shape[1] - len(fed)
    # A lone reservoir's features are read where it keeps them.
    lone = table.shape[1] == 1 and table[0, 0, of.KIND] == of.RECUR
    if loop is not None:
        weight, bias, rescale, heads, sharpness, embeddings, activation, groups, shocked = loop
        outputs, lone = bias.shape[1], lone and weight.shape[2] == features
        end = len(work) - 3 * len(places) - WIDTH
        y = work[end - ((outputs + WIDTH - 1) & -WIDTH) :][:outputs]

    for number in range(first_lane, end_lane):
        lane = lanes[number]
        model, length = lane[at.MODEL], lane[at.LENGTH]
        stages, own_reals, own_integers = table[model], reals[model], integers[model]
        for s in range(len(stages)):
            steps.restore(stages[s], work, state[number])
        for c in range(len(fed)):
            fed[c] = state[number, carried + c]

        for t in range(length):
            now = controls[lane[at.CONTROL] + t * lane[at.CONTROL_STRIDE]]
            copy(work, features, inputs, (lane[at.SOURCE] + t) * given, given)
            start = 0
            for s in range(uint64(len(stages))):
                stage = stages[s]
                if stage[of.KIND] == of.RECUR:
                    steps.recur(stage, own_reals, own_integers, now, work, places, lane, t, elapsed)
                    if lone:
                        start = steps.state_at(stage, t + 1)
                    else:
                        new = steps.state_at(stage, t + 1)
                        copy(work, stage[of.TARGET], work, new, stage[of.SIZE])
                elif stage[of.KIND] == of.DELAY:
                    steps.delay(stage, work, t)
                elif stage[of.KIND] == of.PRODUCTS:
                    steps.products(stage, own_integers, work)
                else:
                    steps.square(stage, work)

            wanted, to = t >= lane[at.SKIP], lane[at.TARGET] + t - lane[at.SKIP]
            if loop is None:
                if wanted:
                    copy(out, to * features, work, start, features)
                continue

            _read_out(y, work[start:], weight[model], bias[model], groups)
            if lesson is not None:
                correct(lesson, lane[at.STEP] + t, work[start:], weight[model], bias[model])
            if activation != at.IDENTITY:
                for o in range(0, outputs, WIDTH):
                    store(y, o, activate(load(y, o), activation))
            if len(heads):
                drawn = tokens[to] if wanted else places[:0]
                key = steps.step_key(lane, 0, elapsed + t)
                _sample(y, heads, sharpness, embeddings, key, fed, drawn)
            else:
                if wanted:
                    for o in range(outputs if shocked else 0):
                        y[o] += out[to, o]
                    copy(out, to * outputs, y, 0, outputs)
                for c in range(0, len(fed), outputs):
                    copy(fed, c, y, 0, outputs)
            for c in range(uint64(len(fed))):
                fed[c] = fed[c] * rescale[model, 0, c] + rescale[model, 1, c]

        for s in range(len(stages)):
            steps.keep(stages[s], work, last[number], length)
        for c in range(len(fed)):
            last[number, carried + c] = fed[c]
        if loop is not None:
            heard = work[features : features + given]
            finite &= _is_finite(last[number]) & _is_finite(heard) & _is_finite(y)
    return finite
