"""Hidden layers between the reservoir and the readout, as they run on a stream of onsets.

They remember what the take's earlier onsets were like: a bright kick is more likely to hide a
hi-hat if hi-hats have been heard alone. `descent.py` has the same sums, with gradients.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt

LAYERS = "first", "second", "gates", "values", "joint"
MEMORY_SECONDS = 5.0
WIDEST_GATE = 4.0  # the logarithm of the most that one onset weighs in the memory


@rt.compiled(nogil=True, fastmath={"contract"})
def _affine(rows: Array, weight: Array, bias: Array) -> Array:
    """Not by BLAS, whose rounding depends on the number of rows."""
    result = np.empty((len(rows), len(bias)), np.float32)
    result[:] = bias
    for feature in range(len(weight)):
        weights = weight[feature]
        for row in range(len(rows)):
            value = rows[row, feature]
            sums = result[row]
            for output in range(len(sums)):
                sums[output] += value * weights[output]
    return result


@rt.compiled(nogil=True)
def _recall(gates: Array, values: Array, gaps: Array, sums: Array, weights: Array) -> Array:
    """(onsets, 2 * width): the values' leaky weighted mean, and its agreement with the newest."""
    width = len(sums)
    result = np.empty((len(gaps), 2 * width), np.float32)
    for onset, gap in enumerate(gaps):
        kept = math.exp(-gap / MEMORY_SECONDS)
        for i in range(width):
            weight = math.exp(min(gates[onset, i], WIDEST_GATE))
            sums[i] = kept * sums[i] + weight * values[onset, i]
            weights[i] = kept * weights[i] + weight
            mean = sums[i] / (weights[i] + 1)
            result[onset, i] = mean
            result[onset, width + i] = mean * math.tanh(values[onset, i])
    return result


class Affine(NamedTuple):
    """A layer's weights on the host, so that no hit waits for a GPU."""

    weight: Array  # (inputs, outputs)
    bias: Array

    @classmethod
    def of(cls, layer: rt.Ridge) -> Self:
        weight = layer.weight.float().numpy(force=True)
        bias = layer.bias.float().numpy(force=True)
        return cls(np.ascontiguousarray(weight.T), bias)

    def __call__(self, rows: Array) -> Array:
        return _affine(rows, self.weight, self.bias)


def width_of(layers: Mapping[str, rt.Ridge], features: int) -> int:
    """The number of their outputs, once it is checked that they fit each other."""
    inputs = {name: layers[name].weight.shape[1] for name in LAYERS}
    outputs = {name: layers[name].weight.shape[0] for name in LAYERS}
    expected = {
        "first": features,
        "second": outputs["first"],
        "gates": outputs["second"],
        "values": outputs["second"],
        "joint": outputs["second"] + 2 * outputs["gates"],
    }
    if inputs != expected or outputs["gates"] != outputs["values"]:
        raise ValueError("the hidden layers do not match each other and the reservoir")
    return outputs["joint"]


class Hidden:
    """Is given the onsets of one take, in order."""

    def __init__(self, layers: Mapping[str, Affine]) -> None:
        self._layers = layers
        self._sums = np.zeros(len(layers["gates"].bias))
        self._weights = np.zeros_like(self._sums)
        self._time = 0.0

    def __call__(self, rows: Array, times: Array) -> Array:
        """(onsets, features) and their seconds, to (onsets, width)."""
        layers = self._layers
        first = np.maximum(layers["first"](rows), 0)
        alone = np.maximum(layers["second"](first), 0)
        gaps = np.diff(times, prepend=self._time)
        self._time = times.max(initial=self._time)
        gates = layers["gates"](alone)
        values = layers["values"](alone)
        past = _recall(gates, values, gaps, self._sums, self._weights)
        return np.maximum(layers["joint"](np.hstack([alone, past])), 0)
