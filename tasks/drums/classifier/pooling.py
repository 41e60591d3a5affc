"""From a clip's states to one row for the readout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

import reservoir_torch as rt
from tasks.common.checks import one_of, within

_SUMMARIES: dict[str, Callable[[Tensor], Tensor]] = {
    "mean": lambda states: states.mean(1),
    "max": lambda states: states.amax(1),
    "last": lambda states: states[:, -1],
}
_STATES_AT_ONCE = {"cpu": 2**22, "cuda": 2**28}


@dataclass(frozen=True)
class Pooling:
    summary: str
    splits: Sequence[float]  # where one span ends and the next begins, as shares of the clip

    def __post_init__(self) -> None:
        one_of("pooling.summary", self.summary, _SUMMARIES)
        if not isinstance(self.splits, list | tuple) or len(self.splits) > 100:
            raise ValueError(f"pooling.splits must be a list such as [0.1,0.5], got {self.splits}")
        for earlier, split in pairwise([0.0, *self.splits]):
            within("each of pooling.splits", split, float(earlier), 1.0)

    def __call__(self, states: Tensor) -> Tensor:
        """(clips, frames, units) to (clips, spans * units)."""
        frames = states.shape[1]
        starts = [min(round(split * frames), frames - 1) for split in (0, *self.splits)]
        spans = (
            states[:, start : max(end, start + 1)] for start, end in pairwise([*starts, frames])
        )
        return torch.cat([*map(_SUMMARIES[self.summary], spans)], 1)


def pooled(reservoir: rt.Reservoir, frames: Tensor, poolings: Sequence[Pooling]) -> list[Tensor]:
    """The rows under each pooling, from one pass through the reservoir."""
    room = _STATES_AT_ONCE.get(frames.device.type, _STATES_AT_ONCE["cpu"])
    batches = frames.split(max(room // (frames.shape[1] * reservoir.size), 2))
    rows = [[pool(states) for pool in poolings] for states, _ in map(reservoir, batches)]
    return [torch.cat(parts) for parts in zip(*rows, strict=True)]
