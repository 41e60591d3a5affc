"""Chords for a melody that has none. The harmony network would double it, as it does a riff."""

import numpy as np
from numpy import ndarray as Array

from tasks import midi
from tasks.bass.accompanist.bars import Bars
from tasks.bass.accompanist.chords import steady_roots
from tasks.bass.accompanist.context import run_means
from tasks.bass.accompanist.grid import Grid
from tasks.bass.song import Song

_RIFF_PROGRAMS = range(24, 40)  # guitars and basses
_MAJOR_SCALE = np.array([0, 2, 4, 5, 7, 9, 11])
_TRIAD = np.array([0, 2, 4])  # degrees of a scale
_HABITS = {0: 0.25, 4: 0.22, 3: 0.15, 5: 0.12, 1: 0.0}  # how readily each degree bears a triad
_FIT = 0.6  # what a sixteenth of a chord's tone is worth, beside the cost of a change


def is_melody(song: Song) -> bool:
    """Whether the band is one line that moves, on an instrument that does not play riffs."""
    band = song.band
    if len(band) < 8 or len(np.unique(band["pitch"] % 12)) < 4:
        return False
    if any(song.file.parts[part].program in _RIFF_PROGRAMS for part in np.unique(band["part"])):
        return False
    is_single = len(np.unique(midi.steps_of(band, 2))) >= 0.95 * len(band)
    overlaps = band["end"][:-2] > band["start"][2:] + 0.5  # as in a broken chord
    by_step = np.isin(abs(np.diff(band["pitch"])), (1, 2))
    return bool(is_single and overlaps.mean() < 0.2 and by_step.mean() > 0.25)


def harmonised(song: Song, sounding: Array, grid: Grid, bars: Bars) -> tuple[Array, Array]:
    """Roots (steps,) and tones (steps, 12): the key's triads that hold most of the melody."""
    last = song.band["pitch"][-1] % 12
    tonics = (last + np.arange(12)) % 12  # in a tie, it ends on its tonic
    scales = (tonics[:, None] + _MAJOR_SCALE) % 12
    usage = (sounding > 0).sum(0)
    fits = usage[scales].sum(1) + usage[scales[:, _TRIAD]].sum(1) / 20
    scale = scales[fits.argmax()]

    triads = np.zeros((12, 12), np.float32)
    scores = np.full((len(grid), 12), -1.0)
    stress = np.where(bars.positions % 8 < 4, 1.3, 0.7)
    for degree, habit in _HABITS.items():
        tones = scale[(degree + _TRIAD) % 7]
        root = scale[degree]
        triads[root, tones] = 1
        scores[:, root] = _FIT * (stress * (sounding[:, tones] > 0).any(1) + habit)
    # A chord lasts for half a bar at least.
    roots = steady_roots(run_means(scores, bars.halves), grid, bars, scale[0])
    return roots, triads[roots] + np.isin(np.arange(12), scale) / np.float32(4)
