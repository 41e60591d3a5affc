"""One step after another through one lane, with everything prepared once: for live streams."""

from collections.abc import Callable
from typing import final

import numba
import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

from reservoir_torch.kernels.cpu import launch
from reservoir_torch.kernels.cpu.loop import run_lanes
from reservoir_torch.kernels.layout import Loop
from reservoir_torch.kernels.stages import Program

# The compiled loops. Choosing among them by the arguments' types would take as long as a step.
_ENTRIES: dict[torch.dtype, Callable[..., bool]] = {}


@final
class Stepper:
    """Write to `inputs` (1, given) and `controls` (1, any), and call it.

    Attributes:
        elapsed: the steps taken.
        outs: two of (1, width); the last step's outputs or tokens are in `outs[elapsed % 2]`.
    """

    def __init__(
        self, program: Program, lane: Array, controls: Tensor, state: Tensor, loop: Loop
    ) -> None:
        inputs = state.new_zeros(1, program.channels - loop.fed.shape[1])
        packed, call = launch.prepare(program, inputs, controls.clone(), state, loop)
        self.inputs = call.inputs
        self.controls = call.controls
        self.elapsed = 0
        self._state_size = program.state_size
        # A step reads one state and writes the other, so one that fails changes nothing.
        self._states = call.state, np.empty_like(call.state)
        self.outs = loop.blank(1).numpy(), loop.blank(1).numpy()
        memory = launch.workspace(packed, state, loop)
        self._turns = []
        for old, new in ((0, 1), (1, 0)):
            arguments = call._replace(state=self._states[old], last=self._states[new])
            written = launch.results(self.outs[new], packed.reals.dtype)
            self._turns.append([0, *written, 0, 1, lane, *memory, *arguments, None])
        if state.dtype not in _ENTRIES:
            _ENTRIES[state.dtype] = run_lanes.compile(tuple(map(numba.typeof, self._turns[0])))
        self._run = _ENTRIES[state.dtype]

    def __call__(self) -> bool:
        """Take a step, unless an input or a result is not finite. Returns whether it did."""
        arguments = self._turns[self.elapsed & 1]
        arguments[0] = self.elapsed
        if self._run(*arguments):
            self.elapsed += 1
            return True
        return False

    def carried(self) -> tuple[Array, Array, Array]:
        """Copies of the state, of what is fed next, and of the last result."""
        both = self._states[self.elapsed & 1].copy()
        size = self._state_size
        return both[:, :size], both[:, size:], self.outs[self.elapsed & 1].copy()
