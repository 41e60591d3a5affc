"""What the two JAX libraries share."""

from collections.abc import Callable

import jax

# Needed for a float64 solve. Arrays made as float32 stay so.
jax.config.update("jax_enable_x64", True)


def each(function: Callable, vmap: bool) -> Callable:
    """`function` over a leading axis: all at once, or one by one in a compiled loop."""
    return jax.vmap(function) if vmap else lambda values: jax.lax.map(function, values)
