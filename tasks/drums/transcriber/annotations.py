"""The truth about a recording's hits, from the table or MIDI file beside it."""

import re
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

from tasks import midi
from tasks.common.delimited import Line
from tasks.common.tables import Table, label_of, name_of
from tasks.drums import general_midi
from tasks.drums.transcriber.columns import find_columns

_SUFFIXES = (".txt", ".csv", ".tsv", *midi.SUFFIXES)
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
_KINDS = {
    "chh": "closed hihat",
    "ohh": "open hihat",
    "phh": "pedal hihat",
    "crash": "crash",
    "ride": "ride",
}
_DECIMAL = re.compile(r"\d+([.,]\d*)?(e[-+]?\d{1,2})?", re.IGNORECASE | re.ASCII)


class Truth(NamedTuple):
    """A value for each hit. What is not known of one is empty, or NaN."""

    times: Array  # seconds
    labels: Array
    kinds: Array  # as in `general_midi.KIND_NOTES`
    pitches: Array  # a tom's, in hertz
    levels: Array  # decibels beside the loudest recent hit, were the drums evenly mixed

    @classmethod
    def of(cls, times: Array, labels: list[str], kinds: list[str]) -> Self:
        unknown = np.full(len(times), np.nan)
        return cls(times, np.array(labels, str), np.array(kinds, str), unknown, unknown)

    def select(self, which: Array) -> "Truth":
        """The hits at these indices, or under this mask."""
        return Truth(*(column[which] for column in self))


def in_folder(folder: Path) -> dict[str, list[Path]]:
    """The annotations for each name of a recording, in lower case."""
    found: dict[str, list[Path]] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in _SUFFIXES:
            found.setdefault(path.stem.lower(), []).append(path)
    return found


def choose(recording: Path, beside: dict[str, list[Path]]) -> Path:
    # `transcribe` writes take.wav.csv where there is also a take.flac.
    found = beside.get(recording.stem.lower()) or beside.get(recording.name.lower(), [])
    # It writes a MIDI file too; the table is the one that people correct.
    tables = [path for path in found if path.suffix.lower() not in midi.SUFFIXES]
    found = tables or found
    if len(found) != 1:
        have = " and ".join(path.name for path in found) or "none"
        raise ValueError(f"it needs one {recording.stem}.txt, .csv or .mid of hits, and has {have}")
    return found[0]


def read_truth(path: Path) -> Truth:
    """From a MIDI file or a table."""
    if path.suffix.lower() in midi.SUFFIXES:
        return _from_midi(path)
    table, time, label = find_columns(path, _KNOWN)
    times = np.ravel(table.numbers([time]))
    for line, seconds in zip(table.lines, times, strict=True):
        if seconds < 0:
            raise table.error(line, "the time is negative")
    drums = [_drum(table, line, label) for line in table.lines]
    return Truth.of(times, [name for name, _ in drums], [kind for _, kind in drums])


def _from_midi(path: Path) -> Truth:
    file = midi.read(path)
    pattern = general_midi.pattern_of(file)
    if len(file.notes) and not len(pattern.notes):
        raise ValueError(f"{path} has notes, but no drums; put them on channel 10")
    labels = [general_midi.LABELS[note] for note in pattern.notes]
    kinds = [general_midi.KINDS.get(note, "") for note in pattern.notes]
    return Truth.of(pattern.times, labels, kinds)


def _drum(table: Table, line: Line, column: int) -> tuple[str, str]:
    """The label, and the kind if the cell tells it."""
    text = label_of(line.cell(column))
    if not text:
        raise table.error(line, "the label is missing")
    if not _DECIMAL.fullmatch(text):
        return _KNOWN.get(name_of(text), text), _KINDS.get(name_of(text), "")
    number = float(text.replace(",", "."))
    if not number.is_integer():
        raise table.error(line, f"the label is {text}, which is no drum or MIDI note")
    note = int(number)
    label = general_midi.LABELS.get(note, text if text.isdigit() else str(note))
    return label, general_midi.KINDS.get(note, "")
