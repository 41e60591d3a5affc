"""Scores a transcriber on folders of annotated takes: its hits, and what a sequencer gets."""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from mir_eval.util import match_events
from numpy import ndarray as Array
from scipy import signal

from tasks import audio, midi
from tasks.drums import Hit, Listener, Transcriber
from tasks.drums import general_midi as gm
from tasks.drums.transcriber import annotations, sequence, tempo, training
from tasks.drums.transcriber.annotations import Truth
from tasks.drums.transcriber.grid import BAR, BarGrid

_PHONE_RATE = 8000
_PHONE_BAND = signal.butter(4, (300, 3400), "bandpass", fs=_PHONE_RATE, output="sos")
_GHOST = 0.6  # of the velocity of a take's loudest snare
_LATE = 1.3  # seconds cut from a take's start, so that it does not open on a downbeat
_SAME_TEMPO = 0.02


class _Song(NamedTuple):
    """A take whose notes and bars are known."""

    true: gm.Pattern
    found: gm.Pattern
    bars: BarGrid


def _hits(model: Transcriber, path: Path, way: str) -> list[Hit]:
    samples, rate = audio.read(path)
    if way == "phone":
        samples = signal.sosfilt(_PHONE_BAND, signal.resample_poly(samples, _PHONE_RATE, rate))
        rate = _PHONE_RATE
    return list(Listener(rate, model, "live" if way == "live" else "file").stream([samples]))


def f_measures(found: Sequence[Sequence[Hit]], truths: Sequence[Truth]) -> str:
    """Every hit counts the same."""
    labels = list(gm.NOTES)
    tables = [training.counts(*pair, labels) for pair in zip(found, truths, strict=True)]
    scores = training.f_measures(np.sum(tables, 0), labels)
    return ", ".join(f"{name.removeprefix('f_')} {score:.3f}" for name, score in scores.items())


def _matches(song: _Song, label: str) -> tuple[gm.Pattern, gm.Pattern]:
    """The true hits of one drum that were found, and what was found for each."""
    true = song.true.select(np.isin(song.true.notes, gm.NOTES[label]))
    found = song.found.select(np.isin(song.found.notes, gm.NOTES[label]))
    pairs = np.array(match_events(true.times, found.times, training.TOLERANCE), int).reshape(-1, 2)
    return true.select(pairs[:, 0]), found.select(pairs[:, 1])


def _kind(note: int) -> str:
    return gm.KINDS[note].replace("pedal", "closed")


def _kinds(songs: Sequence[_Song]) -> Iterator[str]:
    for label in ("hihat", "cymbal"):
        totals = Counter[str]()
        right = Counter[str]()
        for song in songs:
            true, found = _matches(song, label)
            for true_note, found_note in zip(true.notes, found.notes, strict=True):
                kind = _kind(true_note)
                totals[kind] += 1
                if _kind(found_note) == kind:
                    right[kind] += 1
        for kind, total in totals.items():
            yield f"{kind} {right[kind] / total:.2f}"


def _directions(patterns: Sequence[gm.Pattern]) -> Array:
    """-1, 0 or 1 for each move from a note to the next."""
    return np.sign(np.concatenate([np.diff(pattern.notes.astype(int)) for pattern in patterns]))


def _tom_order(songs: Sequence[_Song]) -> str:
    """How often the next tom is rightly higher, lower or the same."""
    matches = [_matches(song, "tom") for song in songs]
    true = _directions([true for true, _ in matches])
    found = _directions([found for _, found in matches])
    return f"{np.mean(true == found):.2f}, or {np.mean(true == 0):.2f} with all on one note"


def _ghosts(songs: Sequence[_Song]) -> str:
    total = 0
    ratios: list[float] = []
    for song in songs:
        velocities = song.true.velocities[np.isin(song.true.notes, gm.NOTES["snare"])]
        limit = _GHOST * velocities.max(initial=0)
        total += (velocities < limit).sum()
        true, found = _matches(song, "snare")
        ratios += (found.velocities[true.velocities < limit] / found.velocities.max(initial=1)).flat
    return f"{len(ratios) / total:.2f} of {total} found, at {np.median(ratios):.2f} of the loudest"


def _agreement(found: BarGrid, true: BarGrid, middle: float) -> Array:
    """Whether these are right: the tempo; that, its half or its double; and the bars too."""
    same, half, double = abs(found.tempo / true.tempo / np.array([1, 0.5, 2]) - 1) < _SAME_TEMPO
    shift = (found.places_of(middle) - true.places_of(middle) + 0.5) % BAR
    return np.array([same, same or half or double, same and shift < 1])


def _bars(songs: Sequence[_Song], start: float, is_found: bool) -> str:
    results = []
    for song in songs:
        pattern = song.found._replace(times=song.found.times - start)
        grid = tempo.find_grid(pattern.select(pattern.times >= 0)) if is_found else None
        true = song.bars._replace(times=song.bars.times - start)
        results.append(_agreement(grid or BarGrid.steady(120, 0), true, song.true.times.mean()))
    same, related, downbeat = np.mean(results, 0)
    return f"tempo {same:.2f}, or half or twice it {related:.2f}, and downbeat {downbeat:.2f}"


def _song(path: Path, found: gm.Pattern) -> _Song:
    file = midi.read(path)
    places = np.array([0.0, BAR])
    return _Song(gm.pattern_of(file), found, BarGrid(file.seconds_at(places), places))


def report(model: Transcriber, folders: Sequence[Path]) -> None:
    songs = []
    for folder in folders:
        paths = audio.find_files(folder)
        beside = annotations.in_folder(folder)
        answers = [annotations.choose(path, beside) for path in paths]
        truths = [annotations.read_truth(answer) for answer in answers]
        print(f"{folder}: {len(paths)} takes")
        for way in ("phone", "live", "file"):
            found = [_hits(model, path, way) for path in paths]
            print(f"  {way}: {f_measures(found, truths)}")
        songs += [
            _song(answer, sequence.pattern_of(hits, model.labels))
            for answer, hits in zip(answers, found, strict=True)
            if answer.suffix in midi.SUFFIXES
        ]
    if songs:
        print(f"on the note of its kind: {', '.join(_kinds(songs))}")
        print(f"toms in order: {_tom_order(songs)}")
        print(f"ghost notes: {_ghosts(songs)}")
        print(f"from a downbeat: {_bars(songs, 0, is_found=True)}")
        print(f"from {_LATE} s later: {_bars(songs, _LATE, is_found=True)}")
        print(f"always 120 BPM: {_bars(songs, 0, is_found=False)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="of audio, each with its hits")
    parser.add_argument("--model", type=Path, help="the shipped one by default")
    options = parser.parse_args()
    report(Transcriber.load(options.model), options.folders)
