"""A step among its neighbours: averages of the frames over time, and taps into them.

A row of signals is a frame, and then the columns from Map.ROOT on once for each `Span`. With
the whole song at hand, the columns of `Doubled` and `Lead` may follow.
"""

from collections.abc import Iterable
from enum import IntEnum, auto
from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt
from tasks.bass.accompanist.band_frames import WIDTH, Cue, Map, frames_of
from tasks.bass.accompanist.grid import Grid
from tasks.bass.song import Song


class Span(IntEnum):
    """The stretch of time that an average is over."""

    PAST_BEAT = 0
    PAST_BAR = 1
    PAST_PHRASE = 2
    PAST_ALL = 3
    NEXT_BEAT = 4  # a live player has none from here on
    NEXT_BAR = 5
    NEXT_PHRASE = 6
    HALF_BAR = 7
    BAR = 8
    SONG = 9


AVERAGED = slice(Map.ROOT, Cue.FLOOR)  # the columns of a frame that each span has
_EACH = Cue.FLOOR - Map.ROOT
_RATES = 1 / np.array([4, 16, 64, 512], np.float32)  # of the four spans of the past
PAST_WIDTH = len(_RATES) * _EACH
CLOCK_WIDTH = 14

_SIXTEENTH_AT_120_BPM = 0.125  # seconds
_E = 4  # as a pitch class
_END_OF_SPANS = WIDTH + len(Span) * _EACH


class Doubled(IntEnum):
    """Twelve columns each: the band's notes, weighed by the chance that a bass doubles them."""

    STRUCK = _END_OF_SPANS
    SOUNDING = STRUCK + 12
    RINGING = SOUNDING + 12  # fades after a note, and is held through silence
    PAST_BEAT = RINGING + 12
    PAST_BAR = PAST_BEAT + 12
    NEXT_BEAT = PAST_BAR + 12
    NEXT_BAR = NEXT_BEAT + 12
    HALF_BAR = NEXT_BAR + 12
    BAR = HALF_BAR + 12
    ON_HALF_BAR = BAR + 12  # what rang at its start
    ON_BAR = ON_HALF_BAR + 12
    STRUCK_RELATIVE = ON_BAR + 12  # to the strongest pitch class
    RINGING_RELATIVE = STRUCK_RELATIVE + 12
    HALF_BAR_RELATIVE = RINGING_RELATIVE + 12
    BAR_RELATIVE = HALF_BAR_RELATIVE + 12
    SONG_RELATIVE = BAR_RELATIVE + 12


class Lead(IntEnum):
    """One column each: the most that any of the band's notes speaks for."""

    DOUBLING = Doubled.SONG_RELATIVE + 12
    HOLDING = auto()
    ONSET = auto()  # of any bass note


