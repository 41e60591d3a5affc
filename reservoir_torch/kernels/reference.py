"""The recurrence in plain torch. It defines the result, and runs anywhere."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels.layout import Loop, Rule, Weights
from reservoir_torch.kernels.stages import Delay, Products, Program, Recur, Stage

FUNCTIONS = tuple(at.ACTIVATIONS.values())
_WORK_AT_ONCE = 2**22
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
    lane = torch.from_numpy(lanes).to(states.device).T
    time = torch.arange(states.shape[1])
    sequence_key = _mix(_mix(0, lane[at.SEED]), lane[at.SEQUENCE])
    keys = _mix(sequence_key[:, None], lane[at.STEP, :, None] + time.to(states.device))
    return _noise(keys.flatten(), states.flatten(0, 1)).view_as(states)


def _recurrent_product(weights: Weights, model: Tensor) -> Callable[[Tensor], Tensor]:
    size = weights.size
    links = weights.links[model]
    index = weights.indices[model].long()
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


def _sample(
    loop: Loop, heads: list[list[int]], scores: Tensor, key: Tensor
) -> tuple[Tensor, Tensor]:
    resting = torch.zeros_like(key, dtype=torch.bool)
    tokens = []
    fed = torch.zeros_like(loop.fed)
    start = 0
    for head, (size, rule, rest) in enumerate(heads):
        totals = chances(scores[:, start : start + size], rule, loop.sharpness[head]).cumsum(1)
        bits = _high_bits(_mix(key, torch.full_like(key, -1 - head)), 40)
        threshold = bits.to(scores.dtype) / 2**24 * totals[:, -1]
        token = (totals <= threshold[:, None]).sum(1).clamp(max=size - 1)
        fed = fed + loop.embeddings[start + token] * ~resting[:, None]
        tokens.append(token.masked_fill(resting, -1))
        resting = resting | (token == rest)
        start += size
    return torch.stack(tokens, 1), fed


def rotate(rotation: Tensor, direction: int = 1) -> Callable[[Tensor], Tensor]:
    """The product with diagonals (..., R, N) at the offsets `direction` * (d - 1)."""
    turns, size = rotation.shape[-2:]
    if not turns:
        return lambda x: x
    if turns == 1:
        return lambda x: rotation[..., 0, :] * x.roll(direction, -1)
    units = torch.arange(size, device=rotation.device)
    diagonal = (direction * (units[:, None] - units) + 1) % size
    matrix = rotation[..., diagonal, units]  # transposed
    return lambda x: (x[..., None, :] @ matrix)[..., 0, :]


class Moment(NamedTuple):
    """Where each lane stands at a step."""

    t: int
    running: Tensor  # (L, 1)
    lane: Tensor  # (10, L)

    def key(self, seed: Tensor | int = 0) -> Tensor:
        sequence_key = _mix(_mix(0, self.lane[at.SEED] + seed), self.lane[at.SEQUENCE])
        return _mix(sequence_key, self.lane[at.STEP] + self.t)


type Step = Callable[[Tensor, Moment], Tensor]
"""From the channels (L, C) to the features (L, F). It carries its own state."""


def _recur(stage: Recur, model: Tensor, controls: Tensor, state: Tensor) -> Step:
    weights = stage.weights
    recurrent = _recurrent_product(weights, model)
    rotated = rotate(weights.rotation[model])
    drive = (weights.drive * weights.gains[..., None])[model]
    leaks = weights.leaks[model]
    seeds = torch.from_numpy(stage.seeds).to(model.device)[model]
    controls = controls[:, stage.control : stage.control + len(at.CONTROLS)]
    noisy = bool(controls[:, at.NOISE].any())
    x = state[:, stage.state : stage.state + weights.size]

    def step(values: Tensor, now: Moment) -> Tensor:
        row = now.lane[at.CONTROL] + now.t * now.lane[at.CONTROL_STRIDE]
        settings = controls[row.where(now.running[:, 0], 0)]
        radius, leak, scale, feedback_scale, offset, noise = settings.split(1, 1)
        u = values[:, : weights.input_size]
        y = values[:, weights.input_size : weights.channels]
        scaled = torch.cat([scale * (u + offset), feedback_scale * y, torch.ones_like(scale)], 1)
        total = radius * recurrent(x) + (scaled[:, None] @ drive)[:, 0]
        if noisy:
            total = total + noise * _noise(now.key(seeds), x)
        rate = leak * leaks
        old = rotated(x)
        new = rate * FUNCTIONS[weights.activation](total) + (old - rate * old)
        return x.copy_(new.where(now.running, x))

    return step


def _delay(stage: Delay, state: Tensor) -> Step:
    past = state[:, stage.state : stage.state + stage.kept * stage.width]

    def step(values: Tensor, now: Moment) -> Tensor:
        line = torch.cat([past, values[:, : stage.width]], 1)
        past.copy_(line[:, stage.width :].where(now.running, past))
        return line.unflatten(1, (-1, stage.width))[:, :: stage.stride].flip(1).flatten(1)

    return step


def _stage(stage: Stage, model: Tensor, controls: Tensor, state: Tensor) -> Step:
    """It is given the buffer from its source on, and changes its part of `state` in place."""
    if isinstance(stage, Recur):
        return _recur(stage, model, controls, state)
    if isinstance(stage, Delay):
        return _delay(stage, state)
    if isinstance(stage, Products):
        return lambda values, _: values[:, stage.terms].prod(1)
    return lambda values, _: values[:, : stage.width].square()


def linear_outputs(loop: Loop, models: int | slice, features: Tensor, channels: Tensor) -> Tensor:
    """(L, T, O) before the activation, by one model's readout or by one for each of the L."""
    weight = loop.weight[models].unflatten(-2, (loop.groups, -1))
    seen = torch.cat([features, channels], 2)[..., : loop.groups * weight.shape[-1]]
    shares = seen.unflatten(2, (loop.groups, -1)).transpose(1, 2) @ weight.mT
    return shares.transpose(1, 2).flatten(2) + loop.bias[models].unsqueeze(-2)


