"""The recurrence in numba: SIMD within a step, threads across lanes."""

from itertools import pairwise
from typing import Any

import numba
import numpy as np
import torch
from numba import int32, uint32, uint64
from numpy import ndarray as Array
from torch import Tensor

from reservoir_torch import threads
from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels.layout import Loop, Rule, Weights
from reservoir_torch.kernels.simd import WIDTH, clip, is_double, load, store, total, zeros

# Multiply-adds below which waking a thread costs more than it saves.
_WORK_PER_THREAD = 2_000_000

_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy"}
_INTERNAL: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_allocating = numba.njit(**_INTERNAL)
# Helpers only borrow arrays; counting references to them would cost as much as a small step.
_inlined = numba.njit(**_INTERNAL, forceinline=True, _nrt=False)


@_inlined
def _mix(key: Any, counter: int) -> Any:
    bits = key + uint64(counter + 1) * uint64(at.GOLDEN)
    bits = (bits ^ (bits >> uint64(30))) * uint64(at.MIX_A)
    bits = (bits ^ (bits >> uint64(27))) * uint64(at.MIX_B)
    return bits ^ (bits >> uint64(31))


@_inlined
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


@_inlined
def _activate(x: Any, activation: int) -> Any:
    if activation == at.TANH:
        return _tanh(x)
    return 0.5 * _tanh(0.5 * x) + 0.5 if activation == at.SIGMOID else x


