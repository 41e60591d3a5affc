"""The recurrence in numba: SIMD within a step, threads across lanes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numba
import numpy as np
import torch
from numba import int32, uint32, uint64
from numpy import ndarray as Array
from torch import Tensor

from reservoir_torch import threads
from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels.cpu_backward import retreat
from reservoir_torch.kernels.cpu_parts import (
    OPTIONS,
    array,
    copy,
    gather,
    inlined,
    pack,
    scratch,
    share,
)
from reservoir_torch.kernels.layout import Loop, Rule, Weights
from reservoir_torch.kernels.simd import WIDTH, clip, is_double, load, store, total, zeros

__all__ = ["advance", "retreat"]

_WORK_AT_ONCE = 2**29  # multiply-adds: half a second at worst
_STEP_WORK = 200  # what a step costs beside its products


@inlined
def _mix(key: Any, counter: int) -> Any:
    bits = key + uint64(counter + 1) * uint64(at.GOLDEN)
    bits = (bits ^ (bits >> uint64(30))) * uint64(at.MIX_A)
    bits = (bits ^ (bits >> uint64(27))) * uint64(at.MIX_B)
    return bits ^ (bits >> uint64(31))


@inlined
def _tanh(x: Any) -> Any:
    """Lambert's continued fraction at a fraction of x, then the double-angle rule."""
    halvings = 3 if is_double(x) else 1
    t = clip(x, 20.0 if is_double(x) else 9.0) * (0.125 if is_double(x) else 0.5)
    s = t * t
    above = t * (1.0 + s * (17325 / 135135 + s * (378 / 135135 + s * (1 / 135135))))
    below = 1.0 + s * (62370 / 135135 + s * (3150 / 135135 + s * (28 / 135135)))
    for _ in range(halvings):
        above, below = (above + above) * below, above * above + below * below
    return clip(above / below, 1.0)


@inlined
def _activate(x: Any, activation: int) -> Any:
    if activation == at.TANH:
        return _tanh(x)
    return 0.5 * _tanh(0.5 * x) + 0.5 if activation == at.SIGMOID else x


@inlined
def _draw_noise(noise: Array, size: int, key: Any) -> None:
    pairs = uint64(0x0000FFFF0000FFFF)
    for unit in range(size):
        bits = _mix(key, unit)
        halves = (bits & pairs) + ((bits >> uint64(16)) & pairs)
        noise[unit] = int32(uint32(halves) + uint32(halves >> uint64(32)) - at.NOISE_MEAN)


@inlined
def _draw_token(scores: Array, rule: int, sharpness: float, bits: Any) -> int:
    """Sample an index, leaving running totals in `scores`."""
    real = scores.dtype.type
    best, top = 0, scores[0]
    for i in range(1, len(scores)):
        if scores[i] > top:
            best, top = i, scores[i]
    if rule == Rule.ARGMAX or (rule == Rule.POWER and not top > 0):
        return best
    running = real(0)
    whole_power = int(sharpness) if sharpness <= 8 and sharpness == int(sharpness) else 0
    for i in range(len(scores)):
        if rule == Rule.SOFTMAX:
            running += np.exp((scores[i] - top) * sharpness)
        elif whole_power:
            ratio = chance = max(scores[i], real(0)) / top
            for _ in range(whole_power - 1):
                chance *= ratio
            running += chance
        elif scores[i] > 0:
            running += (scores[i] / top) ** sharpness
        scores[i] = running
    threshold = real(bits >> uint64(40)) / real(2**24) * running
    for i in range(len(scores)):
        if scores[i] > threshold:
            return i
    return best


