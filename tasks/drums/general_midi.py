"""Between our labels and General MIDI's drums."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tasks import midi

OPEN_HIHAT = 46
CLOSED_HIHAT = 42
PEDAL_HIHAT = 44
RIDE = 51
# The first of each is the one that is written.
NOTES = {
    "kick": (36, 35),
    "snare": (38, 40),
    "hihat": (CLOSED_HIHAT, PEDAL_HIHAT, OPEN_HIHAT),
    "tom": (45, 41, 43, 47, 48, 50),
    "cymbal": (49, RIDE, 52, 53, 55, 57, 59),
    "clap": (39,),
}
LABELS = {note: label for label, notes in NOTES.items() for note in notes}
# The finer kinds of a drum, likewise.
KIND_NOTES = {
    "closed hihat": (CLOSED_HIHAT,),
    "open hihat": (OPEN_HIHAT,),
    "pedal hihat": (PEDAL_HIHAT,),
    "crash": (49, 52, 55, 57),
    "ride": (RIDE, 53, 59),
}
KINDS = {note: kind for kind, notes in KIND_NOTES.items() for note in notes}
KIND_LABELS = {kind: LABELS[notes[0]] for kind, notes in KIND_NOTES.items()}
# The pitch that each tom usually has, as a note number.
TOM_PITCHES = {41: 37, 43: 40, 45: 43, 47: 46, 48: 49, 50: 52}
TRACK_NAME = "Drums (reservoir_torch)"

_SPARE_NOTES = range(60, 82)  # hand percussion, for labels of a user's own


class Pattern(NamedTuple):
    """Hits in order of time."""

    times: Array  # seconds
    notes: Array
    velocities: Array

    def select(self, which: Array) -> "Pattern":
        return Pattern(*(part[which] for part in self))


def pattern_of(file: midi.MidiFile) -> Pattern:
    """The hits of the file's drum parts that have one of our labels."""
    drums = [number for number, part in enumerate(file.parts) if part.is_drums]
    notes = file.notes[np.isin(file.notes["part"], drums) & np.isin(file.notes["pitch"], [*LABELS])]
    return Pattern(file.seconds_at(notes["start"]), notes["pitch"], notes["velocity"])


def notes_for(labels: Sequence[str]) -> dict[str, int]:
    others = [label for label in labels if label not in NOTES]
    spare = {label: _SPARE_NOTES[n % len(_SPARE_NOTES)] for n, label in enumerate(others)}
    return {label: notes[0] for label, notes in NOTES.items()} | spare
