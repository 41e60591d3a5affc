"""From the network's scores to notes and to likelihoods."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from torch import Tensor

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.bass.thesis.encoding import DURATIONS, Encoding

# Clipped scores call some real notes impossible, so the likelihood mixes in this much of chance.
_FLOOR = 1e-3


@dataclass(frozen=True)
class Sampling:
    """Chances are scores clipped at zero, raised to `power`, and normalised.

    Kuqi's program draws the rest as one more pitch. It then outscores each single pitch, and at
    the fourth power nearly always wins; hence `Encoding.rest_first`.
    """

    encoding: Encoding
    power: float
    argmax: bool

    def __post_init__(self) -> None:
        checks.within("sampler.power", self.power, 1e-6, math.inf)

    def _with(self, **rule: Any) -> rt.Sampler:
        table = self.encoding.embeddings()
        cuts = [len(table) - DURATIONS]
        if self.encoding.rest_first:
            cuts.insert(0, self.encoding.first_pitch)
        with_rest, *others = table.tensor_split(cuts)
        heads = [rt.Head(len(part), part, **rule) for part in others]
        return rt.Sampler([rt.Head(len(with_rest), with_rest, rest=0, **rule), *heads])

    @cached_property
    def sampler(self) -> rt.Sampler:
        return self._with(temperature=0) if self.argmax else self._with(power=self.power)

    def log_likelihood(self, outputs: Tensor, targets: Tensor) -> float:
        """Nats a step, for the real rest, or the real pitch and duration."""
        sampler = self._with(power=self.power)
        truths = targets.split([head.size for head in sampler.heads], 1)
        total = 0.0
        for chances, truth in zip(sampler.probabilities(outputs.cpu()), truths, strict=True):
            real = (chances * truth).sum(1)[truth.any(1)]
            total += float(((1 - _FLOOR) * real + _FLOOR / truth.shape[1]).double().log().sum())
        return total / len(targets)
