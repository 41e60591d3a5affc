"""The same open loop as one would write it without a fused kernel. Each returns its last state."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec

import torch
from torch import Tensor

import reservoir_torch as rt

Entrant = tuple[str, Callable[[], object]]

_GRAPH_STEPS = 500


def entrants(reservoir: rt.Reservoir, u: Tensor) -> Iterator[Entrant]:
    """For one sequence `u` (T, inputs), with the matrix dense and as ten gathered links a unit."""
    weights = reservoir.dense_weights()
    sources = weights.recurrent.abs().topk(10).indices
    links = weights.recurrent.gather(1, sources)
    driven = torch.addmm(weights.bias, u, weights.input.T)
    yield "torch graph, dense", _graphed(driven, lambda d, x: torch.addmv(d, weights.recurrent, x))
    yield "torch graph, gather", _graphed(driven, lambda d, x: d + (links * x[sources]).sum(1))
    if find_spec("jax"):
        yield from _scans(driven, weights.recurrent, links, sources)


def _graphed(driven: Tensor, total: Callable[[Tensor, Tensor], Tensor]) -> Callable[[], Tensor]:
    steps = min(_GRAPH_STEPS, len(driven))
    piece = driven[:steps].clone()
    states = driven.new_zeros(steps + 1, driven.shape[1])
    out = torch.empty_like(driven)

    def burst() -> None:
        for t in range(steps):
            torch.tanh(total(piece[t], states[t]), out=states[t + 1])

    burst()
    replay = burst
    if driven.is_cuda:
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            burst()
        replay = graph.replay

    def run() -> Tensor:
        states.zero_()
        for given, kept in zip(driven.split(steps), out.split(steps), strict=True):
            piece.copy_(given)
            states[0] = states[-1]
            replay()
            kept.copy_(states[1:])
        return out[-1]

    return run


def _scans(*tensors: Tensor) -> Iterator[Entrant]:
    import jax
    import jax.numpy as jnp

    if tensors[0].is_cuda and jax.default_backend() == "cpu":
        return
    driven, matrix, links, sources = (jnp.asarray(tensor.numpy(force=True)) for tensor in tensors)
    products = {"dense": lambda x: matrix @ x, "gather": lambda x: (links * x[sources]).sum(1)}
    for name, product in products.items():

        def step(x: jax.Array, drive: jax.Array, product: Callable = product) -> tuple:
            return (jnp.tanh(product(x) + drive),) * 2

        scan = jax.jit(lambda rows, step=step: jax.lax.scan(step, 0 * rows[0], rows, unroll=16))
        yield f"JAX scan, {name}", lambda scan=scan: jax.block_until_ready(scan(driven))[0]
