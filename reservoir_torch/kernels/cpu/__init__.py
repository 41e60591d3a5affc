"""The recurrence in numba: SIMD within a step, threads across lanes."""

from reservoir_torch.kernels.cpu.backward import backward_loop
from reservoir_torch.kernels.cpu.launch import forward_loop, piece_length

__all__ = ["backward_loop", "forward_loop", "piece_length"]
