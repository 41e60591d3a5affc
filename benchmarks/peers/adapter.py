"""What every library is asked to do, and the settings it is asked to do it with."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks.peers.data import nrmse

LINKS = 10
RADIUS = 0.9
LEAK = 0.6
INPUT_SCALING = 0.5
DEEP_SCALING = 0.1  # of a second layer's input
BIAS = 0.5
WASHOUT = 100
SEED = 0

Array = Any  # the library's own kind


@dataclass(frozen=True)
class Network:
    """A reservoir to build. With `matrix`, a SciPy CSR array of radius `RADIUS`, that is its W."""

    inputs: int
    units: int
    matrix: Any = field(default=None, repr=False)

    @property
    def density(self) -> float:
        return LINKS / self.units


@dataclass(frozen=True)
class Search:
    """A sweep: every radius with every leak and every alpha. The data is (T, channels)."""

    u: Array
    y: Array
    valid_u: Array
    valid_y: Array
    radii: Sequence[float]
    leaks: Sequence[float]
    alphas: Sequence[float]

    def best(self, predictions: Iterable[Array]) -> float:
        scores = [nrmse(prediction, self.valid_y, WASHOUT) for prediction in predictions]
        return float(np.nanmin(scores))


class Adapter(ABC):
    """One library. Each call starts from the zero state, and returns only when its work is done."""

    states_dtype = "float32"
    solve_dtype = "float64"
    alpha = 1e-6
    device = "cpu"  # torch's; JAX takes a GPU wherever it may

    def array(self, values: np.ndarray) -> Array:
        """Data as the library likes it. Conversion is not timed."""
        return values.astype(self.states_dtype)

    @abstractmethod
    def build(self, network: Network) -> None:
        """Make the reservoir that the other methods use."""

    @abstractmethod
    def states(self, u: Array) -> Array:
        """(B, T, inputs) -> (B, T, units)."""

    @abstractmethod
    def fit(self, u: Array, y: Array) -> None:
        """Fit a ridge readout on one series, (T, channels), with `alpha` and `WASHOUT`."""

    @abstractmethod
    def predict(self, u: Array) -> Array:
        """(T, inputs) -> (T, outputs)."""

    @abstractmethod
    def generate(self, prefix: Array, steps: int) -> Array:
        """The `steps` that follow `prefix`, each output being the next input."""

    def fit_deep(self, network: Network, u: Array, y: Array) -> None:
        """Build two such reservoirs in a chain, and fit a readout of both for `generate_deep`."""
        raise NotImplementedError

    def generate_deep(self, prefix: Array, steps: int) -> Array:
        return self.generate(prefix, steps)

    def stepper(self) -> Callable[[Array], Array]:
        """From the zero state, what takes one step's input (1, inputs) and gives its output."""
        raise NotImplementedError

    @abstractmethod
    def sweep(self, search: Search) -> float:
        """Fit and score every setting; the best validation NRMSE."""
