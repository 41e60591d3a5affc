"""The recurrence in numba: SIMD within a step, threads across lanes."""

from reservoir_torch.kernels.cpu.backward import retreat
from reservoir_torch.kernels.cpu.launch import advance, piece_length

__all__ = ["advance", "piece_length", "retreat"]
