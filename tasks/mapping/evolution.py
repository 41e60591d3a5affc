"""Interactive evolution: the musician's ear is the fitness function."""

from collections import deque

import numpy as np

from reservoir_torch import checks
from tasks.mapping.mapper import LAYERS, Mapper

MAX_POPULATION = 16
UNDOS = 32


class Evolution:
    """Keeps the `parent`, its latest `population` of mutants, and the parents before it."""

    def __init__(self, parent: Mapper, seed: int | None = None) -> None:
        self.parent = parent
        self.population = list[Mapper]()
        self._earlier = deque[Mapper](maxlen=UNDOS)
        self._rng = np.random.default_rng(seed)

    def mutate(self, layer: str, amount: float = 0.1, count: int = 8) -> list[Mapper]:
        """A new population of `count` mutants of the parent, which differ from it in one layer.

        Each connected weight moves at random, by about `amount` of the layer's typical one.
        """
        weights = self.parent.weights()[checks.choice("a layer", layer, LAYERS)]
        checks.within("the amount", amount, 0.0, 100.0)
        checks.within("the population", count, 1, MAX_POPULATION)
        is_connected = weights != 0
        if not is_connected.any():
            raise ValueError(f"this mapping has no {layer} weights to mutate")
        typical = np.sqrt(np.mean(weights[is_connected] ** 2))
        if layer == "output":  # trained weights are large, but cancel; random ones would not
            typical = min(typical, 2 / np.sqrt(weights.shape[1]))
        mutants = []
        for _ in range(count):
            changes = self._rng.normal(0, amount * typical, weights.shape)
            mutated = np.where(is_connected, weights + changes, 0)
            mutants.append(self.parent.with_weights(layer, mutated))
        self.population = mutants
        return mutants

    def audition(self, number: int) -> Mapper:
        """The mutant of this number, from 1; 0 is the parent."""
        candidates = [self.parent, *self.population]
        return candidates[checks.within("the mutant's number", number, 0, len(self.population))]

    def pick(self, number: int) -> Mapper:
        """Makes the mutant of this number the parent, and returns it."""
        return self.adopt(self.audition(number))

    def adopt(self, mapper: Mapper) -> Mapper:
        """Makes any mapping the parent, in a way that can be undone."""
        self._earlier.append(self.parent)
        self.parent = mapper
        self.population = []
        return mapper

    def undo(self) -> Mapper:
        """Goes back to the parent before, and returns it. The last 32 are kept."""
        if not self._earlier:
            raise ValueError("there is nothing to undo")
        self.parent = self._earlier.pop()
        self.population = []
        return self.parent
