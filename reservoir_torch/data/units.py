"""From a user's inputs to the scaled channels that a model's layer is fed."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self, final

import numpy as np
import torch
from torch import Tensor

from reservoir_torch.data.examples import Examples
from reservoir_torch.data.scale import Scale
from reservoir_torch.data.sequences import Sequences
from reservoir_torch.kernels import to_device
from reservoir_torch.support import checks
from reservoir_torch.support.configured import Revision, Settings

type Normalise = bool | Scale | None

_FAR = 100  # spreads; a reservoir that is driven so hard is saturated


@final
class Units:
    """A scale for the input channels, and then the feedback channels.

    Attributes:
        measures: whether each fit measures the scale anew.
        scale: None until then.
        differences: how many of the last inputs are fed as changes from step to step.
    """

    def __init__(self, inputs: int, feedback: int, differences: int = 0) -> None:
        self.inputs = inputs
        self.feedback = feedback
        self.differences = differences
        self.measures = False
        self._scale: Scale | None = None

    @property
    def scale(self) -> Scale | None:
        return self._scale

    @scale.setter
    def scale(self, scale: Scale | None) -> None:
        channels = self.inputs + self.feedback
        if scale is not None and len(scale) != channels:
            raise ValueError(f"the scale has {len(scale)} channels, but the model has {channels}")
        self._scale = scale
        Revision.advance()

    def settings(self) -> Settings:
        return {"measures": self.measures, "scale": self.scale.tolist() if self.scale else None}

    def adopt(self, settings: Mapping[str, Any]) -> None:
        self.measures = checks.flag("normalise", settings["measures"])
        self.scale = None if settings["scale"] is None else Scale(*settings["scale"])

    def afresh(self) -> Self:
        """A copy that has forgotten what it measured."""
        other = copy(self)
        other._scale = None if self.measures else self._scale
        return other

    @property
    def rescales(self) -> bool:
        return self.scale is not None and not self.scale.is_none

    def inward(self, rows: Tensor, like: Tensor, first: int = 0) -> Tensor:
        """`rows` (..., K) of the channels from the `first` on, for a layer that is `like`."""
        if self.scale is not None and not self.scale.is_none:
            rows = self.scale.inward(rows, first)
        return checks.cast(rows, like)

    def scaled(self, u: Tensor) -> Tensor:
        """All the inputs (..., T, K) from the start, with their gradients."""
        if self.differences:
            levels = self.levels(u)
            changes = levels - torch.cat([levels[..., :1, :], levels[..., :-1, :]], -2)
            u = torch.cat([u[..., : self.inputs - self.differences], changes], -1)
        return self.scale.inward(u) if self.scale is not None and self.rescales else u

    def levels(self, rows: Tensor) -> Tensor:
        """Of all the inputs (..., K), those that are differenced."""
        return rows[..., self.inputs - self.differences : self.inputs]

    def changes(self, inputs: Sequences, before: Tensor | None = None) -> Tensor:
        """All the inputs, differenced. With no levels `before` (B, O), the first change is 0."""
        if not self.differences or not len(inputs.values):
            return inputs.values
        rows = inputs.values.clone()
        levels = self.levels(inputs.values)
        if before is None:
            before = levels[to_device(inputs.starts.clip(max=len(rows) - 1), rows.device)]
        self.levels(rows).sub_(inputs.delayed(levels, before))
        return rows

    def _fed_back(self, examples: Examples) -> Tensor | None:
        """What is forced on the feedback channels; the targets are yet to be delayed."""
        fed = examples.feedback
        if fed is None and self.feedback:
            fed = examples.targets
            if examples.weights is not None:
                name = "the target has gaps, but is fed back; give feedback= without any. It"
                checks.finite(name, examples.inputs.zero_padding(fed))
        if fed is not None and fed.shape[1] != self.feedback:
            raise ValueError(
                f"the reservoir has {self.feedback} feedback channels, "
                f"but would be fed {fed.shape[1]}"
            )
        return fed

    def rows_of(self, group: Sequence[Examples]) -> list[Tensor]:
        """What a scale is measured on: the rows of the inputs, and those of any feedback."""
        inputs = []
        feedback = []
        for examples in group:
            inputs.append(examples.inputs.unpadded(self.changes(examples.inputs)))
            fed = self._fed_back(examples)
            if fed is not None:
                feedback.append(examples.inputs.unpadded(fed))
        return [
            torch.cat(rows) if len(rows) > 1 else rows[0] for rows in (inputs, feedback) if rows
        ]

    def measure(self, rows: Sequence[Tensor], series: bool) -> None:
        """Take the scale of `rows_of` some examples; `series` is whether they were one sequence."""
        scales = [Scale.of(part, series) for part in rows]
        centres = np.concatenate([scale.centre for scale in scales])
        self.scale = Scale(centres, np.concatenate([scale.spread for scale in scales]))

    def check_series(self, examples: Examples) -> None:
        """Refuse differences from one channel, if the targets plainly continue another."""
        continued = examples.continued_by()
        in_place = continued[self.inputs - self.differences :].diagonal()
        astray = np.argwhere(continued & ~in_place)
        if len(astray):
            channel, output = astray[0]
            raise ValueError(
                f"differences take the series from the last {self.differences} input(s), in the "
                f"targets' order, but target {output} continues input {channel}: move it there"
            )

    def check_reach(self, examples: Examples) -> None:
        """Refuse further examples that the measured scale is far too small for."""
        scale = self.scale or Scale.none(self.inputs + self.feedback)
        first = 0
        for rows in self.rows_of([examples]):
            sample = rows[:: len(rows) // 256 + 1]
            typical = scale.inward(sample, first).abs().mean(0).nan_to_num()
            far = (typical > _FAR).nonzero()
            if len(sample) and len(far):
                channel = int(far[0])
                raise ValueError(
                    f"channel {first + channel} is about {float(typical[channel]):.3g} times as "
                    "large as in the first data, on which its units were measured: fit on all the "
                    "data at once, or give the model normalise=rt.Scale.of(typical_rows)"
                )
            first += rows.shape[1]

    def teacher_forced(self, examples: Examples, like: Tensor) -> Examples:
        """With all the channels scaled, and the targets as they are learned."""
        inputs = examples.inputs
        targets = examples.targets
        channels = self.inward(self.changes(inputs), like)
        fed = self._fed_back(examples)
        if fed is not None:
            fed = self.inward(fed, like, self.inputs)
            fed = inputs.delayed(fed) if examples.feedback is None else fed
            channels = torch.cat([channels, fed], 1)
        if self.differences:
            targets = targets - self.levels(inputs.values).to(targets.device)
        scaled = replace(examples, inputs=inputs.holding(channels), targets=targets, feedback=None)
        return scaled.beside(like)
