"""MIDI files: their notes, and changes that leave every other event as it was."""

from tasks.midi.notes import Notes, make_notes, moved, steps_of
from tasks.midi.reading import MidiFile, Part, find_files, read
from tasks.midi.writing import compose, with_part

__all__ = [
    "MidiFile",
    "Notes",
    "Part",
    "compose",
    "find_files",
    "make_notes",
    "moved",
    "read",
    "steps_of",
    "with_part",
]
