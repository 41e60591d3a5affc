"""The ridge readout."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, Self, Unpack, final, overload

import numpy as np
import torch
from torch import Tensor
from torch.types import Device

from reservoir_torch.data.folding import FoldDealer
from reservoir_torch.kernels import to_device
from reservoir_torch.readouts.accumulate import accumulate
from reservoir_torch.readouts.allowance import with_tolerance
from reservoir_torch.readouts.dual import Dual
from reservoir_torch.readouts.factor import Factor
from reservoir_torch.readouts.folds import SMALLEST_ALPHA, CrossValidation, Folds
from reservoir_torch.readouts.readout import Readout, Solutions, needs_float64
from reservoir_torch.readouts.statistics import Statistics
from reservoir_torch.readouts.summary import Alpha, Rows, Summary
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import Batches, Data, PerSequence, RowOptions
from reservoir_torch.support.configured import Settings

FOLDS = 5
MOST_TO_FOLD = 2048  # features; with more, five folds would cost too much time and memory

_SOLVERS: dict[str, type[Summary]] = {"cholesky": Statistics, "qr": Factor}
_ALPHA = "the readout's alpha"
_FLOAT32_RANGE = 1e30  # of targets, with room for the weights that make them


def bytes_to_fit(features: int, groups: int, folded: bool) -> int:
    """About how much memory one model's statistics, and solving them, take."""
    if not folded:
        copies = 4
    elif features // groups > MOST_TO_FOLD:
        copies = 7
    else:
        copies = 2 * FOLDS + 5
    return 8 * copies * features**2 // groups


def summed(sums: Summary | Folds, dealer: FoldDealer | None) -> Summary:
    """The statistics of all the rows that were added to what `Ridge.empty` gave for `dealer`."""
    if isinstance(sums, Summary):
        return sums
    assert dealer is not None
    return sums.whole(dealer.dealt)


def _fewer_than(features: int, chunks: Iterable[Rows]) -> tuple[Iterable[Rows], bool]:
    """The chunks again, and whether they have fewer rows than that."""
    ahead = deque[Rows]()
    rows = 0
    chunks = iter(chunks)
    for chunk in chunks:
        ahead.append(chunk)
        rows += chunk.size
        if rows >= features:
            break
    return chain((ahead.popleft() for _ in range(len(ahead))), chunks), rows < features


