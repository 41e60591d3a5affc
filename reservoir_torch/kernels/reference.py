"""The recurrence in plain torch. It defines the result, and runs anywhere."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels.layout import Loop, Rule, Weights

_FUNCTIONS = tuple(at.ACTIVATIONS.values())
_SLOPES = lambda h: 1 - h * h, lambda h: h - h * h, torch.ones_like


def _signed(constant: int) -> int:
    return constant - 2**64


def _high_bits(bits: Tensor, shift: int) -> Tensor:
    return (bits >> shift) & ((1 << (64 - shift)) - 1)


def _mix(key: Tensor | int, counter: Tensor) -> Tensor:
    bits = key + (counter + 1) * _signed(at.GOLDEN)
    bits = (bits ^ _high_bits(bits, 30)) * _signed(at.MIX_A)
    bits = (bits ^ _high_bits(bits, 27)) * _signed(at.MIX_B)
    return bits ^ _high_bits(bits, 31)


def _noise(key: Tensor, like: Tensor) -> Tensor:
    bits = _mix(key[:, None], torch.arange(like.shape[1], device=like.device))
    total = torch.stack([(bits >> shift) & 0xFFFF for shift in (0, 16, 32, 48)]).sum(0)
    return (total - at.NOISE_MEAN).to(like.dtype) * at.NOISE_SCALE


def noise_of(lanes: np.ndarray, states: Tensor) -> Tensor:
    """What was drawn for `states` (L, T, N), at a level of 1."""
    lane, time = torch.from_numpy(lanes).to(states.device).T, torch.arange(states.shape[1])
    sequence_key = _mix(_mix(0, lane[at.SEED]), lane[at.SEQUENCE])
    keys = _mix(sequence_key[:, None], lane[at.STEP, :, None] + time.to(states.device))
    return _noise(keys.flatten(), states.flatten(0, 1)).view_as(states)


def _recurrent_product(weights: Weights, model: Tensor) -> Callable[[Tensor], Tensor]:
    size = weights.leaks.shape[1]
    links, index = weights.links[model], weights.indices[model].long()
    if not weights.row_starts.shape[1]:
        shape = (*index.shape, size)
        columns = ((index[..., None] + torch.arange(size, device=index.device)) % size).flatten(1)
        return lambda x: (links * x.gather(1, columns)).view(shape).sum(1)
    places = torch.arange(index.shape[1], device=index.device).repeat(len(model), 1)
    ends = weights.row_starts[model, 1:].long()
    rows = torch.searchsorted(ends, places, right=True).clamp(max=size - 1)  # padding is zero
    return lambda x: torch.zeros_like(x).scatter_add(1, rows, links * x.gather(1, index))


def chances(scores: Tensor, rule: int, sharpness: Tensor | float) -> Tensor:
    """One head's probabilities, up to a factor."""
    best, where = scores.max(-1, keepdim=True)
    certain = torch.zeros_like(scores).scatter(-1, where, 1.0)
    if rule == Rule.POWER:
        return torch.where(best > 0, (scores / best).clamp(min=0) ** sharpness, certain)
    return ((scores - best) * sharpness).exp() if rule == Rule.SOFTMAX else certain


def _sample(loop: Loop, heads: list[list[int]], scores: Tensor, key: Tensor) -> list[Tensor]:
    resting = torch.zeros_like(key, dtype=torch.bool)
    tokens, fed, start = [], torch.zeros_like(loop.fed), 0
    for head, (size, rule, rest) in enumerate(heads):
        totals = chances(scores[:, start : start + size], rule, loop.sharpness[head]).cumsum(1)
        bits = _high_bits(_mix(key, torch.full_like(key, -1 - head)), 40)
        threshold = bits.to(scores.dtype) / 2**24 * totals[:, -1]
        token = (totals <= threshold[:, None]).sum(1).clamp(max=size - 1)
        fed = fed + loop.embeddings[start + token] * ~resting[:, None]
        tokens.append(token.masked_fill(resting, -1))
        resting = resting | (token == rest)
        start += size
    return [torch.stack(tokens, 1), fed]


