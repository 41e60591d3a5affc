"""A take is a recording as the ears hear it, with the truth about its hits."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

from tasks import audio, midi
from tasks.common import console
from tasks.common.tables import Table, looks_numeric, name_of
from tasks.drums import general_midi
from tasks.drums.transcriber.ears import FRAME_RATE, Ears, Heard
from tasks.drums.transcriber.listener import pieces

_SUFFIXES = (".txt", ".csv", ".tsv", ".mid", ".midi")
_FADE = 0.25  # seconds added to a take, so that its last hits can be judged
_TIME = ("time", "times", "timeseconds", "onset", "onsets", "start", "seconds")
_LABEL = ("label", "class", "drum", "instrument", "note")
_SPELLINGS = {
    "kick": ("kd", "bd", "bassdrum", "kickdrum"),
    "snare": ("sd", "snaredrum"),
    "hihat": ("hh", "hat", "chh", "ohh", "phh"),
    "tom": ("tt", "tomtom"),
    "cymbal": ("cy", "crash", "ride"),
    "clap": ("cp", "handclap"),
    "other": ("ot",),
}
_KNOWN = {name: label for label, names in _SPELLINGS.items() for name in (label, *names)}
_KNOWN |= {str(note): label for note, label in general_midi.LABELS.items()}


class Take(NamedTuple):
    name: str
    heard: list[Heard]
    times: Array  # seconds, in order
    labels: Array

    @classmethod
    def of(
        cls,
        name: str,
        blocks: Iterable[Array],
        rate: int,
        truth: tuple[Array, Array],
    ) -> Self:
        ears, order = Ears(rate), np.argsort(truth[0], kind="stable")
        heard = [ears(piece) for block in blocks for piece in pieces(block)]
        heard += map(ears, pieces(ears.bands.fade(int(rate * _FADE))))
        return cls(name, heard, truth[0][order], truth[1][order])

    @property
    def seconds(self) -> float:
        return sum(len(part.frames) for part in self.heard) / FRAME_RATE


def read_annotation(path: Path) -> tuple[Array, Array]:
    """Times in seconds and labels, from a MIDI file or a table."""
    if path.suffix.lower() in midi.SUFFIXES:
        pattern = general_midi.pattern_of(midi.read(path))
        return pattern.times, np.array([general_midi.LABELS[note] for note in pattern.notes], str)
    table = Table.read(path, lambda names: all({*names} & {*kind} for kind in (_TIME, _LABEL)))
    if table.header:
        time, label = table.column(*_TIME) or 0, table.column(*_LABEL) or 0
    else:
        while table.lines and not looks_numeric(table.lines[0].cells[0]):  # a title
            table.lines.pop(0)
        if not table.lines and path.read_bytes().strip():
            raise ValueError(f"{path} has no lines of a time in seconds and then a label")
        # Audacity writes a start, an end and a label.
        spans = all(looks_numeric(row.cell(1)) and row.cell(2)[:1].isalpha() for row in table.lines)
        time, label = 0, 1 + spans
    times, labels = np.ravel(table.numbers([time])), []
    for line, seconds in zip(table.lines, times, strict=True):
        if not (text := line.cell(label)) or seconds < 0:
            raise table.error(line, "the time is negative" if text else "the label is missing")
        labels.append(_KNOWN.get(name_of(text), text.lower()))
    return times, np.array(labels, str)


def annotated(source: object, skipped: console.Skipped) -> Iterator[Take]:
    """Each recording that has a file of the same name with its hits."""
    beside: dict[Path, dict[str, list[Path]]] = {}
    for path in audio.find_files(Path(str(source)).expanduser()):
        if path.parent not in beside:
            beside[path.parent] = {}
            for other in sorted(path.parent.iterdir()):
                if other.suffix.lower() in _SUFFIXES:
                    beside[path.parent].setdefault(other.stem.lower(), []).append(other)
        found = beside[path.parent].get(path.stem.lower(), [])
        # `transcribe` writes both; the table is the one that people correct.
        found = [one for one in found if one.suffix.lower() not in midi.SUFFIXES] or found
        try:
            if len(found) != 1:
                have = " and ".join(one.name for one in found) or "none"
                raise ValueError(
                    f"it needs one {path.stem}.txt, .csv or .mid of hits, and has {have}"
                )
            truth = read_annotation(found[0])
            with audio.Reader.open(path) as reader:
                take = Take.of(str(path), reader.blocks(), reader.rate, truth)
            # Only now: a header may not know the length.
            if (last := take.times.max(initial=0)) > (end := take.seconds - _FADE) + 1:
                raise ValueError(f"it ends at {end:.1f} s, but has a hit at {last:g} s")
            yield take
        except (ValueError, OSError) as error:
            skipped.add(path, error)
