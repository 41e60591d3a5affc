"""A linear ring of 100 units can recall nearly 100 past inputs, the most that any can."""

import torch

import reservoir_torch as rt


def score(seed: int = 0) -> float:
    settings = {"topology": "ring", "activation": "identity", "spectral_radius": 0.9}
    ring = rt.Reservoir(1, 100, **settings, seed=seed, dtype=torch.float64)
    return rt.memory_capacity(ring, seed=seed)


if __name__ == "__main__":
    print(f"memory capacity: {score():.1f}")
