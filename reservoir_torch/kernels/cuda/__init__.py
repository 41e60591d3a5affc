"""The recurrence in Triton. Import this only where Triton is installed."""

from reservoir_torch.kernels.cuda.backward import retreat
from reservoir_torch.kernels.cuda.launch import advance, piece_length

__all__ = ["advance", "piece_length", "retreat"]
