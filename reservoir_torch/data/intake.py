"""One pass over batches: what must be known before its first chunk, and after its last."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from reservoir_torch.data.examples import Examples
from reservoir_torch.data.folding import FoldDealer
from reservoir_torch.data.units import Units

LOOK_AHEAD = 2**26  # bytes of batches from which the units are measured and the folds are cut


@dataclass
class Intake:
    """Call it with batches; or `take` groups of them, the first of LOOK_AHEAD bytes, and `finish`.

    Attributes:
        units: of a layer that is `like`; none for a readout alone.
        dealer: none if there is nothing to cross-validate.
        sequences: the number of the next one.
    """

    units: Units | None = None
    like: Tensor | None = None
    dealer: FoldDealer | None = None
    sequences: int = 0
    _washed: int = 0  # sequences under one washout for all
    _dropped: int = 0
    _washout: int = 0

    @property
    def must_measure(self) -> bool:
        return self.units is not None and self.units.measures and self.units.scale is None

    @property
    def looks_ahead(self) -> bool:
        return self.must_measure or self.dealer is not None

    def __call__(self, batches: Iterable[Examples]) -> Iterator[Examples]:
        if isinstance(batches, list):
            group = self.take(batches)
            self.finish()
            yield from group
            return
        group = []
        held = 0
        batches = iter(batches)
        while self.looks_ahead and held < LOOK_AHEAD:
            examples = next(batches, None)
            if examples is None:
                break
            group.append(examples.copied())
            held += examples.nbytes
        yield from self.take(group)
        del group
        for examples in batches:
            yield from self.take([examples.copied()])
        self.finish()

    def take(self, group: Sequence[Examples]) -> list[Examples]:
        """The group numbered, in folds, and in the layer's units."""
        if not group:
            return []
        numbered = [*map(self._counted, group)]
        numbered = self.dealer(numbered) if self.dealer else numbered
        if self.units is None or self.like is None:
            return numbered
        if self.units.differences:
            self.units.check_series(group[0])
        if self.must_measure:
            series = sum(len(examples.washout) for examples in group) == 1
            self.units.measure(self.units.rows_of(group), series)
        elif self.units.measures:
            for examples in group:
                self.units.check_reach(examples)
        return [self.units.teacher_forced(examples, self.like) for examples in numbered]

    def _counted(self, examples: Examples) -> Examples:
        first = self.sequences
        lengths = examples.inputs.lengths
        self.sequences += len(lengths)
        if examples.one_washout and examples.washout.any():
            self._washout = int(examples.washout[0])
            self._washed += int((lengths > 0).sum())
            self._dropped += int(((lengths > 0) & (lengths <= self._washout)).sum())
        return replace(examples, first=first)

    def finish(self) -> None:
        if 2 * self._dropped > self._washed:
            raise ValueError(
                f"a washout of {self._washout} leaves nothing of {self._dropped} of the "
                f"{self._washed} sequences: lower it, or give one for each sequence"
            )
