"""Random weights from input or feedback channels into the reservoir."""

import numpy as np


def draw_projection(
    channels: int, size: int, density: float, span: tuple[float, float], rng: np.random.Generator
) -> np.ndarray:
    """(channels, size) weights uniform in `span`. Every channel reaches at least one unit."""
    weights = rng.uniform(*span, (channels, size))
    if density < 1:
        connected = np.arange(size) < max(1, round(density * size))
        weights *= rng.permuted(np.tile(connected, (channels, 1)), axis=1)
    return weights