@numba.njit(**OPTIONS, nogil=True, cache=True)
def _run(
    first_lane: int,
    end_lane: int,
    weights: Any,
    lanes: Array,
    inputs: Array,
    controls: Array,
    state: Array,
    out: Array,
    loop: Any,
) -> None:
    links, index, row_starts, drive, gains, leaks, input_size, activation = weights
    size, width, given = leaks.shape[1], gains.shape[1], inputs.shape[1]
    diagonals = 0 if row_starts.shape[1] else index.shape[1]
    padded = -(-size // WIDTH) * WIDTH
    height = diagonals + width + 1

    panels = scratch(height * padded, state)
    x = scratch(4 * padded + 2 * WIDTH, state)  # the old and the new state, each held twice
    product, noise = scratch(padded, state), scratch(padded, state)
    channels, amounts = scratch(width, state), scratch(width, state)
    places = np.empty(width, np.int64)
    if loop is not None:
        readout, intercept, fed, heads, sharpness, embeddings, output_activation, tokens = loop
        outputs, features = readout.shape[1:]
        stride = -(-features // WIDTH) * WIDTH
        readout_rows = scratch(outputs * stride, state)
        feature, y = scratch(size + input_size, state), scratch(outputs, state)

    model = -1
    for lane in range(first_lane, end_lane):
        if lanes[lane, at.MODEL] != model:
            model = lanes[lane, at.MODEL]
            pack(panels, height, 0, links, model * links.shape[1], diagonals, size)
            pack(panels, height, diagonals, drive, model * width * size, width, size)
            pack(panels, height, height - 1, leaks, model * size, 1, size)
            if loop is not None:
                for o in range(outputs):
                    start = (model * outputs + o) * features
                    copy(readout_rows, o * stride, readout, start, features)
        own_links, own_index, own_starts = links[model], index[model], row_starts[model]
        sequence_key = _mix(_mix(uint64(0), lanes[lane, at.SEED]), lanes[lane, at.SEQUENCE])
        now, new = 0, 2 * padded + WIDTH
        copy(x, 0, state, lane * size, size)
        copy(x, size, state, lane * size, size)
        if loop is not None:
            copy(channels, given, fed, lane * fed.shape[1], fed.shape[1])

        for t in range(lanes[lane, at.LENGTH]):
            row = lanes[lane, at.CONTROL] + t * lanes[lane, at.CONTROL_STRIDE]
            radius, leak = controls[row, at.RADIUS], controls[row, at.LEAK]
            noise_level = controls[row, at.NOISE] * at.NOISE_SCALE
            key = _mix(sequence_key, lanes[lane, at.STEP] + t)
            copy(channels, 0, inputs, (lanes[lane, at.SOURCE] + t) * given, given)

            # Only channels that are not zero are multiplied: music is mostly one-hot.
            active = 0
            for c in range(width):
                amount = gains[model, c]
                if c < input_size:
                    amount *= controls[row, at.INPUT_SCALE]
                    amount *= channels[c] + controls[row, at.OFFSET]
                elif c < width - 1:
                    amount *= controls[row, at.FEEDBACK_SCALE] * channels[c]
                amounts[active], places[active] = amount, (diagonals + c) * WIDTH
                active += amount != 0
            if len(own_starts):
                gather(product, x, now, own_links, own_index, own_starts)
            if noise_level:
                _draw_noise(noise, size, key)

            # Backwards, so that the second copy overwrites the last block's overhang.
            for unit in range(padded - WIDTH, -1, -WIDTH):
                panel = unit * height
                value = load(product, unit)
                for d in range(diagonals):
                    value += load(panels, panel + d * WIDTH) * load(x, now + unit + own_index[d])
                driven = zeros(x)
                for c in range(active):
                    driven += amounts[c] * load(panels, panel + places[c])
                if noise_level:
                    driven += noise_level * load(noise, unit)
                rate, old = leak * load(panels, panel + (height - 1) * WIDTH), load(x, now + unit)
                value = rate * _activate(radius * value + driven, activation) + (old - rate * old)
                store(x, new + unit, value)
                store(x, new + size + unit, value)
            now, new = new, now

            wanted = t >= lanes[lane, at.SKIP]
            to = lanes[lane, at.TARGET] + t - lanes[lane, at.SKIP]
            if loop is None:
                if wanted:
                    copy(out, to * size, x, now, size)
                continue

            copy(feature, 0, x, now, size)
            copy(feature, size, channels, 0, features - size)
            for o in range(outputs):
                value = zeros(x)
                for i in range(0, stride, WIDTH):
                    value += load(readout_rows, o * stride + i) * load(feature, i)
                y[o] = total(value) + intercept[model, o]
            if output_activation != at.IDENTITY:
                for o in range(0, outputs, WIDTH):
                    store(y, o, _activate(load(y, o), output_activation))

            if not len(heads):
                for c in range(given, width - 1, outputs):
                    copy(channels, c, y, 0, outputs)
                if wanted:
                    copy(out, to * outputs, y, 0, outputs)
                continue
            for c in range(given, width - 1):
                channels[c] = 0
            start, resting = 0, False
            for head in range(len(heads)):
                end, token = start + heads[head, 0], -1
                if not resting:
                    bits = _mix(key, -1 - head)
                    token = _draw_token(y[start:end], heads[head, 1], sharpness[head], bits)
                    resting = token == heads[head, 2]
                    for c in range(fed.shape[1]):
                        channels[given + c] += embeddings[start + token, c]
                if wanted:
                    tokens[to, head] = token
                start = end

        copy(state, lane * size, x, now, size)
        if loop is not None:
            copy(fed, lane * fed.shape[1], channels, given, fed.shape[1])


def _run_span(weights: Any, lanes: Array, arguments: Any, first: int, end: int) -> None:
    _run(first, end, weights, lanes, *arguments)


def _stretches(lanes: Array, work: int) -> Iterator[Array]:
    """The lanes a stretch of time after another: only between two is Ctrl-C noticed."""
    lengths, done = lanes[:, at.LENGTH], 0
    if (longest := max(lengths.tolist(), default=0)) * len(lanes) * work <= _WORK_AT_ONCE:
        yield lanes
        return
    while done < longest:
        steps = max(_WORK_AT_ONCE // work // int((lengths > done).sum()), 1)
        part, skips = lanes.copy(), lanes[:, at.SKIP] - done
        part[:, at.LENGTH], part[:, at.SKIP] = (lengths - done).clip(0, steps), skips.clip(0)
        part[:, [at.SOURCE, at.STEP]] += done
        part[:, at.TARGET] -= skips.clip(max=0)
        part[:, at.CONTROL] += done * lanes[:, at.CONTROL_STRIDE]
        done += steps
        yield part


def advance(
    weights: Weights,
    lanes: Array,
    inputs: Tensor,
    controls: Tensor,
    state: Tensor,
    out: Tensor,
    loop: Loop | None = None,
) -> tuple[Tensor, Tensor]:
    """Run the lanes; `layout` describes the arguments."""
    last, results = array(state).copy(), out.numpy()
    fed, closing = last[:, :0], None
    work = _STEP_WORK + weights.links.shape[1] + weights.drive.shape[1] * weights.drive.shape[2]
    if loop:
        fed, tokens = array(loop.fed).copy(), np.empty((0, 0), np.int64)
        if len(loop.heads):
            tokens, results = results, last[:0]
        tables = map(array, (loop.heads, loop.sharpness, loop.embeddings))
        closing = (array(loop.weight), array(loop.bias), fed, *tables, loop.activation, tokens)
        work += loop.weight.shape[1] * loop.weight.shape[2]
    arrays = (*map(array, weights[:6]), weights.input_size, weights.activation)
    arguments = array(inputs), array(controls), last, results, closing
    for part in _stretches(lanes, work):
        threads.stop_if_abandoned()
        share(partial(_run_span, arrays, part, arguments), part[:, at.LENGTH], work)
    return torch.from_numpy(last), torch.from_numpy(fed)
