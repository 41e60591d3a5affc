"""Playing a mapping: bent by the performer, smoothed, clamped, and never NaN."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy import ndarray as Array
from scipy.signal import lfilter

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.mapping.mapper import Mapper

# What each bend acts on, and its value at rest. Those that rest at 1 multiply; the others add.
BENDS = {
    "reservoir_scale": ("spectral_radius", 1.0),
    "input_scale": ("input_scaling", 1.0),
    "input_bias": ("input_offset", 0.0),
    "feedback_scale": ("feedback_scaling", 1.0),
    "leak_scale": ("leak_rate", 1.0),
    "noise": ("noise", 0.0),
}
LARGEST = 1e30  # of an output: finite as an OSC float, with room to spare

_LIMITS = {"spectral_radius": (0, 1e6), "leak_rate": (1e-6, 1), "noise": (0, 1e6)}
_BRISK = 0.04  # a step's change in an input, of -1..1, that gives an energy of 0.76
_ENERGY_STEPS = 20


def _lagged(rows: Array, last: Array | float, steps: float) -> Array:
    """One pole, going on from `last`."""
    kept = math.exp(-1 / steps)
    if len(rows) == 1:  # lfilter would take a tenth of a live step
        return kept * last + (1 - kept) * rows
    return lfilter([1 - kept], [1, -kept], rows - last, 0) + last


class Player:
    """Is called with one piece of input after another. Its attributes can be set at any time.

    Attributes:
        bends: values for any of BENDS.
        follow: for any of BENDS, how much is added at full energy. The energy goes from 0 to 1
            with how fast the inputs move.
        smooth: the time constant of the outputs, in steps.
        clamp: the lowest and highest output.
    """

    def __init__(self, mapper: Mapper) -> None:
        self._stream = mapper.esn.stream()
        self.mapper = mapper
        self.bends: Mapping[str, Any] = {}
        self.follow: Mapping[str, float] = {}
        self.smooth = 0.0
        self.clamp = (-LARGEST, LARGEST)
        self.reset()

    def reset(self) -> None:
        self._stream.reset()
        self.energy = np.zeros(1)  # at each step of the last call
        self._input: Array | None = None
        self._output: Array | None = None

    def take_over(self, other: "Player") -> None:
        """Go on where `other` is, as far as its shape allows, so that a change makes no click."""
        if other.mapper.widths == self.mapper.widths:
            self.energy = other.energy
            self._input = other._input
            self._output = other._output
        if len(state := other.activations) == self.mapper.esn.reservoir.size:
            self._stream.resume(state[None], None, other._stream.step)

    @property
    def activations(self) -> Array:
        state = self._stream.state
        return np.zeros(self.mapper.esn.reservoir.size) if state is None else np.asarray(state[0])

    def __call__(self, inputs: Any, **bends: Any) -> Array:
        """(T, inputs) to (T, outputs). A bend is one value, or one for each step."""
        rows = np.asarray(inputs, float)
        (width, outputs) = self.mapper.widths
        if rows.ndim != 2 or rows.shape[1] != width or not len(rows):
            raise ValueError(f"the inputs must have shape (steps, {width}), got {rows.shape}")
        if not np.isfinite(rows).all():
            raise ValueError("the inputs have NaN or infinity")
        rows = self.mapper.inputs.inward(rows).clip(-1e6, 1e6)
        controls = self._controls(rows, {**self.bends, **bends})
        self._input = rows[-1:]
        try:
            raw = self._stream(rows, controls=controls).numpy()
            result = self.mapper.outputs.outward(np.fmin(np.fmax(raw, -LARGEST), LARGEST))
        except rt.DivergenceError:  # it holds the last output, and starts again from rest
            self._stream.reset()
            last = self.mapper.outputs.centre if self._output is None else self._output
            result = np.broadcast_to(last, (len(rows), outputs))
        result = result.clip(*self.clamp)
        if self.smooth:
            last = result[0] if self._output is None else self._output
            result = _lagged(result, last, self.smooth).clip(*self.clamp)
        self._output = result[-1]
        return result

    def _controls(self, rows: Array, bends: Mapping[str, Any]) -> dict[str, Any]:
        if self.follow:
            before = np.concatenate([rows[:1] if self._input is None else self._input, rows[:-1]])
            speeds = np.tanh(abs(rows - before).max(1) / _BRISK)
            self.energy = _lagged(speeds, self.energy[-1], _ENERGY_STEPS)
        controls = {}
        for name in {*bends, *self.follow}:
            control, rest = BENDS[checks.choice("a bend", name, BENDS)]
            value = bends.get(name, rest)
            trained = getattr(self.mapper.esn.reservoir, control)
            if name in self.follow:
                value = value + self.follow[name] * self.energy
            low, high = _LIMITS.get(control, (-1e6, 1e6))
            value = np.multiply(value, trained) if rest else np.add(value, trained)
            controls[control] = np.minimum(np.maximum(value, low), high)
        return controls
