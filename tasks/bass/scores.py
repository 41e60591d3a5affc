"""How well a line matches the real bass, and the rule that a model has to beat."""

from collections.abc import Sequence

import numpy as np

from tasks import midi
from tasks.bass import character
from tasks.bass.lines import step_classes
from tasks.bass.song import Song
from tasks.midi import Notes

_OPEN_E = 28  # a bass guitar's lowest note


def _f1(played: np.ndarray, real: np.ndarray) -> float:
    right = np.intersect1d(played, real, assume_unique=True)
    return 2 * len(right) / max(len(played) + len(real), 1)


def compare(line: Notes, bass: Notes) -> dict[str, float]:
    """A note is right if a real one starts on the same sixteenth with the same pitch class.

    Pitch-class accuracy is the fraction of right notes among those that start with a real one.
    """
    played = np.unique(step_classes(line))
    real = np.unique(step_classes(bass))
    onsets = np.unique(played // 12)
    real_onsets = np.unique(real // 12)
    on_time = played[np.isin(played // 12, real_onsets)]
    return {
        "note_f1": _f1(played, real),
        "onset_f1": _f1(onsets, real_onsets),
        "pitch_class_accuracy": float(np.isin(on_time, real).sum() / max(len(on_time), 1)),
    }


def mean_scores(lines: Sequence[Notes], songs: Sequence[Song]) -> dict[str, float]:
    rows = [compare(line, song.bass) for line, song in zip(lines, songs, strict=True)]
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def variety(lines: Sequence[Notes], songs: Sequence[Song]) -> dict[str, float]:
    """Notes, and distinct one-bar rhythms, over the real bass's: the medians over the songs."""
    ratios = [
        (len(line) / len(song.bass), _rhythms(line, song) / _rhythms(song.bass, song))
        for line, song in zip(lines, songs, strict=True)
    ]
    note_ratio, rhythm_ratio = np.median(ratios, 0).tolist()
    return {"note_ratio": note_ratio, "rhythm_ratio": rhythm_ratio}


def summary(lines: Sequence[Notes], songs: Sequence[Song]) -> dict[str, float]:
    """How right the lines are, and what they are like."""
    return mean_scores(lines, songs) | variety(lines, songs) | character.summary(lines, songs)


def continued(f1s: Sequence[float]) -> dict[str, float]:
    return {"continued_f1": float(np.mean(f1s))} if f1s else {}


def split(line: Notes, bars: int, bass: Notes | None = None) -> tuple[Notes, Notes]:
    """`line` before and after so many bars of 4/4, from that of the first note of `bass`."""
    reference = line if bass is None else bass
    first_bar = midi.steps_of(reference[:1])[0] // 16
    is_before = midi.steps_of(line) < 16 * (first_bar + bars)
    return line[is_before], line[~is_before]


def _rhythms(notes: Notes, song: Song) -> int:
    steps = np.unique(midi.steps_of(notes)) + (song.origin or 0)
    position, _, _ = song.file.bars_at(steps)
    bars = np.split(position, np.flatnonzero(np.diff(steps - position)) + 1)
    return len({tuple(bar) for bar in bars if len(bar)})


def rule(song: Song, causal: bool = False) -> Notes:
    """On every eighth, the band's lowest note, held through silence; if `causal`, a step ago."""
    nobody = 128
    lowest = np.full(song.steps + 1, nobody)
    starts = midi.steps_of(song.band)
    ends = np.maximum(np.floor(song.band["end"] + 0.5).astype(int), starts + 1)
    for note in (-song.band["pitch"]).argsort().tolist():
        lowest[starts[note] : ends[note]] = song.band["pitch"][note]
    sounding = np.flatnonzero(lowest < nobody)
    steps = np.arange(0, song.steps, 2)
    delay = 1 if causal else 0
    latest = sounding.searchsorted(steps - delay, "right") - 1
    steps = steps[latest >= 0]
    pitch = lowest[sounding[latest[latest >= 0]]]
    return midi.make_notes(steps, steps + 2, _OPEN_E + (pitch - _OPEN_E) % 12)
