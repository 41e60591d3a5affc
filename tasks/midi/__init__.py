"""MIDI files: their notes, and changes that leave every other event as it was."""

from tasks.midi.keyboard import Keyboard
from tasks.midi.keyswitches import LOWEST_PITCH
from tasks.midi.notes import Notes, Spans, make_notes, moved, steps_of
from tasks.midi.parts import DRUM_CHANNEL, Part, PartKind, folded
from tasks.midi.playback import NO_PART
from tasks.midi.reading import SUFFIXES, MidiFile, Outline, find_files, read
from tasks.midi.writing import compose, tidied, with_part

__all__ = [
    "DRUM_CHANNEL",
    "LOWEST_PITCH",
    "NO_PART",
    "SUFFIXES",
    "Keyboard",
    "MidiFile",
    "Notes",
    "Outline",
    "Part",
    "PartKind",
    "Spans",
    "compose",
    "find_files",
    "folded",
    "make_notes",
    "moved",
    "read",
    "steps_of",
    "tidied",
    "with_part",
]
