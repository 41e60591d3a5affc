"""Many takes through a reservoir at once, a lane for each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

import reservoir_torch as rt
from tasks.drums.transcriber.onsets import Onsets
from tasks.drums.transcriber.takes import AnnotatedTake

# A CPU's states stay in its cache; a GPU needs many lanes, and few launches.
_CPU_LANES = 16
_GPU_LANES = 256
_CPU_VALUES = 2**23  # of states in one launch
_GPU_VALUES = 2**28
_MOST_TAPPED = 2**27  # values in a batch, unless one take has more


class Batch(NamedTuple):
    takes: Sequence[AnnotatedTake]
    onsets: Sequence[Onsets]  # of each take
    rows: Tensor  # of all the onsets, as `Taps` makes them, on the reservoir's device


def tapped(
    reservoir: rt.Reservoir,
    delays: Sequence[int],
    takes: Sequence[AnnotatedTake],
    with_frames: bool,
) -> Iterator[Batch]:
    """The states so many frames after each onset."""
    lanes = _CPU_LANES if reservoir.drive.is_cpu else _GPU_LANES
    onsets = [take.onsets(delays) for take in takes]
    counts = [len(found.frames) for found in onsets]
    ends = np.cumsum([0, *counts]) * len(delays) * reservoir.size
    first = 0
    while first < len(takes):
        fitting = int(ends.searchsorted(ends[first] + _MOST_TAPPED, "right")) - 1
        end = min(max(fitting, first + 1), first + lanes)
        group = takes[first:end]
        steps = [found.frames[:, None] + delays for found in onsets[first:end]]
        rows = _states(reservoir, group, steps)
        if with_frames:
            pairs = zip(group, steps, strict=True)
            frames = np.concatenate([take.frames.take(at, 0, mode="clip") for take, at in pairs])
            rows = torch.cat([rows, torch.from_numpy(frames).to(rows)], 2)
        yield Batch(group, onsets[first:end], rows.flatten(1))
        first = end


def _states(
    reservoir: rt.Reservoir, takes: Sequence[AnnotatedTake], wanted: Sequence[Array]
) -> Tensor:
    """(onsets, delays, units). `wanted` has the steps (onsets, delays) of each take."""
    device = reservoir.drive.device
    budget = _CPU_VALUES if device.type == "cpu" else _GPU_VALUES
    lengths = np.array([len(take.frames) for take in takes])
    span = max(budget // (len(takes) * max(reservoir.size, reservoir.input_size)), 1)
    steps = np.concatenate(wanted).ravel()
    lanes = np.repeat(range(len(takes)), [of_take.size for of_take in wanted])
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
        rows, due_lanes, due_steps = torch.from_numpy(places).to(device)  # in one copy
        result[rows] = states[due_lanes, due_steps]
    return result.view(-1, wanted[0].shape[1], reservoir.size)
