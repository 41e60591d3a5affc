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

_VIEWS = 6  # ways to compare bars: drums, onsets; struck notes and chords, plain and from the root
_STRUCK_VIEW = 2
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


def _likenesses(analysis: SongAnalysis, given: Array) -> Array:
    """(bars, 4, given, len(_WORTH)): how each beat resembles that of each given bar."""
    assert analysis.activity is not None
    bars = analysis.bars
    chords = analysis.chords
    activity = analysis.activity
    steps = np.arange(len(bars.of_step))[:, None]
    from_root = (chords.roots[bars.firsts[bars.of_step], None] + np.arange(12)) % 12
    views = [
        *activity,
        chords.scores,
        activity.struck[steps, from_root],
        chords.scores[steps, from_root],
    ]
    of_bars = []
    of_beats = []
    for view in views:
        laid_out = np.zeros((len(bars), SLOTS, view.shape[1]), np.float32)
        laid_out[bars.of_step, _sixteenths(analysis)] = view
        of_bars.append(_cosines(laid_out.reshape(len(bars), 1, -1), given))
        of_beats.append(_cosines(laid_out.reshape(len(bars), 4, -1), given))
    distances = np.arange(len(bars))[:, None, None] - given
    phases = [distances % period == 0 for period in (2, 4, 8)]
    twins = bars.twins[:, None, None] == bars.twins[given]
    return np.stack(np.broadcast_arrays(*of_bars, *of_beats, *phases, twins), 3, dtype=np.float32)


def _sixteenths(analysis: SongAnalysis) -> Array:
    return np.floor(analysis.bars.positions + 0.4).astype(int) % SLOTS


def _same_places(analysis: SongAnalysis, bars: Array) -> Array:
    """For each step, the step at its place in each of `bars` (steps, K), or -1."""
    times = analysis.grid.times[analysis.bars.firsts[bars]] + analysis.bars.positions[:, None]
    steps = analysis.grid.within(times)
    exists = (abs(analysis.grid.times[steps] - times) < 0.01) & (
        analysis.bars.of_step[steps] == bars
    )
    return np.where(exists, steps, -1)


class _Recall(NamedTuple):
    """For each step, the K given steps whose surroundings are most like its own."""

    sources: Array  # (steps, K); -1 where that bar has no such step
    weights: Array  # (steps, K)
    struck_alike: Array  # (steps, K) how alike the band's notes are there, untransposed
    trust: Array  # (steps, len(_WORTH)) the likenesses, averaged by weight


def _recall(analysis: SongAnalysis, given: Array, likenesses: Array, worth: Array) -> _Recall:
    """`worth` (bars, 4, given) is what the `likenesses` add up to."""
    best = (-worth).argsort(2, kind="stable")[..., :_RECALLED]
    weights = np.take_along_axis(worth, best, 2)
    weights = np.exp(_SHARPNESS * (weights - weights[..., :1]))
    weights /= weights.sum(2, keepdims=True)
    likenesses = np.take_along_axis(likenesses, best[..., None], 2)
    beat_of_step = analysis.bars.of_step, _sixteenths(analysis) // 4
    sources = _same_places(analysis, given[best][beat_of_step])
    return _Recall(
        sources=sources,
        weights=weights[beat_of_step] * (sources >= 0),
        struck_alike=likenesses[..., _STRUCK_VIEW][beat_of_step],
        trust=np.einsum("bgk,bgkl->bgl", weights, likenesses)[beat_of_step],
    )


class _Vote(NamedTuple):
    """Each recalled note votes for a pitch class twice: moved onto this chord, and as it was."""

    moved: Array  # (steps, 12)
    unmoved: Array  # (steps, 12)
    notes: Notes  # (steps,) the winners, as in `Riff`


