"""Bars of 4/4 laid over a take, and hits moved onto their steps."""

from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray as Array
from numpy.typing import ArrayLike

BAR = 16  # sixteenths
NOTE_VALUES = 4, 8, 12, 16, 24, 32  # steps in a bar; 12 and 24 are triplets

# What each way to divide a beat costs, beside the squares of the sixteenths that its hits move.
_DIVISIONS = {4: 0.0, 3: 0.03, 6: 0.15, 8: 0.2}


class BarGrid(NamedTuple):
    """Two or more moments. The tempo is even between them, and holds beyond them."""

    times: Array  # seconds
    places: Array  # sixteenths from a downbeat

    @classmethod
    def steady(cls, tempo: float, downbeat: float) -> Self:
        return cls(np.array([downbeat, downbeat + 60 / tempo]), np.array([0.0, 4.0]))

    @property
    def tempo(self) -> float:
        """The mean, in beats a minute."""
        return float(15 * np.ptp(self.places) / np.ptp(self.times))

    def shifted(self, sixteenths: float) -> Self:
        """With its downbeats so much later."""
        return self._replace(places=self.places - sixteenths)

    def places_of(self, times: ArrayLike) -> Array:
        return _mapped(np.asarray(times), self.times, self.places)

    def times_of(self, places: ArrayLike) -> Array:
        return _mapped(np.asarray(places), self.places, self.times)


def _mapped(values: Array, old: Array, new: Array) -> Array:
    slopes = np.diff(new) / np.diff(old)
    beyond = values - values.clip(old[0], old[-1])
    return np.interp(values, old, new) + beyond * np.where(beyond < 0, slopes[0], slopes[-1])


def quantised(places: Array, notes: Array, note_value: int | None = None) -> Array:
    """The nearest steps. Without a `note_value`, each beat is divided as suits its hits.

    Of one note's hits that meet on a step, as a flam's do, all but the nearest stay as they are.
    """
    divisions = _DIVISIONS if note_value is None else {note_value // 4: 0.0}
    options = np.array([np.rint(places * count / 4) * 4 / count for count in divisions])
    _, beats = np.unique((places + 0.25) // 4, return_inverse=True)
    costs = [
        np.bincount(beats, (option - places) ** 2) + cost
        for option, cost in zip(options, divisions.values(), strict=True)
    ]
    steps = options[np.argmin(costs, 0)[beats], np.arange(len(places))]
    order = np.argsort(abs(steps - places))
    meetings = np.column_stack([notes, steps.round(3)])
    _, firsts = np.unique(meetings[order], return_index=True, axis=0)
    nearest = order[firsts]
    moved = places.copy()
    moved[nearest] = steps[nearest]
    return moved
