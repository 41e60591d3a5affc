"""Brief calls of a small reservoir. Preparing one takes longer than its steps, so that is kept."""

from typing import final

import numpy as np
import torch
from torch import Tensor

from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels.cpu import launch
from reservoir_torch.kernels.cpu.loop import run_lanes
from reservoir_torch.kernels.cpu.parts import WORK_PER_THREAD
from reservoir_torch.kernels.layout import Weights
from reservoir_torch.kernels.stages import Program


@final
class Brief:
    """One reservoir's open loop without noise, on one thread. It shares the weights' memory."""

    def __init__(self, weights: Weights, controls: Tensor) -> None:
        program = Program.of(weights)
        self._like = weights.leaks
        self._most_steps = 2 * WORK_PER_THREAD // program.work
        self._weights = [part.numpy() for part in weights.tensors.values() if part.numel()]
        self._content = [part.tobytes() for part in self._weights]
        self._packed, self._call = launch.prepare(
            program, controls[None], controls[None], weights.leaks, None
        )

    def is_current(self) -> bool:
        """Whether the weights have not been written to."""
        return self._content == [part.tobytes() for part in self._weights]

    def __call__(self, inputs: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor] | None:
        """All states and the last, for `inputs` ([B,] T, C) and `state` ([B,] N) of its dtype.

        None if the call is not brief, or anything is amiss: the usual way then finds the cause.
        """
        call = self._call
        values = inputs.numpy()
        if values.ndim not in (2, 3) or values.shape[-1] != call.channels:
            return None
        shape = (*values.shape[:-2], call.features)
        real = call.reals.dtype
        steps = values.shape[-2]
        last = np.zeros(shape, real) if state is None else state.numpy().copy()
        batch = last.size // call.features
        if last.shape != shape or not 0 < batch * steps <= self._most_steps:
            return None
        if not np.isfinite(values).all():
            return None

        lanes = np.zeros((batch, at.STEP + 1), np.int64)
        lanes[:, at.LENGTH] = steps
        lanes[:, at.SOURCE] = lanes[:, at.TARGET] = np.arange(0, batch * steps, steps)
        states = np.empty((*values.shape[:-1], call.features), real)
        written = launch.results(states.reshape(batch * steps, call.features), real)
        carried = last.reshape(batch, call.features)
        rows = np.ascontiguousarray(values).reshape(batch * steps, call.channels)
        arguments = call._replace(inputs=rows, state=carried, last=carried)
        memory = launch.workspace(self._packed, self._like, None)
        run_lanes(0, *written, 0, batch, lanes, *memory, *arguments, None)
        if not np.isfinite(last).all():
            return None
        return torch.from_numpy(states), torch.from_numpy(last)
