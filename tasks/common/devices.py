"""Which device a command runs on."""

from collections.abc import Iterable

import torch

from reservoir_torch.devices import obstacle

# Estimates. A GPU first needs its context, Triton's import and a few kernels loaded or compiled.
_GPU_START_SECONDS = 5
_SECONDS_A_UNIT = 4e-9  # of one core, for a step of the state
_SECONDS_A_PAIR = 4e-12  # and for its Gram product


def find_device(name: str) -> torch.device:
    """`auto` is a GPU on which the kernels have just run, or else the CPU."""
    if name == "auto":
        works = torch.cuda.is_available() and not obstacle(torch.device("cuda", 0))
        name = "cuda" if works else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, TypeError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"device {name!r} is not available: {cause}") from error


def is_worth_a_gpu(steps: int, sizes: Iterable[int]) -> bool:
    """Whether the CPU would still be fitting these reservoirs when a GPU has started."""
    each = sum(size * _SECONDS_A_UNIT + size**2 * _SECONDS_A_PAIR for size in sizes)
    return steps * each / torch.get_num_threads() > _GPU_START_SECONDS
