"""From a clip's states to one row for the readout."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

import reservoir_torch as rt
from reservoir_torch.checks import choice, within

_SUMMARIES = "mean", "max", "last"
_STATES_AT_ONCE = {"cpu": 2**22, "cuda": 2**28}


@dataclass(frozen=True)
class Pooling:
    summary: str
    splits: Sequence[float]  # where one span ends and the next begins, as shares of the clip

    def __post_init__(self) -> None:
        choice("pooling.summary", self.summary, _SUMMARIES)
        if not isinstance(self.splits, list | tuple) or len(self.splits) > 100:
            raise ValueError(f"pooling.splits must be a list such as [0.1,0.5], got {self.splits}")
        for earlier, split in pairwise([0.0, *self.splits]):
            within("each of pooling.splits", split, float(earlier), 1.0)

    def __call__(self, states: Tensor, lengths: Tensor | None = None) -> Tensor:
        """(clips, frames, units) to (clips, spans * units)."""
        return rt.pool(states, lengths, self.summary, self.splits)


def pooled(
    reservoir: rt.Reservoir, frames: Tensor, lengths: Tensor | None, poolings: Sequence[Pooling]
) -> list[Tensor]:
    """The rows under each pooling, from one pass through the reservoir."""
    room = _STATES_AT_ONCE.get(frames.device.type, _STATES_AT_ONCE["cpu"])
    batch = max(room // (frames.shape[1] * reservoir.size), 2)
    rows = []
    for start in range(0, len(frames), batch):
        states, _ = reservoir(frames[start : start + batch])
        ends = None if lengths is None else lengths[start : start + batch]
        rows.append([pool(states, ends) for pool in poolings])
    return [torch.cat(parts) for parts in zip(*rows, strict=True)]
