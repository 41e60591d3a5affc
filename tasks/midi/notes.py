"""Notes as one array. Times are in sixteenths from the start, and need not be whole."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Notes = np.ndarray  # (notes,), with the fields start, end, pitch, velocity and part

_FIELDS = np.dtype(
    [("start", float), ("end", float), ("pitch", int), ("velocity", int), ("part", int)]
)


class Spans(NamedTuple):
    """Stretches of time, in order and apart."""

    starts: np.ndarray
    ends: np.ndarray

    def hold(self, times: np.ndarray) -> np.ndarray:
        """Whether each time is in one. A note that is played a little early belongs to its beat."""
        later = times + 0.5
        begun = self.starts.searchsorted(later, "right")
        ended = self.ends.searchsorted(later, "right")
        return begun > ended


def make_notes(
    start: ArrayLike,
    end: ArrayLike,
    pitch: ArrayLike,
    velocity: ArrayLike = 96,
    part: ArrayLike = 0,
) -> Notes:
    """Notes in order of their start, and low to high within a chord.

    `start` is (notes,). Each of the others is that too, or one value for all.
    """
    notes = np.empty(np.size(start), _FIELDS)
    notes["start"] = start
    notes["end"] = end
    notes["pitch"] = pitch
    notes["velocity"] = velocity
    notes["part"] = part
    return notes.take(np.lexsort((notes["pitch"], notes["start"])))


def steps_of(notes: Notes, per_sixteenth: int = 1) -> np.ndarray:
    """The point of the grid that each note starts nearest to: (notes,)."""
    return np.floor(notes["start"] * per_sixteenth + 0.5).astype(int)


def moved(notes: Notes, later: float = 0, higher: int = 0) -> Notes:
    """A copy that is so many sixteenths later, and so many semitones higher."""
    notes = notes.copy()
    notes["start"] += later
    notes["end"] += later
    notes["pitch"] += higher
    return notes
