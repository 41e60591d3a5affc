"""What a musician can ask of a trained bassist."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Style:
    """
    Attributes:
        seed: picks the take; the model's own by default.
        temperature: 0 always plays the likeliest note, and above 1 it takes more chances.
        density: below 1 it plays fewer notes, and above 1 more.
    """

    seed: int | None = None
    temperature: float = 1
    density: float = 1

    def __post_init__(self) -> None:
        if not 0 <= self.temperature < math.inf:
            raise ValueError(f"temperature must be at least 0, got {self.temperature}")
        if not 0.01 <= self.density < math.inf:
            raise ValueError(f"density must be at least 0.01, got {self.density}")
        if self.seed is not None and not 0 <= self.seed < 2**62:
            raise ValueError(f"seed must be from 0 to 2**62, got {self.seed}")
