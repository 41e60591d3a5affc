"""What a device can do, and how to give it data without waiting for it."""

from reservoir_torch.kernels import for_float64, to_device
from reservoir_torch.kernels.devices import obstacle

__all__ = ["for_float64", "obstacle", "to_device"]
