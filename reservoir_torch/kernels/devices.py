"""What a device can do, found out once for each."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec

import torch

# Compute capabilities of the data-centre cards: V100, A100, H100 and B200.
_FAST_FLOAT64 = (7, 0), (8, 0), (9, 0), (10, 0)


@cache
def obstacle(device: torch.device) -> str | None:
    """Why a CUDA device cannot run the kernels, or None once a real launch has worked."""
    if not find_spec("triton"):
        return "Triton is not installed"
    try:
        if torch.cuda.get_device_capability(device) < (7, 0):
            return "the card is older than Volta"
        works = import_module("reservoir_torch.kernels.cuda.trials").launch_works(device)
    except Exception as error:  # the driver, the C compiler and the assembler each have their own
        return f"a trial launch failed with {error!r}"
    return None if works else "a trial launch gave a wrong result"


@cache
def has_float64(device: torch.device) -> bool:
    """Apple's GPUs, for one, have none."""
    try:
        torch.empty(0, dtype=torch.float64, device=device)
    except TypeError:
        return False
    return True


def for_float64(device: torch.device) -> torch.device:
    """Where this device's work in float64 is done."""
    return device if has_float64(device) else torch.device("cpu")


@cache
def has_slow_float64(device: torch.device) -> bool:
    """Whether its Gram products are better made of integers."""
    if device.type != "cuda" or obstacle(device):
        return False
    capability = torch.cuda.get_device_capability(device)
    if capability in _FAST_FLOAT64 or capability < (8, 0):
        return False
    return import_module("reservoir_torch.kernels.cuda.trials").digits_work(device)
