"""A mapping from inputs to outputs, and its file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.common import models, networks
from tasks.mapping import settings as table

TASK = "mapping"
LAYERS = "input", "reservoir", "feedback", "bias", "output", "output_bias"


@dataclass(frozen=True)
class Mapper:
    """It never changes: methods return another, so one that is playing can be left alone."""

    esn: rt.ESN
    settings: Mapping[str, Any]
    inputs: rt.Scale
    outputs: rt.Scale
    playing: Mapping[str, Any] = field(default_factory=dict)  # the live instrument's options

    @classmethod
    def random(cls, inputs: int, outputs: int, **given: Any) -> Self:
        """With an untrained readout, to explore."""
        for name, count in (("inputs", inputs), ("outputs", outputs)):
            checks.within(f"the number of {name}", count, 1, table.MAX_CHANNELS)
        settings = table.checked(given)
        esn = networks.build(inputs, outputs, table.network(settings, outputs), "cpu")
        rng = np.random.default_rng(settings["seed"])
        shape = (outputs, settings["size"])
        weight = rng.uniform(*settings["output_range"], size=shape)
        esn.readout.assign(
            weight * (rng.random(shape) < settings["output_density"]), weight[:, 0] * 0
        )
        return cls(esn, settings, rt.Scale.none(inputs), rt.Scale.none(outputs))

    @property
    def widths(self) -> tuple[int, int]:
        return self.esn.reservoir.input_size, self.esn.readout.output_size

    def weights(self) -> dict[str, Array]:
        """The matrix of each of LAYERS, with a row for each unit or output that it feeds."""
        dense = self.esn.reservoir.dense_weights()
        readout = self.esn.readout
        matrices = dense.input, dense.recurrent, dense.feedback, dense.bias, *readout.parameters()
        return {k: m.numpy(force=True).copy() for k, m in zip(LAYERS, matrices, strict=True)}

    def with_weights(self, layer: str, values: Array) -> Self:
        matrices = self.weights()
        reservoir = self.esn.reservoir
        if np.shape(values) != (shape := matrices[checks.choice("a layer", layer, LAYERS)].shape):
            raise ValueError(f"the {layer} weights must have shape {shape}, got {np.shape(values)}")
        matrices[layer] = np.asarray(values, float)
        if not layer.startswith("output"):
            order = "reservoir", "input", "bias", "feedback"
            reservoir = reservoir.with_weights(*(matrices[name] for name in order))
        esn = self.esn.around(reservoir, self.esn.alpha)
        esn.readout.assign(matrices["output"], matrices["output_bias"])
        return replace(self, esn=esn)

    def save(self, path: models.PathLike) -> None:
        scales = {name: getattr(self, name).tolist() for name in ("inputs", "outputs")}
        about = {"settings": self.settings, "playing": self.playing, **scales}
        models.save(self.esn, path, TASK, about)

    @classmethod
    def load(cls, path: models.PathLike) -> Self:
        with models.opened(path, TASK) as (esn, about):
            inputs, outputs = (rt.Scale(*about[name]) for name in ("inputs", "outputs"))
            settings = table.checked(about["settings"])
            playing = dict(about["playing"])
            mapper = cls(esn.double(), settings, inputs, outputs, playing)
            if (len(inputs), len(outputs)) != mapper.widths:
                raise ValueError("the ranges do not match the network")
            return mapper