def advance(
    weights: Weights,
    lanes: np.ndarray,
    inputs: Tensor,
    controls: Tensor,
    state: Tensor,
    out: Tensor,
    loop: Loop | None = None,
) -> tuple[Tensor, Tensor]:
    """Run the lanes; `layout` describes the arguments."""
    lane = torch.from_numpy(lanes).to(state.device).T
    model, input_size = lane[at.MODEL], weights.input_size
    recurrent = _recurrent_product(weights, model)
    drive = (weights.drive * weights.gains[..., None])[model]
    leaks = weights.leaks[model]
    sequence_key = _mix(_mix(0, lane[at.SEED]), lane[at.SEQUENCE])
    noisy = bool(controls[:, at.NOISE].any())
    fed = loop.fed if loop else state[:, :0]
    if loop:
        readout, intercept, heads = loop.weight[model], loop.bias[model], loop.heads.tolist()

    results = []
    for t in range(lanes[:, at.LENGTH].max(initial=0)):
        running = (t < lane[at.LENGTH])[:, None]
        row = torch.where(running[:, 0], lane[at.SOURCE] + t, 0)
        control_row = torch.where(running[:, 0], lane[at.CONTROL] + t * lane[at.CONTROL_STRIDE], 0)
        radius, leak, scale, feedback_scale, offset, noise = controls[control_row].split(1, 1)
        key = _mix(sequence_key, lane[at.STEP] + t)

        channels = torch.cat([torch.where(running, inputs[row], 0), fed], 1)
        u, y = channels[:, :input_size], channels[:, input_size:]
        scaled = torch.cat([scale * (u + offset), feedback_scale * y, torch.ones_like(scale)], 1)
        total = radius * recurrent(state) + (scaled[:, None] @ drive)[:, 0]
        if noisy:
            total = total + noise * _noise(key, state)
        rate = leak * leaks
        result = rate * _FUNCTIONS[weights.activation](total) + (state - rate * state)
        state = torch.where(running, result, state)

        if loop:
            features = torch.cat([state, u], 1)[:, : readout.shape[2], None]
            result = _FUNCTIONS[loop.activation]((readout @ features)[..., 0] + intercept)
            if heads:
                result, next_fed = _sample(loop, heads, result, key)
            else:
                next_fed = result.repeat(1, fed.shape[1] // result.shape[1])
            fed = torch.where(running, next_fed, fed)
        results.append(result)

    if results:
        time = torch.arange(len(results), device=state.device)[:, None]
        kept = (time >= lane[at.SKIP]) & (time < lane[at.LENGTH])
        out[(lane[at.TARGET] + time - lane[at.SKIP])[kept]] = torch.stack(results)[kept]
    return state.clone(), fed.clone()


def retreat(
    weights: Weights,
    lengths: np.ndarray,
    rates: Tensor,
    first: Tensor,
    states: Tensor,
    grads: Tensor,
    last: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """The time loop of the backward pass; `gradients` describes it."""
    ends, carry = torch.from_numpy(lengths).to(first.device), last.clone()
    recurrent = _recurrent_product(weights, torch.zeros_like(ends))
    deltas, dots = torch.zeros_like(states), torch.zeros_like(rates)
    for t in reversed(range(lengths.max(initial=0))):
        running, old = (t < ends)[:, None], states[:, t - 1] if t else first
        radius, leak = rates[:, t].split(1, 1)
        own, moved = (carry + grads[:, t]).where(running, 0), (states[:, t] - old) / leak
        slope = _SLOPES[weights.activation](old + moved / weights.leaks).clamp(min=0)
        deltas[:, t] = own * leak * weights.leaks * slope
        product = recurrent(deltas[:, t])
        dots[:, t] = torch.stack([product * old, own * moved], 1).sum(2)
        carry = (own - own * leak * weights.leaks + radius * product).where(running, carry)
    return deltas, dots, carry
