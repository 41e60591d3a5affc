"""The recurrence in numba: SIMD within a step, threads across lanes."""

from reservoir_torch.kernels.cpu.backward import backward_loop
from reservoir_torch.kernels.cpu.launch import advance, piece_length

__all__ = ["advance", "backward_loop", "piece_length"]
