"""The tempo and the downbeat of a take in 4/4, from its hits."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy.ndimage import gaussian_filter1d

from tasks.drums import general_midi as gm
from tasks.drums.general_midi import Pattern
from tasks.drums.transcriber.grid import BAR, BarGrid
from tasks.midi.beats import track

_FRAME = 0.01  # seconds
_PERIODS = np.arange(28, 112)  # of a beat, in frames: 214 to 54 a minute
_PERIODS_TRIED = 6
_TIGHTNESS = 200.0
_FEWEST_ONSETS = 6
_USUAL_BEAT = 0.54  # seconds
_UNUSUAL = 1.0  # the cost of half or twice that
_OPENING = 0.5  # the reward for a downbeat on the first hit, which shrinks as a take grows
_LOOSENESS = 0.03  # seconds by which a hit may miss its step
_STEADY = 0.012  # seconds: beats this near to a click's, in the mean square, were played to one
_STEPS = np.array([0, 1, 4 / 3, 2, 8 / 3, 3, 4])  # of a beat, in sixteenths


class _Habit(NamedTuple):
    """How well each place in the bar suits a drum."""

    notes: tuple[int, ...]
    beats: tuple[float, float, float, float]
    offbeats: tuple[float, float, float, float]  # the eighths after them
    elsewhere: float


_HABITS = (
    _Habit(gm.NOTES["kick"], (1.3, 0.2, 0.9, 0.2), (0.2, 0.5, 0.5, 0.4), 0.1),
    _Habit(gm.NOTES["snare"] + gm.NOTES["clap"], (0, 1.3, 0.3, 1.3), (0.1, 0.2, 0.2, 0.4), 0.2),
    _Habit(gm.NOTES["hihat"] + gm.KIND_NOTES["ride"], (0.8,) * 4, (0.8,) * 4, 0.5),
    _Habit(gm.KIND_NOTES["crash"], (1, 0.1, 0.3, 0.1), (0, 0, 0, 0.2), 0),
    _Habit(gm.NOTES["tom"], (0, 0.1, 0.3, 0.4), (0, 0.1, 0.3, 0.4), 0.1),
)


def find_grid(pattern: Pattern, downbeat: float | None = None) -> BarGrid | None:
    """None if there are too few hits. A bar starts at the sixteenth nearest to `downbeat`."""
    if (np.diff(pattern.times, prepend=-1) > 2 * _LOOSENESS).sum() < _FEWEST_ONSETS:
        return None
    grids = []
    for grid in _pulses(pattern):
        if downbeat is None:
            grids += [grid.shifted(shift) for shift in range(BAR)]
        else:
            grids.append(grid.shifted(round(float(grid.places_of(downbeat)))))
    weights = _weights(pattern)
    return max(grids, key=lambda grid: _suitability(grid, pattern, weights), default=None)


def _pulses(pattern: Pattern) -> Iterator[BarGrid]:
    """A grid for each period at which the take repeats. Its beats may yet be offbeats."""
    frames = np.rint(pattern.times / _FRAME).astype(int)
    strengths = np.pad(np.bincount(frames, pattern.velocities), (0, 10))
    strengths = np.sqrt(gaussian_filter1d(strengths, 1.5, mode="constant"))
    strengths /= np.percentile(strengths[frames], 90)
    spectrum = np.fft.rfft(strengths - strengths.mean(), len(strengths) + 5 * _PERIODS[-1])
    correlation = np.fft.irfft(abs(spectrum) ** 2)  # with itself, at one, two and four beats
    fits = np.array([correlation[p] + correlation[2 * p - 1 : 2 * p + 2].max() for p in _PERIODS])
    fits += [correlation[4 * p - 2 : 4 * p + 3].max() for p in _PERIODS]
    peaks = np.flatnonzero((fits >= np.roll(fits, 1)) & (fits > np.roll(fits, -1)))
    for peak in peaks[np.argsort(-fits[peaks])][:_PERIODS_TRIED]:
        beats = track(strengths, _PERIODS[peak], _TIGHTNESS) * _FRAME
        if len(beats) > 2:
            yield _smoothed(beats, pattern.times)


def _smoothed(beats: Array, times: Array) -> BarGrid:
    """One tempo if that fits; else the drummer's drift, without each hit's looseness."""
    places = 4.0 * np.arange(len(beats))
    straight = np.polyval(np.polyfit(places, beats, 1), places)
    drift = gaussian_filter1d(beats - straight, 1.5, mode="nearest")
    if drift.std() > _STEADY:
        return BarGrid(straight + drift, places)
    # The hits tell the tempo more finely than the frames do.
    grid = BarGrid(straight, places)
    steps = np.rint(grid.places_of(times))
    near = abs(grid.times_of(steps) - times) < _LOOSENESS
    if len(np.unique(steps[near])) < 3:
        return grid
    steps = steps[near]
    times = times[near]
    sixteenth, _ = np.polyfit(steps, times, 1)
    whole = 15 / round(15 / sixteenth)  # at a whole number of beats a minute
    if abs(whole - sixteenth) * np.ptp(steps) < _STEADY:
        sixteenth = whole
    return BarGrid.steady(15 / sixteenth, float(np.median(times - sixteenth * steps)))


def _weights(pattern: Pattern) -> Array:
    """Each drum counts about the same, however often it plays; ghost notes count little."""
    weights = np.zeros(len(pattern.times))
    for habit in _HABITS:
        hits = np.isin(pattern.notes, habit.notes)
        velocities = pattern.velocities[hits]
        loudness = (velocities / velocities.max(initial=1)) ** 2
        weights[hits] = loudness / (loudness.sum() + 2)
    return weights


def _suitability(grid: BarGrid, pattern: Pattern, weights: Array) -> float:
    places = grid.places_of(pattern.times)
    beats, within = np.divmod(places, 4)
    steps = 4 * beats + _STEPS[np.searchsorted((_STEPS[1:] + _STEPS[:-1]) / 2, within)]
    beat = 60 / grid.tempo
    nearness = np.exp(-(((places - steps) * beat / 4 / _LOOSENESS) ** 2) / 2)
    beats, within = np.divmod(steps % BAR, 4)
    suits = np.zeros(len(steps))
    for habit in _HABITS:
        hits = np.isin(pattern.notes, habit.notes)
        numbers = beats[hits].astype(int)
        suits[hits] = np.select(
            [within[hits] == 0, within[hits] == 2],
            [np.take(habit.beats, numbers), np.take(habit.offbeats, numbers)],
            habit.elsewhere,
        )
    opens_on_downbeat = steps[0] % BAR == 0
    opening = _OPENING / np.sqrt(1 + np.ptp(steps) / BAR) if opens_on_downbeat else 0
    unusual = _UNUSUAL * np.log2(beat / _USUAL_BEAT) ** 2
    return float(weights @ (suits * nearness) + opening - unusual)
