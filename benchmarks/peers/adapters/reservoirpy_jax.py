"""reservoirpy on JAX. Its nodes are traced under `jit` here: bare, `run` compiles on every call."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.sparse import BCOO
from reservoirpy.jax import mat_gen, nodes

from benchmarks.peers.adapter import INPUT_SCALING, WASHOUT, Array, Network, Search
from benchmarks.peers.adapters.jax_tools import each
from benchmarks.peers.adapters.reservoirpy import ReservoirPy


class ReservoirPyJax(ReservoirPy):
    """
    Args:
        vmap: run the sequences of a batch, or the leaks of a sweep, at once.
        solve: the precision of the Gram matrix.
    """

    numpy = jnp
    nodes = nodes
    mat_gen = mat_gen

    def __init__(self, dense: bool = False, vmap: bool = False, solve: str = "float64") -> None:
        super().__init__(dense)
        self.vmap = vmap
        self.solve_dtype = solve

    def array(self, values: np.ndarray) -> Array:
        return jnp.asarray(super().array(values))

    def recurrent(self, matrix: Any) -> Array:
        return jnp.asarray(matrix.toarray()) if self.dense else BCOO.from_scipy_sparse(matrix)

    def build(self, network: Network, scaling: float = INPUT_SCALING) -> None:
        super().build(network, scaling)
        jax.block_until_ready(self.reservoir.W)
        self.compiled_states = jax.jit(each(lambda u: self.run(self.reservoir, u), self.vmap))
        self.compiled_loop = jax.jit(self.loop, static_argnums=1)
        self.compiled_deep_loop = jax.jit(self.deep_loop, static_argnums=1)
        self.compiled_sums = jax.jit(self.sums)

    def states(self, u: Array) -> Array:
        return self.compiled_states(u).block_until_ready()

    def generate(self, prefix: Array, steps: int) -> Array:
        return self.compiled_loop(prefix, steps).block_until_ready()

    def loop(self, prefix: Array, steps: int) -> Array:
        # The library has no closed loop of its own, so its `step` goes into a scan.
        ridge = self.rounded_ridge()

        def advance(x: Array, _: None) -> tuple[Array, Array]:
            self.reservoir.state = {"out": x}
            y = ridge.step(x)
            return self.reservoir.step(y), y

        return jax.lax.scan(advance, self.run(self.reservoir, prefix)[-1], length=steps)[1]

    def rounded_ridge(self) -> Any:
        return nodes.Ridge(Wout=jnp.float32(self.ridge.Wout), bias=jnp.float32(self.ridge.bias))

    def generate_deep(self, prefix: Array, steps: int) -> Array:
        return self.compiled_deep_loop(prefix, steps).block_until_ready()

    def deep_loop(self, prefix: Array, steps: int) -> Array:
        ridge = self.rounded_ridge()

        def advance(x: Array, _: None) -> tuple[Array, Array]:
            self.reservoir.state, self.second.state = ({"out": half} for half in jnp.split(x, 2))
            first = self.reservoir.step(y := ridge.step(x))
            return jnp.concatenate([first, self.second.step(first)]), y

        return jax.lax.scan(advance, self.both(prefix)[-1], length=steps)[1]

    def sums(self, radius: Array, leaks: Array, u: Array, y: Array, valid_u: Array) -> Any:
        """For each leak, the ridge's sums and the validation states. One compilation serves all."""

        def at(leak: Array) -> Any:
            reservoir = self.retuned(radius, leak)
            reservoir.initialize(u)
            x = self.run(reservoir, u)[WASHOUT:].astype(self.solve_dtype)
            sums = nodes.Ridge().worker(x, y[WASHOUT:].astype(self.solve_dtype))
            return [jnp.asarray(part)[None] for part in sums], self.run(reservoir, valid_u)

        return each(at, self.vmap)(leaks)

    def best_at(self, radius: float, search: Search) -> float:
        sums, valid = self.compiled_sums(
            np.float32(radius), np.float32(search.leaks), search.u, search.y, search.valid_u
        )
        predictions = []
        for place, x in enumerate(valid):
            predictions += self.ridges([part[place] for part in sums], x, search.y, search)
        return search.best(predictions)
