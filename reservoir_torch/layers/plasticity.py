"""Intrinsic plasticity: a gain and a bias for each unit, that shape its activations."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from reservoir_torch.data.scale import Scale
from reservoir_torch.layers.compose import checked_layer
from reservoir_torch.layers.reservoir import Reservoir
from reservoir_torch.layers.settings import CUSTOM
from reservoir_torch.support import checks

_SAMPLES = 512
_STEPS = 40
_RATE = 0.05


def _in_units_of(reservoir: Reservoir, scale: Scale) -> Reservoir:
    """It takes raw inputs as `reservoir` takes scaled ones. Adapting could not go so far."""
    if scale.is_none:
        return reservoir
    dense = reservoir.dense_weights()
    centre = dense.input.new_tensor(scale.centre)
    spread = dense.input.new_tensor(scale.spread)
    offset = reservoir.input_offset
    bias = dense.bias + dense.input @ (offset - (centre + offset) / spread)
    return reservoir.with_weights(dense.recurrent, dense.input / spread, bias)


@torch.inference_mode(False)
def intrinsic_plasticity(
    reservoir: Reservoir,
    u: ArrayLike,
    *,
    mean: float | None = None,
    std: float = 0.2,
    rounds: int = 8,
) -> Reservoir:
    """A reservoir whose activations on `u` (B, T, K) are nearer to a wanted distribution.

    That is a Gaussian of this `mean` (0) and `std` under tanh, as for Schrauwen and others, and an
    exponential of this `mean` (0.2) under a sigmoid, as for Triesch. It lowers the divergence that
    their rules do, but a batch at a time: each round runs `u` once, and adapts to a sample of it.
    """
    checked_layer(checks.instance("reservoir", reservoir, Reservoir))
    gaussian = checks.choice("the activation", reservoir.activation, ("tanh", "sigmoid")) == "tanh"
    mean = checks.number("mean", mean or 0) if gaussian else checks.fraction("mean", mean or 0.2)
    std = checks.fraction("std", std)
    u, _ = reservoir.as_batch("the input", u, reservoir.input_size)
    if u.shape[0] * (u.shape[1] - 1) < 2:
        raise ValueError("the input is too short to adapt to")
    if reservoir.topology != CUSTOM:
        reservoir = _in_units_of(reservoir, Scale.of(u.detach().flatten(0, 1)))
    order = torch.randperm(
        u[:, 1:, 0].numel(), generator=torch.Generator().manual_seed(0), device="cpu"
    )
    sample = order[:_SAMPLES].to(u.device)
    u = u.detach()
    sequence = sample // (u.shape[1] - 1)
    step = sample % (u.shape[1] - 1)

    def divergence(z: Tensor, gain: Tensor) -> Tensor:
        slope = -2 * torch.logaddexp(z, -z) if gaussian else -2 * torch.logaddexp(z / 2, -z / 2)
        cost = (z.tanh() - mean).square() / (2 * std**2) if gaussian else z.sigmoid() / mean
        return ((cost - slope).mean(0) - gain).sum()

    for _ in range(checks.integer("rounds", rounds, 1)):
        dense = reservoir.dense_weights()
        with torch.no_grad():
            states, _ = reservoir(u)
            z = states[sequence, step] @ dense.recurrent.T + dense.bias
            z += (u[sequence, step + 1] + reservoir.input_offset) @ dense.input.T
        # About the centre, where a change of gain does not also move the mean.
        centre = z.mean(0)
        gain = torch.zeros_like(centre).requires_grad_()
        shift = centre.clone().requires_grad_()
        optimiser = torch.optim.Adam([gain, shift], _RATE)
        for _ in range(_STEPS):
            optimiser.zero_grad()
            with torch.enable_grad():
                divergence((z - centre) * gain.exp() + shift, gain).backward()
            optimiser.step()
        factor = gain.detach().exp()
        bias = factor * (dense.bias - centre) + shift.detach()
        reservoir = reservoir.with_weights(
            factor[:, None] * dense.recurrent, factor[:, None] * dense.input, bias
        )
    return reservoir