@rt.compiled(nogil=True)
def traces(values: Array, levels: Array) -> Array:
    """Moving averages of `values` (steps, K), as (steps, len(levels)).

    `levels` has K averages for each of the first few _RATES, and is updated in place.
    """
    result = np.empty((len(values), len(levels)), np.float32)
    width = values.shape[1]
    for t in range(len(values)):
        for span in range(len(levels) // width):
            for k in range(width):
                level = levels[span * width + k]
                level += _RATES[span] * (values[t, k] - level)
                levels[span * width + k] = level if level > 1e-6 else 0  # denormals are slow
        result[t] = levels
    return result


def run_means(values: Array, labels: Array) -> Array:
    """For each step, the mean over its run of equal labels."""
    edges = np.flatnonzero(np.diff(labels, prepend=np.nan))
    counts = np.diff(edges, append=len(values))
    means = np.add.reduceat(values, edges) / counts[:, None].astype(np.float32)
    return np.repeat(means, counts, 0)


def clock(position: Array, bar: Array, beat: Array, seconds: Array) -> Array:
    """(steps, CLOCK_WIDTH): where each step stands in its bar, and how fast the music is.

    The arguments are (steps,). `bar` and `beat` are lengths in sixteenths, of `seconds` each.
    """
    in_quarter = position % 4
    distances = [
        position,  # from the downbeat
        position - bar / 2,
        position % beat,
        position % (2 * beat) - beat,  # from a backbeat
        *(in_quarter - point for point in (2, 1, 3, 8 / 3, 4 / 3)),
        position + 2 - bar,  # from the last eighth of the bar
        position + 2 - bar / 2,
    ]
    is_at = abs(np.array(distances)) < 0.01
    is_between_sixteenths = abs(in_quarter - in_quarter.round()) > 0.01
    tempo = np.log2(seconds / _SIXTEENTH_AT_120_BPM).clip(-1.5, 1.5)
    return np.stack([*is_at, is_between_sixteenths, position / bar, tempo], 1).astype(np.float32)


class Tap(NamedTuple):
    """One input: a column of the signals, some steps and bars away."""

    column: int
    span: Span | None = None
    steps: int = 0
    bars: int = 0
    interval: int = 0  # for twelve columns: how far above the pitch class in question


def intervals(tap: Tap, above: Iterable[int]) -> list[Tap]:
    return [tap._replace(interval=interval) for interval in above]


def tap_table(taps: Iterable[Tap]) -> Array:
    """(12, taps, 3): the column, steps and bars of each tap, for each pitch class."""

    def entry(tap: Tap, key: int) -> tuple[int, int, int]:
        column = int(tap.column)
        if isinstance(tap.column, Map | Doubled):
            column += (key + tap.interval) % 12
        if tap.span is not None:
            column += WIDTH + tap.span * _EACH - Map.ROOT
        return column, tap.steps, tap.bars

    return np.array([[entry(tap, key) for key in range(12)] for tap in taps]).swapaxes(0, 1).copy()


@rt.compiled(nogil=True)
def _read(
    signals: Array, rows: Array, bars: Array, table: Array, keys: Array, tail: Array
) -> Array:
    taps = table.shape[1]
    result = np.zeros((*keys.shape, taps + tail.shape[1]), np.float32)
    for i in range(len(rows)):
        for j, key in enumerate(keys[i]):
            for tap in range(taps):
                steps_away = table[key, tap, 1]
                bars_away = table[key, tap, 2]
                row = rows[i] + steps_away + bars_away * bars[i]
                if 0 <= row < len(signals):
                    result[i, j, tap] = signals[row, table[key, tap, 0]]
            for column in range(tail.shape[1]):
                result[i, j, taps + column] = tail[i, column]
    return result


class Context(NamedTuple):
    """Some steps of a song, and the signals around them that taps read."""

    signals: Array
    rows: Array  # of the steps in the signals
    bars: Array  # how many rows a bar has, at each step
    clock: Array
    anchors: Array  # the band's lowest pitch class; ties are broken from it, alike in every key

    @classmethod
    def of(cls, song: Song, grid: Grid, causal: bool, doubled: Array | None = None) -> Self:
        frames = frames_of(song, grid)
        times = grid.times[:-1]
        rows = np.arange(len(grid))
        in_file = times + (song.origin or 0)
        position, bar, beat = song.file.bars_at(in_file + 1e-6)
        values = np.ascontiguousarray(frames[:, AVERAGED])
        blocks = [frames, traces(values, np.zeros(PAST_WIDTH, np.float32))]
        if causal:
            bars = bar.round().astype(int)
            # A step's own frame is not known until it has been played.
            anchor_frames = np.pad(frames[:-1], ((1, 0), (0, 0)))
        else:
            blocks += _whole_song_spans(values, times, position, bar)
            if doubled is not None:
                blocks.append(doubled)
            behind = rows - grid.nearest(times - bar)
            ahead = grid.nearest(times + bar) - rows
            bars = np.where(times >= bar, behind, ahead)
            anchor_frames = frames[np.maximum(rows, frames[:, Cue.SOUNDING].argmax())]
        ticks = clock(position, bar, beat, song.file.tempo_at(in_file))
        return cls(np.concatenate(blocks, 1), rows, bars, ticks, anchors_of(anchor_frames))

    def at(self, steps: Array) -> "Context":
        """Only these of its steps."""
        return Context(
            self.signals, self.rows[steps], self.bars[steps], self.clock[steps], self.anchors[steps]
        )

    def pitch_map(self, first: Map) -> Array:
        """(rows, 12): a view of the signals."""
        return self.signals[:, first : first + 12]

    def read(self, table: Array, keys: Array | None = None, with_clock: bool = True) -> Array:
        """(steps, K, inputs), for the pitch classes `keys` (steps, K)."""
        keys = np.zeros((len(self.rows), 1), int) if keys is None else keys
        tail = self.clock if with_clock else np.empty((len(keys), 0), np.float32)
        return _read(self.signals, self.rows, self.bars, table, keys, tail)


def _whole_song_spans(values: Array, times: Array, position: Array, bar: Array) -> list[Array]:
    """The averages of `values` (steps, K) over each `Span` from NEXT_BEAT on."""
    ahead = traces(values[::-1].copy(), np.zeros(3 * _EACH, np.float32))[::-1]
    bar_starts = (times - position).round(2)
    half_starts = bar_starts + (position >= bar / 2) * bar / 2
    return [
        ahead,
        run_means(values, half_starts),
        run_means(values, bar_starts),
        run_means(values, np.zeros_like(times)),
    ]


def anchors_of(frames: Array) -> Array:
    """The lowest pitch class; E while the band has played nothing."""
    lowest = frames[:, Map.LOWEST : Map.LOWEST + 12]
    return np.where(lowest.any(1), lowest.argmax(1), _E)