def _vote(analysis: SongAnalysis, played: Played, targets: Array, recall: _Recall) -> _Vote:
    roots = analysis.chords.roots
    sources = recall.sources
    note_at = np.zeros(len(roots), int)
    note_at[played.steps] = np.arange(len(played.steps))
    votes = recall.weights * targets[sources, Output.NOTE]
    pitches = played.notes["pitch"][note_at[sources]]
    shifts = (roots[:, None] - roots[sources] + 6) % 12 - 6
    moved = _tally(pitches + shifts, votes)
    unmoved = _tally(pitches, votes * recall.struck_alike)

    steps = np.arange(len(roots))
    totals = moved + unmoved + analysis.chords.scores / 2
    options = np.concatenate([pitches + shifts, pitches], 1)
    votes = np.concatenate([votes, votes / 2], 1)
    pick = ((totals[steps[:, None], options % 12] + votes / 100) * (votes > 0)).argmax(1)
    source = sources[steps, pick % sources.shape[1]]
    times = analysis.grid.times
    notes = midi.moved(played.notes[note_at[source]], times[:-1] - times[source])
    notes["pitch"] = options[steps, pick]
    notes["velocity"] *= votes[steps, pick] > 0
    return _Vote(moved, unmoved, notes)


def _rows(analysis: SongAnalysis, targets: Array, recall: _Recall, vote: _Vote) -> Array:
    """(steps, WIDTH)."""
    activity = analysis.activity
    assert activity is not None
    count = len(targets)
    recalled = np.einsum("tk,tko->to", recall.weights, targets[recall.sources])
    onset = recalled[:, [Output.NOTE]]
    steps = np.arange(count)[:, None]
    echo = vote.notes["pitch"][:, None] % 12
    keys = np.column_stack([analysis.keys, echo])
    views = (recall.trust[:, :_VIEWS] + recall.trust[:, _VIEWS : 2 * _VIEWS]) / 2
    from_twins = recall.trust[:, -1:]
    kick, _, _ = activity.drums.T
    _, low_onset, _, doubling, _ = activity.onsets.T
    usual = grooves.measured(targets, analysis)[analysis.bars.slots]
    columns = [
        2 * recalled[:, OF_A_NOTE],
        2 * vote.moved[steps, keys],
        2 * vote.unmoved[steps, keys],
        (vote.moved + vote.unmoved)[steps, keys] * views.mean(1, keepdims=True),
        views,
        2 * onset * views,
        from_twins * np.column_stack([onset, np.ones(count)]),
        onset * np.column_stack([kick, low_onset, doubling]),
        2 * analysis.chords.scores[steps, echo] * onset,
        activity.struck[steps, echo] * onset,
        recalled[:, [Output.PLAYING]],
        2 * usual[:, Output.NOTE : Output.ECHO],
        np.tile([1, usual[:, Output.NOTE].mean()], (count, 1)),
        (vote.notes["velocity"] > 0)[:, None],
    ]
    return np.concatenate(columns, 1, dtype=np.float32)


class Riff(NamedTuple):
    """What a given bass suggests for each step of the song.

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
    def of(cls, analysis: SongAnalysis, played: Played) -> Self:
        targets = played.targets(analysis)
        given = _given_bars(analysis, played)
        likenesses = _likenesses(analysis, given)
        worth = likenesses @ _WORTH
        recall = _recall(analysis, given, likenesses, worth)
        vote = _vote(analysis, played, targets, recall)
        return cls(
            rows=_rows(analysis, targets, recall, vote),
            notes=vote.notes,
            copies=_copies(analysis, targets, given, worth.sum(1)),
        )


def _given_bars(analysis: SongAnalysis, played: Played) -> Array:
    """Those with a note, and short rests between them."""
    sounding = np.unique(analysis.bars.of_step[played.steps])
    given = np.union1d(sounding, sounding[:-1][np.diff(sounding) == 2] + 1)
    return given[np.unique(np.linspace(0, len(given) - 1, _MOST_BARS).round().astype(int))]


def _tally(pitches: Array, votes: Array) -> Array:
    """(steps, 12), from (steps, K)."""
    cells = 12 * np.arange(len(votes))[:, None] + pitches % 12
    return np.bincount(cells.ravel(), votes.ravel(), 12 * len(votes)).reshape(-1, 12)


def _copies(analysis: SongAnalysis, targets: Array, given: Array, worth: Array) -> Array:
    """A bar with a mere pickup in it is none to copy."""
    bars = analysis.bars
    early = targets[:, Output.NOTE] * (bars.positions < bars.lengths / 2)
    fits = (bars.twins[:, None] == bars.twins[given]) & (bars.sums(early)[given] > 0)
    best = np.where(fits, worth, -np.inf).argmax(1)
    return np.where(fits.any(1), given[best], -1)
