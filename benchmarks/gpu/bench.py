"""What every job is given."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from benchmarks.timing import best_of

Call = Callable[[], object]


class Bench(NamedTuple):
    device: str
    scale: float = 1  # of the jobs' sizes; less for a trial run
    songs: Path | None = None  # for the bass; synthetic ones by default

    def seconds(self, call: Call, budget: float = 1, warm_up: Call | None = None) -> float:
        def finished(function: Call = call) -> None:
            function()
            torch.get_device_module(self.device).synchronize()

        finished(warm_up or call)
        return best_of(finished, repeats=50, budget=budget * self.scale, warmups=0)

    def noise(self, *shape: int) -> Tensor:
        return torch.randn(*shape, generator=torch.Generator().manual_seed(0)).to(self.device)

    def scaled(self, count: int, least: int = 2) -> int:
        return max(round(count * self.scale), least)