@_allocating
def _scratch(count: int, like: Array) -> Array:
    """Zeros that start on a cache line, with room for a vector to overhang the end."""
    memory = np.zeros(count + 2 * WIDTH, like.dtype)
    return memory[(64 - np.int64(memory.ctypes.data) % 64) // like.itemsize :]


@_inlined
def _copy(target: Array, to: int, source: Array, start: int, count: int) -> None:
    whole = count - count % WIDTH
    for i in range(0, whole, WIDTH):
        store(target, to + i, load(source, start + i))
    if count >= WIDTH:
        store(target, to + count - WIDTH, load(source, start + count - WIDTH))
    else:
        for i in range(count):
            target.flat[to + i] = source.flat[start + i]


@_inlined
def _pack(
    panels: Array, height: int, first: int, source: Array, start: int, rows: int, size: int
) -> None:
    """Lay rows of `size` weights into panels of WIDTH units, in the order a step reads them."""
    for unit in range(0, size, WIDTH):
        for row in range(rows):
            to = unit * height + (first + row) * WIDTH
            _copy(panels, to, source, start + row * size + unit, min(WIDTH, size - unit))


@_inlined
def _gather(
    product: Array, x: Array, now: int, links: Array, columns: Array, starts: Array
) -> None:
    # Unsigned indices spare the test for negative ones.
    for unit in range(len(starts) - 1):
        value = x.dtype.type(0)
        for link in range(uint64(starts[unit]), uint64(starts[unit + 1])):
            value += links[link] * x[uint64(now) + uint64(uint32(columns[link]))]
        product[unit] = value


@_inlined
def _draw_noise(noise: Array, size: int, key: Any) -> None:
    pairs = uint64(0x0000FFFF0000FFFF)
    for unit in range(size):
        bits = _mix(key, unit)
        halves = (bits & pairs) + ((bits >> uint64(16)) & pairs)
        noise[unit] = int32(uint32(halves) + uint32(halves >> uint64(32)) - at.NOISE_MEAN)


@_inlined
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


@numba.njit(**_OPTIONS, nogil=True, cache=True)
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

    panels = _scratch(height * padded, state)
    x = _scratch(4 * padded + 2 * WIDTH, state)  # the old and the new state, each held twice
    product, noise = _scratch(padded, state), _scratch(padded, state)
    channels, amounts = _scratch(width, state), _scratch(width, state)
    places = np.empty(width, np.int64)
    if loop is not None:
        readout, intercept, fed, heads, sharpness, embeddings, output_activation, tokens = loop
        outputs, features = readout.shape[1:]
        stride = -(-features // WIDTH) * WIDTH
        readout_rows = _scratch(outputs * stride, state)
        feature, y = _scratch(size + input_size, state), _scratch(outputs, state)

    model = -1
    for lane in range(first_lane, end_lane):
        if lanes[lane, at.MODEL] != model:
            model = lanes[lane, at.MODEL]
            _pack(panels, height, 0, links, model * links.shape[1], diagonals, size)
            _pack(panels, height, diagonals, drive, model * width * size, width, size)
            _pack(panels, height, height - 1, leaks, model * size, 1, size)
            if loop is not None:
                for o in range(outputs):
                    start = (model * outputs + o) * features
                    _copy(readout_rows, o * stride, readout, start, features)
        own_links, own_index, own_starts = links[model], index[model], row_starts[model]
        sequence_key = _mix(_mix(uint64(0), lanes[lane, at.SEED]), lanes[lane, at.SEQUENCE])
        now, new = 0, 2 * padded + WIDTH
        _copy(x, 0, state, lane * size, size)
        _copy(x, size, state, lane * size, size)
        if loop is not None:
            _copy(channels, given, fed, lane * fed.shape[1], fed.shape[1])

        for t in range(lanes[lane, at.LENGTH]):
            row = lanes[lane, at.CONTROL] + t * lanes[lane, at.CONTROL_STRIDE]
            radius, leak = controls[row, at.RADIUS], controls[row, at.LEAK]
            noise_level = controls[row, at.NOISE] * at.NOISE_SCALE
            key = _mix(sequence_key, lanes[lane, at.STEP] + t)
            _copy(channels, 0, inputs, (lanes[lane, at.SOURCE] + t) * given, given)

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
                _gather(product, x, now, own_links, own_index, own_starts)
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
                    _copy(out, to * size, x, now, size)
                continue

            _copy(feature, 0, x, now, size)
            _copy(feature, size, channels, 0, features - size)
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
                    _copy(channels, c, y, 0, outputs)
                if wanted:
                    _copy(out, to * outputs, y, 0, outputs)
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

        _copy(state, lane * size, x, now, size)
        if loop is not None:
            _copy(fed, lane * fed.shape[1], channels, given, fed.shape[1])


def _array(tensor: Tensor) -> Array:
    return np.ascontiguousarray((tensor.detach() if tensor.requires_grad else tensor).numpy())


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
    last, results = _array(state).copy(), out.numpy()
    fed, closing = last[:, :0], None
    work = weights.links.shape[1] + weights.drive.shape[1] * weights.drive.shape[2]
    if loop:
        fed, tokens = _array(loop.fed).copy(), np.empty((0, 0), np.int64)
        if len(loop.heads):
            tokens, results = results, last[:0]
        tables = map(_array, (loop.heads, loop.sharpness, loop.embeddings))
        closing = (_array(loop.weight), _array(loop.bias), fed, *tables, loop.activation, tokens)
        work += loop.weight.shape[1] * loop.weight.shape[2]
    arrays = (*map(_array, weights[:6]), weights.input_size, weights.activation)
    arguments = (arrays, lanes, _array(inputs), _array(controls), last, results, closing)

    shares = min(len(lanes), threads.available())
    if shares > 1:
        steps = lanes[:, at.LENGTH].cumsum()
        shares = min(shares, int(steps[-1]) * work // _WORK_PER_THREAD)
    if shares > 1:
        middles = steps - lanes[:, at.LENGTH] / 2
        cuts = np.searchsorted(middles, np.arange(1, shares) * steps[-1] / shares).tolist()
        spans = pairwise([0, *cuts, len(lanes)])
        list(threads.imap(lambda span: _run(*span, *arguments), spans, shares))
    else:
        _run(0, len(lanes), *arguments)
    return torch.from_numpy(last), torch.from_numpy(fed)
