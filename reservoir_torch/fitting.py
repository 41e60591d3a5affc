"""Fitting, for any model that can turn examples into rows for its readout."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

from torch import nn

from reservoir_torch.readouts import Readout, Ridge
from reservoir_torch.readouts.accumulate import Rows
from reservoir_torch.readouts.summary import Alpha
from reservoir_torch.sequences import Data, Examples


class Fitted(nn.Module, ABC):
    readout: Readout
    sequences_seen = 0  # by the last pass and those that it went on from

    @property
    @abstractmethod
    def input_size(self) -> int: ...

    @abstractmethod
    def rows(self, batches: Iterable[Examples]) -> Iterator[Rows]: ...

    def fit(
        self,
        u: Data,
        y: Data = None,
        *,
        washout: Any = 0,
        lengths: Any = None,
        weights: Data = None,
        feedback: Data = None,
        alphas: Sequence[Alpha] | None = None,
        folds: int = 5,
    ) -> Self:
        """Fit the readout in one pass. Every sequence starts from the zero state.

        Args:
            u, y: (B, T, channels), (T, channels), or lists of (T_i, channels). Without `y`, `u`
                is an iterable of batches: (u, y), (u, y, lengths), or dicts of these arguments.
            washout: steps to ignore at the start of each sequence; one value or one each.
            lengths: (B,) for a padded batch.
            weights: one for each step, or one for each sequence.
            feedback: what to force on the feedback channels, if not the previous step's `y`.
            alphas: to choose the readout's from, by cross-validation over `folds`.
        """
        options = {"lengths": lengths, "weights": weights, "feedback": feedback, "washout": washout}
        if alphas is None:
            self.readout.learn(self._rows(u, y, **options), self.readout.weight.device, afresh=True)
        else:
            self._ridge().choose(self.statistics(u, y, folds=folds or 1, **options), alphas)
        return self

    def partial_fit(self, u: Data, y: Data = None, **options: Any) -> Self:
        """As `fit`, on further sequences: the readout keeps what it has learned."""
        chunks = self._rows(u, y, first_sequence=self.sequences_seen, **options)
        self.readout.learn(chunks, self.readout.weight.device, afresh=False)
        return self

    def statistics(self, u: Data, y: Data = None, *, folds: int = 0, **options: Any) -> Any:
        """The pass that `fit` makes, for `readout.solve` or `readout.solutions`.

        Give later passes a `first_sequence`, or they will meet the same noise again.
        """
        chunks = self._rows(u, y, **options)
        return self._ridge().gather(chunks, self.readout.weight.device, folds=folds)

    def _rows(
        self, u: Data, y: Data, washout: Any = 0, first_sequence: int = 0, **options: Any
    ) -> Iterator[Rows]:
        def numbered() -> Iterator[Examples]:
            sizes, count = (self.input_size, self.readout.output_size), first_sequence
            for examples in Examples.batches(sizes, u, y, washout, **options):
                yield replace(examples, first=count)
                self.sequences_seen = count = count + len(examples.washout)

        return self.rows(numbered())

    def _ridge(self) -> Ridge:
        if not isinstance(self.readout, Ridge):
            raise ValueError("statistics and alphas are for a Ridge readout")
        return self.readout
