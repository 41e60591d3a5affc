"""A stream's single steps on a CPU, with nothing checked or packed again."""

import math
from ctypes import memmove
from typing import final

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from reservoir_torch.data.sequences import Sequences
from reservoir_torch.engine.executors import Compiled
from reservoir_torch.engine.predictor import Position, Predictor
from reservoir_torch.kernels import CONTROL_RANGES, CONTROLS
from reservoir_torch.kernels.cpu.repeating import Stepper
from reservoir_torch.support.aliases import Controls, PerSequence


def _held_by_float32(limit: float) -> float:
    """The nearest limit that float32 rounds to neither zero nor infinity."""
    return math.copysign(min(max(abs(limit), 1e-30), 1e30), limit) if limit else 0.0


_PLACES = {name: place for place, name in enumerate(CONTROLS)}
_RANGES = {
    name: (_held_by_float32(low), _held_by_float32(high))
    for name, (low, high) in CONTROL_RANGES.items()
}


def can_go_live(predictor: Predictor) -> bool:
    executor = predictor.runner.executor
    if not isinstance(executor, Compiled) or not executor.like.is_cpu:
        return False
    return not executor.is_learning and not predictor.units.differences


@final
class Live:
    """Takes steps like the one just taken: `inputs`, which were given in `shape`, or not at all.

    Whatever is unlike that, or wrong, it leaves to the stream by returning None.
    """

    def __init__(
        self,
        predictor: Predictor,
        position: Position,
        inputs: Sequences,
        shape: tuple[int, ...] | None,
        result: Tensor,
        sequence_ids: PerSequence | None,
    ) -> None:
        executor = predictor.runner.executor
        given = inputs.values.shape[1]
        assert isinstance(executor, Compiled) and isinstance(position.state, Tensor)
        lane = predictor.lanes(inputs, position, sequence_ids)
        loop = predictor.loop(given, position, 1)
        self._stepper = Stepper(executor.program, lane, executor.controls(), position.state, loop)
        self._start = position
        self._shape = shape
        self._inputs = self._stepper.inputs.reshape(shape or (given,))
        self._outs = [out.reshape(result.shape) for out in self._stepper.outs]
        self._sampled = predictor.sampler is not None
        scale = predictor.units.scale
        self._scale = scale[:given] if scale and predictor.units.rescales else None
        # Tensors of this dtype are copied as they are.
        self._dtype = executor.like.dtype if self._scale is None else None
        self._address = self._inputs.ctypes.data
        self._bytes = self._inputs.nbytes
        readouts = predictor.readouts
        self._bias = readouts.bias[0].numpy() if readouts.is_exact else None
        self._controls = self._stepper.controls.reshape(-1, len(CONTROLS))
        self._unbent = self._controls.copy()
        self._bent = False

    def __call__(self, inputs: ArrayLike | None, controls: Controls | None) -> Tensor | None:
        if type(inputs) is Tensor:
            plain = inputs.dtype is self._dtype and inputs.is_cpu and inputs.is_contiguous()
            if not plain or inputs.shape != self._shape:
                return self._converted(inputs, controls)
            memmove(self._address, inputs.data_ptr(), self._bytes)
        elif type(inputs) is np.ndarray:
            if inputs.shape != self._shape or inputs.dtype.kind not in "fiub":
                return None
            self._inputs[...] = inputs if self._scale is None else self._scale.inward(inputs)
        elif inputs is not None or self._shape is not None:
            return None
        if (controls or self._bent) and not self._bend(controls or {}):
            return None
        if not self._stepper():
            return None
        out = self._outs[self._stepper.elapsed & 1]
        return torch.from_numpy(out.copy() if self._bias is None else out + self._bias)

    def _converted(self, inputs: Tensor, controls: Controls | None) -> Tensor | None:
        usual = inputs.is_cpu and inputs.dtype is not torch.bfloat16
        return self(inputs.numpy(force=True), controls) if usual else None

    def _bend(self, controls: Controls) -> bool:
        self._controls[...] = self._unbent
        self._bent = bool(controls)
        for name, value in controls.items():
            if isinstance(value, np.ndarray) and value.size == 1 and value.ndim < 3:
                value = value.item()
            low, high = _RANGES.get(name, (math.nan, math.nan))
            if not (isinstance(value, float | int) and low <= value <= high and len(self._unbent)):
                return False
            self._controls[:, _PLACES[name]] = value
        return True

    @property
    def position(self) -> Position:
        elapsed = self._stepper.elapsed
        if not elapsed:
            return self._start
        state, fed, out = self._stepper.carried()
        out = out if self._bias is None else out + self._bias
        return self._start._replace(
            state=torch.from_numpy(state),
            step=self._start.step + elapsed,
            fed=torch.from_numpy(fed),
            output=None if self._sampled else torch.from_numpy(out[None]),
        )
