"""What a layer can remember, and whether it forgets."""

import torch
from numpy.typing import ArrayLike

from reservoir_torch.layers import Layer, Reservoir
from reservoir_torch.models.network import Network
from reservoir_torch.support import checks


def _noise(steps: int, channels: int, seed: int) -> torch.Tensor:
    generator = torch.Generator().manual_seed(seed)
    return (
        torch.rand(steps, channels, generator=generator, dtype=torch.float64, device="cpu") * 2 - 1
    )


def memory_capacity(
    layer: Layer,
    delays: int | None = None,
    *,
    steps: int | None = None,
    alpha: float = 0,
    seed: int = 0,
) -> float:
    """Jaeger's measure: the summed r^2 with which readouts recall noise from 1 to `delays` ago.

    By default that is twice the layer's size. The readouts are fitted on `steps` and scored on as
    many others. Only float64 shows a linear reservoir's whole capacity.
    """
    delays = checks.integer("delays", 2 * layer.size if delays is None else delays, 1)
    steps = checks.integer("steps", max(20 * layer.size, 5000) if steps is None else steps, 10)
    u = _noise(2 * (steps + delays), layer.input_size, seed)
    washout = delays + steps // 10
    u = u.view(2, -1, layer.input_size)
    y = torch.cat([u.roll(delay, 1) for delay in range(1, delays + 1)], 2)
    network = Network(layer, y.shape[2], alpha=alpha, solver="qr", normalise=False)
    network.fit(u[0], y[0], washout=washout)
    recalled = network.predict(u[1])[washout:].cpu().double()
    true = y[1, washout:]
    correlations = torch.cosine_similarity(recalled - recalled.mean(0), true - true.mean(0), 0)
    return float(correlations.square().sum())


@torch.no_grad()
def echo_state_gap(
    reservoir: Reservoir, u: ArrayLike | None = None, *, trials: int = 8, seed: int = 0
) -> float:
    """How much is left, after `u` (T, K), of the differences between random initial states.

    Near 0, the reservoir has the echo state property for this input, and T steps are enough
    washout. The default input is 1,000 steps of silence, in which that is hardest to have.
    """
    checks.instance("reservoir", reservoir, Reservoir)
    u = torch.zeros(1000, reservoir.input_size) if u is None else u
    u, _ = reservoir.as_batch("the input", u, reservoir.input_size)
    first = _noise(checks.integer("trials", trials, 2), reservoir.size, seed).to(u)
    last = first
    step = 0
    for part in u[:1].expand(trials, -1, -1).split(256, 1):
        silence = part.new_zeros(*part.shape[:2], reservoir.feedback_size)
        try:
            _, last = reservoir(part, last, feedback=silence, step=step, sequence_ids=[0] * trials)
        except checks.DivergenceError:
            return float("inf")
        step += part.shape[1]
    return float(last.cpu().double().std(0).norm() / first.cpu().std(0).norm())
