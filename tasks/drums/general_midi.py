"""Between our labels and General MIDI's drums."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tasks import midi

KICK = 36
SNARE = 38
CLAP = 39
CLOSED_HIHAT = 42
FLOOR_TOM = 43
PEDAL_HIHAT = 44
TOM = 45
OPEN_HIHAT = 46
CRASH = 49
RIDE = 51
CHINA = 52
# The first of each is the one that is written.
NOTES = {
    "kick": (KICK, 35),
    "snare": (SNARE, 40),
    "hihat": (CLOSED_HIHAT, PEDAL_HIHAT, OPEN_HIHAT),
    "tom": (TOM, 41, FLOOR_TOM, 47, 48, 50),
    "cymbal": (CRASH, RIDE, CHINA, 53, 55, 57, 59),
    "clap": (CLAP,),
}
LABELS = {note: label for label, notes in NOTES.items() for note in notes}
# The finer kinds of a drum, likewise.
KIND_NOTES = {
    "closed hihat": (CLOSED_HIHAT,),
    "open hihat": (OPEN_HIHAT,),
    "pedal hihat": (PEDAL_HIHAT,),
    "crash": (CRASH, CHINA, 55, 57),
    "ride": (RIDE, 53, 59),
}
KINDS = {note: kind for kind, notes in KIND_NOTES.items() for note in notes}
KIND_LABELS = {kind: LABELS[notes[0]] for kind, notes in KIND_NOTES.items()}
# The pitch that each tom usually has, as a note number.
TOM_PITCHES = {41: 37, 43: 40, 45: 43, 47: 46, 48: 49, 50: 52}
TRACK_NAME = "Drums (reservoir_torch)"

GS_KITS = 0, 8, 16, 24, 25, 32  # programs: standard, room, power, electronic, TR-808, jazz
ELECTRONIC_KIT = 24  # it has a reversed cymbal in place of the china

_SPARE_NOTES = range(60, 82)  # hand percussion, for labels of a user's own


class Pattern(NamedTuple):
    """Hits in order of time."""

    times: Array  # seconds
    notes: Array
    velocities: Array

    def select(self, which: Array) -> "Pattern":
        """The hits at these indices, or under this mask."""
        return Pattern(self.times[which], self.notes[which], self.velocities[which])


def pattern_of(file: midi.MidiFile) -> Pattern:
    """The hits of the file's drum parts that have one of our labels."""
    drums = [number for number, part in enumerate(file.parts) if part.is_drums]
    is_labelled = np.isin(file.notes["pitch"], list(LABELS))
    notes = file.notes[np.isin(file.notes["part"], drums) & is_labelled]
    return Pattern(file.seconds_at(notes["start"]), notes["pitch"], notes["velocity"])


def notes_for(labels: Sequence[str]) -> dict[str, int]:
    """The note to write for each label."""
    others = [label for label in labels if label not in NOTES]
    spare = {label: _SPARE_NOTES[n % len(_SPARE_NOTES)] for n, label in enumerate(others)}
    return {label: notes[0] for label, notes in NOTES.items()} | spare
