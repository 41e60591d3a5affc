"""Small launches with known results, which show whether a card and its tools can be relied on."""

import torch
import triton
import triton.language as tl
from triton.language import constexpr, tensor

from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels.cuda.arithmetic import activate
from reservoir_torch.kernels.cuda.gram import BLOCK, TILE, Digits
from reservoir_torch.kernels.cuda.plan import FUSED

_TANH = constexpr(at.TANH)


@triton.jit
def trial(values: tensor, count: constexpr) -> None:
    places = values + tl.arange(0, count)
    tl.store(places, activate(tl.load(places), _TANH))


def launch_works(device: torch.device) -> bool:
    given = torch.linspace(-3, 3, 32, dtype=torch.float32, device=device)
    found = given.clone()
    with torch.cuda.device_of(found):
        trial[1,](found, len(found), **FUSED)
    return torch.allclose(found, given.tanh(), atol=1e-5)


def digits_work(device: torch.device) -> bool:
    count = BLOCK + 5
    features = TILE + 3
    rows = torch.arange(count * (features + 1), dtype=torch.float64, device=device)
    rows = rows.square().sin().view(1, count, features + 1)
    gram = rows.new_zeros(1, features, features)
    cross = rows.new_zeros(1, 1, features)
    Digits.of(rows, features).add_to(gram, cross)
    error = torch.cat([gram, cross], 1) - rows.mT @ rows[..., :features]
    return bool(error.tril().abs().max() < 1e-4)
