"""A mapping from inputs to outputs, and its file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.common import models, networks
from tasks.mapping import settings as mapping_settings
from tasks.mapping.settings import MAX_CHANNELS

TASK = "mapping"
LAYERS = "input", "reservoir", "feedback", "bias", "output", "output_bias"


class Widths(NamedTuple):
    """How many values go into a mapping at each step, and how many come out."""

    inputs: int
    outputs: int


@dataclass(frozen=True)
class Mapper:
    """A network, with the ranges of its inputs and outputs. `train` makes one; a `Player` plays it.

    It never changes: methods return another, so one that is playing can be left alone.

    Attributes:
        esn: the network, which works in its own units.
        settings: those that it was made with, as in conf/mapping/mapping.yaml.
        inputs: converts between the user's inputs and the network's.
        outputs: likewise for the outputs.
        playing: the server's options, each with the arguments of its message.
    """

    esn: rt.ESN
    settings: Mapping[str, Any]
    inputs: rt.Scale
    outputs: rt.Scale
    playing: Mapping[str, list[float]] = field(default_factory=dict)

    @classmethod
    def random(cls, inputs: int, outputs: int, **given: object) -> Self:
        """One with an untrained readout, to explore. `given` are settings, as for `train`."""
        checks.within("the number of inputs", inputs, 1, MAX_CHANNELS)
        checks.within("the number of outputs", outputs, 1, MAX_CHANNELS)
        settings = mapping_settings.checked(given)
        esn = networks.build(inputs, outputs, mapping_settings.network(settings, outputs), "cpu")
        rng = np.random.default_rng(settings["seed"])
        shape = (outputs, settings["size"])
        weights = rng.uniform(*settings["output_range"], size=shape)
        is_connected = rng.random(shape) < settings["output_density"]
        esn.readout.assign(np.where(is_connected, weights, 0), np.zeros(outputs))
        return cls(esn, settings, rt.Scale.none(inputs), rt.Scale.none(outputs))

    @cached_property
    def widths(self) -> Widths:
        """The numbers of inputs and outputs."""
        return Widths(self.esn.reservoir.input_size, self.esn.readout.output_size)

    def weights(self) -> dict[str, Array]:
        """Copies of the weights, by layer.

        They are `input` (units, inputs), `reservoir` (units, units), `feedback` (units, outputs),
        `bias` (units,), `output` (outputs, units) and `output_bias` (outputs,). Without feedback,
        that layer is (units, 0).
        """
        dense = self.esn.reservoir.dense_weights()
        output, output_bias = self.esn.readout.parameters()
        tensors = {
            "input": dense.input,
            "reservoir": dense.recurrent,
            "feedback": dense.feedback,
            "bias": dense.bias,
            "output": output,
            "output_bias": output_bias,
        }
        return {layer: tensor.numpy(force=True).copy() for layer, tensor in tensors.items()}

    def with_weights(self, layer: str, values: Array) -> Self:
        """A copy with other weights in one layer, of the shape that `weights` gives."""
        checks.choice("a layer", layer, LAYERS)
        weights = self.weights()
        shape = weights[layer].shape
        if np.shape(values) != shape:
            raise ValueError(f"the {layer} weights must have shape {shape}, got {np.shape(values)}")
        weights[layer] = np.asarray(values, float)
        reservoir = self.esn.reservoir
        if layer not in ("output", "output_bias"):
            reservoir = reservoir.with_weights(
                weights["reservoir"], weights["input"], weights["bias"], weights["feedback"]
            )
        esn = self.esn.around(reservoir, self.esn.alpha)
        esn.readout.assign(weights["output"], weights["output_bias"])
        return replace(self, esn=esn)

    def save(self, path: models.PathLike) -> None:
        """Writes a safetensors file, for `load` or the server."""
        about = {
            "settings": self.settings,
            "playing": self.playing,
            "inputs": self.inputs.tolist(),
            "outputs": self.outputs.tolist(),
        }
        models.save(self.esn, path, TASK, about)

    @classmethod
    def load(cls, path: models.PathLike) -> Self:
        """Reads what `save` wrote. Raises ValueError for any other file."""
        with models.opened(path, TASK) as (esn, about):
            inputs = rt.Scale(*about["inputs"])
            outputs = rt.Scale(*about["outputs"])
            settings = mapping_settings.checked(about["settings"])
            mapper = cls(esn.double(), settings, inputs, outputs, dict(about["playing"]))
            if mapper.widths != Widths(len(inputs), len(outputs)):
                raise ValueError("the ranges do not match the network")
            return mapper
