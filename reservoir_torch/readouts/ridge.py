"""The ridge readout."""

from collections.abc import Iterable, Sequence
from typing import Any, Self, final

import torch
from torch import Tensor
from torch.types import Device

from reservoir_torch import checks
from reservoir_torch.readouts.accumulate import Rows, accumulate
from reservoir_torch.readouts.factor import Factor
from reservoir_torch.readouts.folds import Folds
from reservoir_torch.readouts.readout import Readout
from reservoir_torch.readouts.statistics import Statistics
from reservoir_torch.readouts.summary import Alpha, Summary
from reservoir_torch.sequences import Data

_SOLVERS: dict[str, type[Summary]] = {"cholesky": Statistics, "qr": Factor}


@final
class Ridge(Readout):
    """A linear readout, y = g(W x + c), fitted in closed form.

    It minimises the sum over rows of w |g^-1(y) - W x - c|^2, plus alpha |W|^2.

    Args:
        alpha: one value or one per output. With 0, W is the least-squares solution of least norm.
        intercept: whether to fit c, which is not penalised.
        activation: g: "identity", "tanh" or "sigmoid".
        solver: "cholesky", from X'X; or "qr", which is slower but keeps twice the digits. That
            counts with float64 states, noise-free data and an alpha below 1e-10.
    """

    options = "alpha", "intercept", "activation", "solver"

    def __init__(
        self,
        input_size: int,
        output_size: int,
        *,
        alpha: Alpha = 1e-6,
        intercept: bool = True,
        activation: str = "identity",
        solver: str = "cholesky",
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(input_size, output_size, intercept, activation, device, dtype)
        self.alpha, self.solver = alpha, checks.choice("solver", solver, _SOLVERS)

    @property
    def alpha(self) -> Alpha:
        return self._alpha

    @alpha.setter
    def alpha(self, value: Alpha) -> None:
        self._alpha = self.checked_alpha(value)

    def checked_alpha(self, value: Alpha) -> Alpha:
        return checks.one_or_each("alpha", value, self.output_size, low=0)

    def gather(
        self, chunks: Iterable[Rows], device: torch.device, models: int = 1, folds: int = 0
    ) -> Any:
        """The statistics of the rows: a `Summary`, or `Folds` of them."""

        def empty() -> Summary:
            sizes = self.input_size, self.output_size
            return _SOLVERS[self.solver](*sizes, models=models, device=device)

        if not folds:
            return accumulate(chunks, empty)
        checks.integer("folds", folds, 2, 100)
        return accumulate(chunks, lambda: Folds([empty() for _ in range(folds)]))

    def statistics(
        self, x: Data, y: Data = None, *, washout: Any = 0, folds: int = 0, **options: Any
    ) -> Any:
        """The one pass over the data, from which `solve` and `solutions` take any alpha."""
        return self.gather(*self._chunks(x, y, washout, **options), folds=folds)

    def learn(self, chunks: Iterable[Rows], device: torch.device, afresh: bool) -> Self:
        return self.absorb(self.gather(chunks, device), afresh)

    def absorb(self, statistics: Summary, afresh: bool) -> Self:
        """Solve, for what it has seen before too unless `afresh`, and remember the sum."""
        if not afresh and self.seen:
            statistics.merge(self.seen)
        elif not afresh and self.fitted:
            raise RuntimeError(
                "this readout was loaded or assigned, and has no statistics to add to"
            )
        self.solve(statistics).seen = statistics
        return self

    def choose(self, folds: Folds, alphas: Sequence[Alpha]) -> Self:
        """Take the alpha with the least error on held-out folds, and fit to all of them."""
        if not (alphas := [*map(self.checked_alpha, alphas)]):
            raise ValueError("alphas is empty")
        errors = folds.errors(lambda others: self.solutions(others, alphas))
        self.alpha = alphas[int(errors.argmin())]
        return self.absorb(folds.without(None), afresh=True)

    def solutions(self, statistics: Summary, alphas: Sequence[Alpha]) -> tuple[Tensor, Tensor]:
        """Weights (A, output_size, input_size) and biases (A, output_size), in float64."""
        if (len(statistics.mean), statistics.features, statistics.outputs) != (
            1,
            self.input_size,
            self.output_size,
        ):
            raise ValueError(
                f"these statistics are of {statistics.features} features and {statistics.outputs} "
                f"outputs, but the readout has {self.input_size} and {self.output_size}"
            )
        if not statistics.finite():
            raise checks.DivergenceError
        weight, bias = statistics.solve([*map(self.checked_alpha, alphas)], self.intercept)
        return weight[0], bias[0]

    def solve(self, statistics: Summary) -> Self:
        """Take the weights that fit `statistics` at this readout's alpha."""
        weight, bias = self.solutions(statistics, [self.alpha])
        return self.assign(weight[0], bias[0])
