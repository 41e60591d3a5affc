"""What a bass line is like, whether or not it is the real one. A bar is 16 sixteenths here."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tasks import midi
from tasks.bass.song import Song
from tasks.midi import Notes

_OCTAVE_FIGURES = 0.03  # of a line's moves
_FEWEST_REPEATS = 5  # of bars, from which steadiness is judged


class _Band(NamedTuple):
    sounding: Array  # (steps, 12)
    bars: dict[int, bytes]


def _by_bar(steps: Array, keys: Array) -> dict[int, bytes]:
    """What is struck in each bar, for keys under 256."""
    bars, codes = np.divmod(np.unique(256 * steps + keys), 16 * 256)
    numbers, edges = np.unique(bars, return_index=True)
    contents = (bar.tobytes() for bar in np.split(codes, edges)[1:])
    return dict(zip(numbers.tolist(), contents, strict=True))


@lru_cache(maxsize=512)
def _band(song: Song) -> _Band:
    changes = np.zeros((song.steps + 2, 12), np.int16)
    ends = np.floor(song.band["end"] + 1.5).astype(int)
    for steps, change in ((midi.steps_of(song.band), 1), (ends, -1)):
        np.add.at(changes, (steps.clip(max=song.steps + 1), song.band["pitch"] % 12), change)
    others = np.concatenate([song.band, midi.moved(song.drums, higher=128)])
    return _Band(changes.cumsum(0) > 0, _by_bar(midi.steps_of(others), others["pitch"]))


def _steadiness(bass: dict[int, bytes], band: dict[int, bytes]) -> float:
    """How often the bass repeats its bar when the band does."""
    twins: dict[bytes, list[bytes]] = {}
    for bar in sorted(bass.keys() & band.keys()):
        twins.setdefault(band[bar], []).append(bass[bar])
    alike = [first == second for bars in twins.values() for first, second in pairwise(bars)]
    return float(np.mean(alike)) if len(alike) >= _FEWEST_REPEATS else np.nan


def of_line(line: Notes, song: Song) -> dict[str, float]:
    """Of the lowest note on each sixteenth; there must be two. docs/bass.md defines these."""
    line = line[np.lexsort((line["pitch"], midi.steps_of(line)))]
    steps, first = np.unique(midi.steps_of(line), return_index=True)
    line = line[first]
    band = _band(song)
    moves = abs(np.diff(line["pitch"]))
    around = (line["pitch"][:, None] + (0, 1, -1)) % 12
    same, above, below = band.sounding[steps.clip(max=song.steps + 1)[:, None], around].T
    return {
        "same_class": np.mean(moves % 12 == 0),
        "stepwise": np.mean((moves == 1) | (moves == 2)),
        "octave_songs": float(np.mean(moves == 12) >= _OCTAVE_FIGURES),
        "gate": np.median((line["end"] - line["start"])[:-1] / np.diff(line["start"])),
        "velocity_sd": line["velocity"].std(),
        "steady": _steadiness(_by_bar(steps, line["pitch"] % 12), band.bars),
        "clashes": np.mean(~same & (above | below)),
    }


def summary(lines: Sequence[Notes], songs: Sequence[Song]) -> dict[str, float]:
    """Medians over the songs, but for fractions of songs or bars. What no song shows is omitted."""
    pairs = list(zip(lines, songs, strict=True))
    rows = [of_line(line, song) for line, song in pairs if len(set(midi.steps_of(line))) > 2]
    found = {}
    for name in rows[0] if rows else ():
        values = [row[name] for row in rows if np.isfinite(row[name])]
        if values:
            found[name] = float(np.mean(values) if name == "octave_songs" else np.median(values))
    filled = []
    for line, song in pairs:
        rests = np.setdiff1d(list(_band(song).bars), midi.steps_of(song.bass) // 16)
        filled += np.isin(rests, midi.steps_of(line) // 16).tolist()
    if filled:
        found["rests_filled"] = float(np.mean(filled))
    return found
