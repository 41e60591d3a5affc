"""A given bass, recalled wherever the band plays something like what it had under it."""

from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

from tasks import midi
from tasks.bass.accompanist import grooves
from tasks.bass.accompanist.analysis import SongAnalysis
from tasks.bass.accompanist.bars import SLOTS
from tasks.bass.accompanist.chords import ROLES
from tasks.bass.accompanist.player import OF_A_NOTE, Output, Played
from tasks.midi import Notes

_VIEWS = 6
# By least squares, what each likeness adds to the note F1 of a copy, in percent: the views of a
# bar, those of a beat, a distance that is a multiple of 2, 4 and 8 bars, and being twins.
_WORTH = np.array([11, 6, 7, 1, 15, 21, 14, 1, 1, 4.5, 10, 3, 1.3, 2.3, 0.2, 14], np.float32)
_SHARPNESS = 0.15
_RECALLED = 8  # bars, for each beat
_MOST_BARS = 48  # that are remembered; beyond that, they are spread over the given ones
WIDTH = Output.PLAYING - Output.NOTE + 3 * (ROLES + 1) + 2 * _VIEWS + 8 + ROLES + 4


def _cosines(vectors: Array, given: Array) -> Array:
    """(bars, groups, given), from (bars, groups, K). Two silences are alike."""
    padded = np.concatenate([vectors, np.full((*vectors.shape[:2], 1), 0.1, np.float32)], 2)
    padded /= np.linalg.norm(padded, axis=2, keepdims=True)
    return np.einsum("bgk,ngk->bgn", padded, padded[given])


def _likenesses(heard: SongAnalysis, given: Array) -> Array:
    """(bars, 4, given, len(_WORTH)): how each beat resembles that of each given bar."""
    assert heard.texture is not None
    bars = heard.bars
    chords = heard.chords
    texture = heard.texture
    steps = np.arange(len(bars.of_step))[:, None]
    from_root = (chords.roots[bars.firsts[bars.of_step], None] + np.arange(12)) % 12
    views = [
        *texture,
        chords.scores,
        texture.struck[steps, from_root],
        chords.scores[steps, from_root],
    ]
    of_bars = []
    of_beats = []
    for view in views:
        laid_out = np.zeros((len(bars), SLOTS, view.shape[1]), np.float32)
        laid_out[bars.of_step, _sixteenths(heard)] = view
        of_bars.append(_cosines(laid_out.reshape(len(bars), 1, -1), given))
        of_beats.append(_cosines(laid_out.reshape(len(bars), 4, -1), given))
    distances = np.arange(len(bars))[:, None, None] - given
    phases = [distances % period == 0 for period in (2, 4, 8)]
    twins = bars.twins[:, None, None] == bars.twins[given]
    return np.stack(np.broadcast_arrays(*of_bars, *of_beats, *phases, twins), 3, dtype=np.float32)


def _sixteenths(heard: SongAnalysis) -> Array:
    return np.floor(heard.bars.positions + 0.4).astype(int) % SLOTS


def _same_places(heard: SongAnalysis, bars: Array) -> Array:
    """For each step, the step at its place in each of `bars` (steps, K), or -1."""
    own = heard.bars
    times = heard.grid.times[own.firsts[bars]] + own.positions[:, None]
    steps = heard.grid.within(times)
    return np.where(
        (abs(heard.grid.times[steps] - times) < 0.01) & (own.of_step[steps] == bars), steps, -1
    )