@final
class Ridge(Readout):
    """A linear readout, y = g(W x + c), fitted in closed form.

    It minimises the sum over rows of w |g^-1(y) - W x - c|^2, plus alpha |W|^2.

    Args:
        alpha: one value or one per output. With 0, W is the least-squares solution of least norm.
            By default each fit chooses one by cross-validation, and `alpha` then tells which.
        intercept: whether to fit c, which is not penalised.
        activation: g: "identity", "tanh" or "sigmoid".
        solver: "cholesky", from X'X; or "qr", which is slower but keeps twice the digits. That
            counts with float64 states, noise-free data and an alpha below 1e-10.
        groups: each of so many equal shares of the outputs reads only its share of the features.
    """

    options = "alpha", "intercept", "activation", "solver", "groups"
    conditions = "alpha", *Readout.conditions

    seen: Summary | None

    def __init__(
        self,
        input_size: int,
        output_size: int,
        *,
        alpha: Alpha | None = None,
        intercept: bool = True,
        activation: str = "identity",
        solver: str = "cholesky",
        groups: int = 1,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(input_size, output_size, intercept, activation, device, dtype, groups)
        self.chosen_alpha: Alpha | None = None
        self.alpha = alpha
        self.solver = checks.choice("solver", solver, _SOLVERS)

    @property
    def alpha(self) -> Alpha | None:
        """The penalty that was given, or else the one that the last fit chose."""
        return self.chosen_alpha if self.given_alpha is None else self.given_alpha

    @alpha.setter
    def alpha(self, value: Alpha | None) -> None:
        self.given_alpha = self.checked_alpha(value)
        if (
            self.fitted
            and self.given_alpha == self.chosen_alpha
            and self._fitted_to[_ALPHA] is None
        ):
            self._fitted_to[_ALPHA] = self.given_alpha  # the weights are this alpha's already

    def checked_alpha(self, value: Alpha | None) -> Alpha | None:
        """`value` as None, one number, or one for each output."""
        if value is None or self.groups > 1:
            return value if value is None else checks.number("alpha", value, low=0)
        return checks.one_or_each("alpha", value, self.output_size, low=0)

    def settings(self) -> Settings:
        return super().settings() | {"alpha": self.given_alpha, "chosen_alpha": self.chosen_alpha}

    def adopt(self, settings: Mapping[str, Any]) -> None:
        chosen = settings.get("chosen_alpha")
        if chosen is not None:
            chosen = checks.one_or_each("alpha", chosen, self.output_size, low=0)
        super().adopt({**settings, "chosen_alpha": chosen})

    def dealer(self, afresh: bool, folds: int | None = None) -> FoldDealer | None:
        """With a number of `folds`, it cross-validates even if alpha is given."""
        if folds:
            count = checks.integer("folds", folds, 2, 100)
            return FoldDealer(np.zeros(count, np.int64), last_only=False)
        if not afresh and self.seen:
            earlier = self.seen.folds
            return earlier and FoldDealer(earlier.sizes, last_only=len(earlier.parts) == 1)
        if self.given_alpha is not None:
            return None
        is_large = self.input_size // self.groups > MOST_TO_FOLD
        return FoldDealer(np.zeros(FOLDS, np.int64), last_only=is_large)

    def empty(
        self, device: torch.device, dealer: FoldDealer | None, models: int = 1, dual: bool = False
    ) -> Summary | Folds:
        """What rows are added to: a `Summary`, or `Folds` if `dealer` deals them out."""
        kind = Dual if dual else _SOLVERS[self.solver]
        features = self.input_size // self.groups
        outputs = self.output_size // self.groups
        summary = partial(kind, features, outputs, models=models * self.groups, device=device)
        if dealer is None:
            return summary()
        scored = 1 if dealer.last_only else len(dealer.sizes)
        return Folds([summary() for _ in range(scored)], summary(), len(dealer.sizes))

    def gather(
        self,
        chunks: Iterable[Rows],
        device: torch.device,
        dealer: FoldDealer | None = None,
        models: int = 1,
        alphas: Sequence[Alpha | None] = (),
    ) -> Summary:
        """The statistics of the rows, with `folds` if `dealer` has dealt them out.

        If these rows are all, and the `alphas` to solve for are known (None is one to be chosen),
        a faster way is taken where it gives the same solutions.
        """
        dual = False
        if alphas and self.solver == Dual.solver:
            chunks, dual = _fewer_than(self.input_size // self.groups, chunks)
            smallest = min(SMALLEST_ALPHA if alpha is None else np.min(alpha) for alpha in alphas)
            chunks = with_tolerance(chunks, smallest)
        sums = accumulate(chunks, lambda: self.empty(device, dealer, models, dual))
        return summed(sums, dealer)

    @overload
    def statistics(
        self,
        x: Data | Batches,
        y: Data | None = None,
        *,
        washout: PerSequence = 0,
        **options: Unpack[RowOptions],
    ) -> Statistics: ...
    @overload
    def statistics(
        self,
        x: Data | Batches,
        y: Data | None = None,
        *,
        washout: PerSequence = 0,
        folds: int,
        **options: Unpack[RowOptions],
    ) -> Folds: ...
    def statistics(
        self,
        x: Data | Batches,
        y: Data | None = None,
        *,
        washout: PerSequence = 0,
        folds: int = 0,
        **options: Unpack[RowOptions],
    ) -> Summary | Folds:
        """The one pass over the data, from which `solve` and `solutions` take any alpha.

        With a number of `folds`, the result is those, for `choose`. The "qr" solver's statistics
        have no `gram` or `cross`.
        """
        dealer = self.dealer(afresh=True, folds=folds)
        chunks, device = self._chunks(x, y, washout, dealer, **options)
        whole = self.gather(chunks, device, dealer)
        return whole.folds if folds and whole.folds else whole

    def learn(
        self, chunks: Iterable[Rows], device: torch.device, afresh: bool, dealer: FoldDealer | None
    ) -> Self:
        if not afresh and self.fitted and not self.seen:
            raise RuntimeError(
                "this readout was loaded or assigned, and has no statistics to add to"
            )
        statistics = self.gather(
            chunks, device, dealer, alphas=[self.given_alpha] if afresh else []
        )
        return self.absorb(statistics.merge(self.seen) if self.seen and not afresh else statistics)

    def absorb(self, statistics: Summary) -> Self:
        """Solve, and remember the statistics for `partial_fit`."""
        self.solve(statistics)
        self.seen = statistics
        return self

    def choose(self, folds: Folds, alphas: Sequence[Alpha]) -> Self:
        """Take the alpha with the least error on held-out folds, and fit to all of them."""
        checked = [alpha for alpha in map(self.checked_alpha, alphas) if alpha is not None]
        if not checked:
            raise ValueError("alphas is empty")
        whole = self._checked_statistics(folds.without(None))
        validation = CrossValidation(folds, whole, self.intercept)
        if not validation:
            raise ValueError("there is too little data after the washout to cross-validate")
        self.alpha = checked[validation.best_among(checked)]
        return self.absorb(whole)

    def _checked_statistics(self, statistics: Summary) -> Summary:
        models = len(statistics.mean)
        sizes = models * statistics.features, models * statistics.outputs
        if (models, *sizes) != (self.groups, self.input_size, self.output_size):
            raise ValueError(
                f"these statistics are of {statistics.features} features and {statistics.outputs} "
                f"outputs, but the readout has {self.input_size} and {self.output_size}"
            )
        if not statistics.finite().all():
            raise checks.DivergenceError
        return statistics

    def solve_all(self, statistics: Summary, alphas: Sequence[Alpha | None]) -> Solutions:
        """For every model of `statistics`. An alpha of None is chosen for each."""
        given = [alpha for alpha in alphas if alpha is not None]
        chosen = self._best_alphas(statistics) if len(given) < len(alphas) else np.zeros(0)
        distinct, places = np.unique(chosen, return_inverse=True)
        weight, bias = statistics.solve([*given, *distinct.tolist()], self.intercept)
        if len(chosen):
            columns = [len(given) + places if a is None else given.index(a) for a in alphas]
            table = to_device(np.stack(np.broadcast_arrays(*columns), 1), weight.device)
            models = torch.arange(len(weight), device=weight.device)[:, None]
            weight = weight[models, table]
            bias = bias[models, table]

        def groups_joined(part: Tensor) -> Tensor:
            return part.unflatten(0, (-1, self.groups)).transpose(1, 2).flatten(2, 3)

        weight = groups_joined(weight)
        bias = groups_joined(bias)
        share = self.output_size // self.groups
        each: list[Alpha] = [
            tuple(row.repeat(share).tolist()) if np.ptp(row) else float(row[0])
            for row in chosen.reshape(-1, self.groups)
        ]
        return Solutions(weight, bias, each, self._needs_float64(statistics))

    def _best_alphas(self, statistics: Summary) -> np.ndarray:
        if statistics.folds:
            validation = CrossValidation(statistics.folds, statistics, self.intercept)
            if validation:
                return validation.best()
        last = SMALLEST_ALPHA if self.chosen_alpha is None else np.median(self.chosen_alpha)
        return np.full(len(statistics.mean), last)

    def _needs_float64(self, statistics: Summary) -> bool:
        if not statistics.double_targets:
            return False
        mean, variance = statistics.target_moments()
        size = (mean.square() + variance).sqrt()
        beyond = (size > _FLOAT32_RANGE) | ((size > 0) & (size < 1 / _FLOAT32_RANGE))
        if self.weight.dtype == torch.float32 and bool(beyond.any()):
            raise ValueError("targets beyond 1e-30 to 1e30 need a model of dtype=torch.float64")
        return self.intercept and self.activation == "identity" and needs_float64(mean, variance)

    def solutions(self, statistics: Summary, alphas: Sequence[Alpha]) -> tuple[Tensor, Tensor]:
        """Weights (A, output_size, input_size) and biases (A, output_size), in float64."""
        checked = [*map(self.checked_alpha, alphas)]
        solved = self.solve_all(self._checked_statistics(statistics), checked)
        return solved.weight[0], solved.bias[0]

    def solve(self, statistics: Summary) -> Self:
        """Take the weights that fit `statistics` at this readout's alpha."""
        self.take(self.solve_all(self._checked_statistics(statistics), [self.given_alpha]))
        if statistics.scale:
            self.input_scale = statistics.scale
        self._fitted_to |= statistics.made_with
        return self

    def take(self, solutions: Solutions, model: int = 0, place: int = 0) -> Self:
        super().take(solutions, model, place)
        self.chosen_alpha = solutions.chosen[model] if self.given_alpha is None else None
        return self
