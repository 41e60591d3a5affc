"""Many takes through a reservoir at once, a lane for each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

import reservoir_torch as rt
from tasks.drums.transcriber.takes import Take

# A CPU's states stay in its cache; a GPU needs many lanes, and few launches.
_CPU_LANES, _GPU_LANES = 16, 256
_CPU_VALUES, _GPU_VALUES = 2**23, 2**28  # of states in one launch
_MOST_TAPPED = 2**27  # values in a batch, unless one take has more


class Batch(NamedTuple):
    takes: Sequence[Take]
    states: Tensor  # (the takes' onsets, delays, units), on the reservoir's device


def tapped(
    reservoir: rt.Reservoir, delays: Sequence[int], takes: Sequence[Take]
) -> Iterator[Batch]:
    """The states so many frames after each onset. Past a take's end they are zero."""
    lanes = _CPU_LANES if reservoir.drive.is_cpu else _GPU_LANES
    ends = np.cumsum([0, *(len(take.onsets) for take in takes)]) * len(delays) * reservoir.size
    first = 0
    while first < len(takes):
        fitting = int(ends.searchsorted(ends[first] + _MOST_TAPPED, "right")) - 1
        end = min(max(fitting, first + 1), first + lanes)
        yield Batch(takes[first:end], _states(reservoir, delays, takes[first:end]))
        first = end


def _states(reservoir: rt.Reservoir, delays: Sequence[int], takes: Sequence[Take]) -> Tensor:
    device = reservoir.drive.device
    budget = _CPU_VALUES if device.type == "cpu" else _GPU_VALUES
    lengths = np.array([len(take.frames) for take in takes])
    span = max(budget // (len(takes) * max(reservoir.size, reservoir.input_size)), 1)
    steps = np.concatenate([take.onsets[:, None] + delays for take in takes]).ravel()
    lanes = np.repeat(range(len(takes)), [len(take.onsets) * len(delays) for take in takes])
    result = reservoir.drive.new_zeros(len(steps), reservoir.size)
    state = None
    for start in range(0, lengths.max(), span):
        left = (lengths - start).clip(0, span)
        frames = np.zeros((len(takes), left.max(), reservoir.input_size), np.float32)
        for lane, take in zip(frames, takes, strict=True):
            part = take.frames[start : start + span, : reservoir.input_size]
            lane[: len(part)] = part
        states, state = reservoir(torch.from_numpy(frames), state, left.tolist(), step=start)
        due = np.flatnonzero((steps >= start) & (steps < start + left.max()))
        places = np.stack([due, lanes[due], steps[due] - start])
        rows, own_lanes, own_steps = torch.from_numpy(places).to(device)
        result[rows] = states[own_lanes, own_steps]
    return result.view(-1, len(delays), reservoir.size)