class Riff(NamedTuple):
    """
    Attributes:
        rows: (steps, WIDTH) the network's inputs.
        notes: (steps,) the given note that each recalls the most, moved onto its chord and step.
            Where there is none, its velocity is 0.
        copies: (bars,) a given bar in which the band played the very same, or -1.
    """

    rows: Array
    notes: Notes
    copies: Array

    @classmethod
    def of(cls, heard: SongAnalysis, played: Played) -> Self:
        bars = heard.bars
        roots = heard.chords.roots
        targets = played.targets(heard)
        given = _given_bars(heard, played)
        likenesses = _likenesses(heard, given)
        worth = likenesses @ _WORTH
        best = (-worth).argsort(2, kind="stable")[..., :_RECALLED]
        weights = np.take_along_axis(worth, best, 2)
        weights = np.exp(_SHARPNESS * (weights - weights[..., :1]))
        weights /= weights.sum(2, keepdims=True)
        likenesses = np.take_along_axis(likenesses, best[..., None], 2)

        beats = bars.of_step, _sixteenths(heard) // 4
        trust = np.einsum("bgk,bgkl->bgl", weights, likenesses)[beats]
        sources = _same_places(heard, given[best][beats])
        weights = weights[beats] * (sources >= 0)
        recalled = np.einsum("tk,tko->to", weights, targets[sources])

        # Each recalled note votes for a pitch class twice: on this chord, and as it was.
        number = np.zeros(len(roots), int)
        number[played.steps] = np.arange(len(played.steps))
        votes = weights * targets[sources, Output.NOTE]
        pitches = played.notes["pitch"][number[sources]]
        shifts = (roots[:, None] - roots[sources] + 6) % 12 - 6
        moved = _tally(pitches + shifts, votes)
        unmoved = _tally(pitches, votes * likenesses[..., 2][beats])

        steps = np.arange(len(roots))
        scores = heard.chords.scores
        both = moved + unmoved + scores / 2
        options = np.concatenate([pitches + shifts, pitches], 1)
        votes = np.concatenate([votes, votes / 2], 1)
        pick = ((both[steps[:, None], options % 12] + votes / 100) * (votes > 0)).argmax(1)
        source = sources[steps, pick % sources.shape[1]]
        notes = played.notes[number[source]]
        notes = midi.moved(notes, heard.grid.times[:-1] - heard.grid.times[source])
        notes["pitch"] = options[steps, pick]
        notes["velocity"] *= votes[steps, pick] > 0

        keys = steps[:, None], np.column_stack([heard.keys, notes["pitch"] % 12])
        onset = recalled[:, [Output.NOTE]]
        views = (trust[:, :_VIEWS] + trust[:, _VIEWS : 2 * _VIEWS]) / 2
        usual = grooves.measured(targets, heard)[bars.slots]
        assert heard.texture is not None
        columns = [
            2 * recalled[:, OF_A_NOTE],
            2 * moved[keys],
            2 * unmoved[keys],
            (moved + unmoved)[keys] * views.mean(1, keepdims=True),
            views,
            2 * onset * views,
            trust[:, -1:] * np.column_stack([onset, np.ones(len(roots))]),
            onset * np.column_stack([heard.texture.drums[:, 0], heard.texture.onsets[:, [1, 3]]]),
            2 * scores[keys][:, -1:] * onset,
            heard.texture.struck[keys][:, -1:] * onset,
            recalled[:, [Output.PLAYING]],
            2 * usual[:, Output.NOTE : Output.ECHO],
            np.tile([1, usual[:, Output.NOTE].mean()], (len(roots), 1)),
            (notes["velocity"] > 0)[:, None],
        ]
        rows = np.concatenate(columns, 1, dtype=np.float32)
        return cls(rows, notes, _copies(heard, targets, given, worth.sum(1)))


def _given_bars(heard: SongAnalysis, played: Played) -> Array:
    """Those with a note, and short rests between them."""
    sounding = np.unique(heard.bars.of_step[played.steps])
    given = np.union1d(sounding, sounding[:-1][np.diff(sounding) == 2] + 1)
    return given[np.unique(np.linspace(0, len(given) - 1, _MOST_BARS).round().astype(int))]


def _tally(pitches: Array, votes: Array) -> Array:
    """(steps, 12), from (steps, K)."""
    cells = 12 * np.arange(len(votes))[:, None] + pitches % 12
    return np.bincount(cells.ravel(), votes.ravel(), 12 * len(votes)).reshape(-1, 12)


def _copies(heard: SongAnalysis, targets: Array, given: Array, worth: Array) -> Array:
    """A bar with a mere pickup in it is none to copy."""
    bars = heard.bars
    early = targets[:, Output.NOTE] * (bars.positions < bars.lengths / 2)
    fits = (bars.twins[:, None] == bars.twins[given]) & (bars.sums(early)[given] > 0)
    return np.where(fits.any(1), given[np.where(fits, worth, -np.inf).argmax(1)], -1)
