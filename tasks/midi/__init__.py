"""MIDI files: their notes, and changes that leave every other event as it was."""

from tasks.midi.notes import Notes, make_notes, moved, steps_of
from tasks.midi.reading import DRUM_CHANNEL, SUFFIXES, MidiFile, Part, find_files, read
from tasks.midi.writing import compose, tidied, with_part

__all__ = [
    "DRUM_CHANNEL",
    "SUFFIXES",
    "MidiFile",
    "Notes",
    "Part",
    "compose",
    "find_files",
    "make_notes",
    "moved",
    "read",
    "steps_of",
    "tidied",
    "with_part",
]
