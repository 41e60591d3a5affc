"""Playing a mapping: bent by the performer, smoothed, clamped, and never NaN."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from numpy.typing import ArrayLike
from scipy.signal import lfilter

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.mapping.mapper import Mapper


class Bend(NamedTuple):
    """A way for the performer to move one of the reservoir's controls from its trained value."""

    control: str
    multiplies: bool  # or else it adds
    low: float = -1e6  # the limits of the control, once it is bent
    high: float = 1e6

    @property
    def rest(self) -> float:
        """The amount that changes nothing."""
        return 1.0 if self.multiplies else 0.0

    def apply(self, amount: ArrayLike, trained: float) -> Array:
        bent = np.multiply(amount, trained) if self.multiplies else np.add(amount, trained)
        return np.minimum(np.maximum(bent, self.low), self.high)


BENDS = {
    "reservoir_scale": Bend("spectral_radius", multiplies=True, low=0),
    "input_scale": Bend("input_scaling", multiplies=True),
    "input_bias": Bend("input_offset", multiplies=False),
    "feedback_scale": Bend("feedback_scaling", multiplies=True),
    "leak_scale": Bend("leak_rate", multiplies=True, low=1e-6, high=1),
    "noise": Bend("noise", multiplies=False, low=0),
}
LARGEST = 1e30  # of an output: finite as an OSC float, with room to spare

_BRISK = 0.04  # a step's change in an input, of -1..1, that gives an energy of 0.76
_ENERGY_STEPS = 20


def _smoothed(rows: Array, last: Array | float, steps: float) -> Array:
    """A one-pole filter along the first axis, going on from `last`."""
    kept = math.exp(-1 / steps)
    if len(rows) == 1:  # lfilter would take a tenth of a live step
        return kept * last + (1 - kept) * rows
    return lfilter([1 - kept], [1, -kept], rows - last, 0) + last


class Player:
    """Plays a `Mapper`, on one piece of input after another. Attributes can be set at any time.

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
        self.bends: Mapping[str, ArrayLike] = {}
        self.follow: Mapping[str, float] = {}
        self.smooth = 0.0
        self.clamp = (-LARGEST, LARGEST)
        self.reset()

    def reset(self) -> None:
        """Empties the reservoir, and forgets the last input and output."""
        self._stream.reset()
        self.energy = np.zeros(1)  # at each step of the last call
        self._input: Array | None = None
        self._output: Array | None = None

    def take_over(self, other: "Player") -> None:
        """Goes on where `other` is, as far as its shape allows, so that a change makes no click."""
        if other.mapper.widths == self.mapper.widths:
            self.energy = other.energy
            self._input = other._input
            self._output = other._output
        state = other.activations
        if len(state) == self.mapper.esn.reservoir.size:
            self._stream.resume(state[None], None, other._stream.step)

    @property
    def activations(self) -> Array:
        """The units' states after the last step: (units,)."""
        state = self._stream.state
        return np.zeros(self.mapper.esn.reservoir.size) if state is None else np.asarray(state[0])

    def __call__(self, inputs: ArrayLike, **bends: ArrayLike) -> Array:
        """(steps, inputs) to (steps, outputs). A bend is one value, or (steps,)."""
        rows = np.asarray(inputs, float)
        width = self.mapper.widths.inputs
        if rows.ndim != 2 or rows.shape[1] != width or not len(rows):
            raise ValueError(f"the inputs must have shape (steps, {width}), got {rows.shape}")
        if not np.isfinite(rows).all():
            raise ValueError("the inputs have NaN or infinity")
        rows = self.mapper.inputs.inward(rows).clip(-1e6, 1e6)
        if self.follow:
            self._measure_energy(rows)
        controls = self._controls({**self.bends, **bends})
        self._input = rows[-1:]
        outputs = self._run(rows, controls).clip(*self.clamp)
        if self.smooth:
            last = outputs[0] if self._output is None else self._output
            outputs = _smoothed(outputs, last, self.smooth).clip(*self.clamp)
        self._output = outputs[-1]
        return outputs

    def _run(self, rows: Array, controls: dict[str, Array]) -> Array:
        """The network's outputs, in the user's units."""
        try:
            raw = self._stream(rows, controls=controls).numpy()
        except rt.DivergenceError:  # it holds the last output, and starts again from rest
            self._stream.reset()
            last = self.mapper.outputs.centre if self._output is None else self._output
            return np.broadcast_to(last, (len(rows), self.mapper.widths.outputs))
        finite = np.fmin(np.fmax(raw, -LARGEST), LARGEST)  # unlike clip, these replace NaN
        return self.mapper.outputs.outward(finite)

    def _measure_energy(self, rows: Array) -> None:
        last = rows[:1] if self._input is None else self._input
        changes = rows - np.concatenate([last, rows[:-1]])
        speeds = np.tanh(abs(changes).max(1) / _BRISK)
        self.energy = _smoothed(speeds, self.energy[-1], _ENERGY_STEPS)

    def _controls(self, bends: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """The values of those of the reservoir's controls that are bent."""
        controls = {}
        for name in {*bends, *self.follow}:
            bend = BENDS[checks.choice("a bend", name, BENDS)]
            amount = bends.get(name, bend.rest)
            if name in self.follow:
                amount = np.add(amount, self.follow[name] * self.energy)
            trained = getattr(self.mapper.esn.reservoir, bend.control)
            controls[bend.control] = bend.apply(amount, trained)
        return controls
