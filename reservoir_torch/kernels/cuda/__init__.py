"""The recurrence in Triton. Import this only where Triton is installed."""

from reservoir_torch.kernels.cuda.backward import backward_loop
from reservoir_torch.kernels.cuda.launch import forward_loop, piece_length

__all__ = ["backward_loop", "forward_loop", "piece_length"]