def follow(step: Step, lanes: np.ndarray, inputs: Tensor, out: Tensor, loop: Loop | None) -> Tensor:
    """The time loop around any `step`. Returns what is fed next."""
    lane = torch.from_numpy(lanes).to(inputs.device).T
    fed = loop.fed if loop else inputs.new_zeros(len(lanes), 0)
    if loop:
        model = lane[at.MODEL]
        heads = loop.heads.tolist()
        lane_readouts = loop._replace(weight=loop.weight[model], bias=loop.bias[model])
        rescale = loop.rescale[model]

    results = []
    for t in range(lanes[:, at.LENGTH].max(initial=0)):
        now = Moment(t, (t < lane[at.LENGTH])[:, None], lane)
        row = (lane[at.SOURCE] + t).where(now.running[:, 0], 0)
        channels = torch.cat([inputs[row].where(now.running, 0), fed], 1)
        result = step(channels, now)
        if loop:
            result = linear_outputs(lane_readouts, slice(None), result[:, None], channels[:, None])[
                :, 0
            ]
            if loop.shocked:
                wanted = now.running & (t >= lane[at.SKIP, :, None])
                result += out[(lane[at.TARGET] + t - lane[at.SKIP]) * wanted[:, 0]] * wanted
            result = FUNCTIONS[loop.activation](result)
            if heads:
                result, next_fed = _sample(loop, heads, result, now.key())
            else:
                next_fed = result.repeat(1, fed.shape[1] // result.shape[1])
            fed = (next_fed * rescale[:, 0] + rescale[:, 1]).where(now.running, fed)
        results.append(result)

    if results:
        time = torch.arange(len(results), device=inputs.device)[:, None]
        kept = (time >= lane[at.SKIP]) & (time < lane[at.LENGTH])
        out[(lane[at.TARGET] + time - lane[at.SKIP])[kept]] = torch.stack(results)[kept]
    return fed.clone()


def piece_length(program: Program, steps: int, like: Tensor) -> int:
    """A step's launches take as long for many lanes as for one."""
    return steps * program.work // _WORK_AT_ONCE


def forward_loop(
    program: Program,
    lanes: np.ndarray,
    inputs: Tensor,
    controls: Tensor,
    state: Tensor,
    out: Tensor,
    loop: Loop | None = None,
) -> tuple[Tensor, Tensor]:
    """Run the lanes; `layout` describes the arguments."""
    model = torch.from_numpy(lanes[:, at.MODEL]).to(state.device)
    state = state.clone()
    steps = [_stage(stage, model, controls, state) for stage in program.stages]

    def step(channels: Tensor, now: Moment) -> Tensor:
        buffer = channels.new_zeros(len(channels), program.length)
        buffer[:, program.features : program.features + program.channels] = channels
        for stage, run in zip(program.stages, steps, strict=True):
            values = run(buffer[:, stage.source :], now)
            buffer[:, stage.target : stage.target + values.shape[1]] = values
        return buffer[:, : program.features]

    return state, follow(step, lanes, inputs, out, loop)


def backward_loop(
    weights: Weights,
    lengths: np.ndarray,
    rates: Tensor,
    first: Tensor,
    states: Tensor,
    rotated: Tensor,
    grads: Tensor,
    last: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """The time loop of the backward pass; `gradients` describes it."""
    ends = torch.from_numpy(lengths).to(first.device)
    carry = last.clone()
    recurrent = _recurrent_product(weights, torch.zeros_like(ends))
    rotated_back = rotate(weights.rotation[0], -1)
    deltas = torch.zeros_like(states)
    dots = torch.zeros_like(rates)
    for t in reversed(range(lengths.max(initial=0))):
        running = (t < ends)[:, None]
        old = states[:, t - 1] if t else first
        radius, leak = rates[:, t].split(1, 1)
        before = rotated[:, t] if weights.rotation.shape[1] else old
        state_grad = (carry + grads[:, t]).where(running, 0)
        moved = (states[:, t] - before) / leak
        h = before + moved / weights.leaks
        if weights.activation == at.RELU:
            slope = h * leak * weights.leaks > at.rounding(h.dtype) * before.abs()
        else:
            slope = _SLOPES[weights.activation](h).clamp(min=0)
        deltas[:, t] = state_grad * leak * weights.leaks * slope
        product = recurrent(deltas[:, t])
        dots[:, t] = torch.stack([product * old, state_grad * moved], 1).sum(2)
        kept = rotated_back(state_grad - state_grad * leak * weights.leaks)
        carry = (kept + radius * product).where(running, carry)
    return deltas, dots, carry
