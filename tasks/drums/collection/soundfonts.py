"""The kits and instruments of General MIDI soundfonts, a note at a time."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import mido
import numpy as np
from pretty_midi import program_to_instrument_class

from tasks import midi
from tasks.drums import clips, fluidsynth, general_midi
from tasks.drums.collection.sample import OTHER, Sample, each_second, installed
from tasks.drums.general_midi import GS_KITS


class Font(NamedTuple):
    path: str
    group: str  # MuseScore's began as Fluid
    kits: Sequence[int]


_FLUID_KITS = *range(20), 24, 25, *range(32, 37)
FONTS = (
    Font("sounds/sf2/FluidR3_GM.sf2", "Fluid", _FLUID_KITS),
    Font("sounds/sf3/MuseScore_General_Lite.sf3", "Fluid", GS_KITS),
    Font("sounds/sf2/TimGM6mb.sf2", "TimGM", GS_KITS),
    Font("sounds/sf2/sf_GMbank.sf2", "GMbank", GS_KITS),
    Font("sounds/sf2/OPL-3_FM_128M.sf2", "OPL3", (0,)),
)
_KINDS = general_midi.KINDS | {
    general_midi.PEDAL_HIHAT: "closed hihat",
    **dict.fromkeys((41, 43), "low tom"),
    **dict.fromkeys((45, 47), "mid tom"),
    **dict.fromkeys((48, 50), "high tom"),
}
_PERCUSSION = {
    "stick": (31, 37),
    "tambourine": (54, 83),
    "cowbell": (56, 67, 68),
    "hand drum": range(60, 67),
    "shaker": (69, 70, 82),
    "scraper": (58, 71, 72, 73, 74, 78, 79),
    "wood": (75, 76, 77, 85),
    "bell": (80, 81, 84),
    "effect": (27, 29, 30),
}
_REVERSE_CYMBAL = general_midi.ELECTRONIC_KIT, general_midi.CHINA
DRUM_PROGRAMS = 47, 116, 117, 118, 119, 127  # timpani, toms, a gunshot: neither in nor out
_BASSES = range(32, 40)
_TICKS = 1000  # a second, which each note has to itself
_ALL_SOUND_OFF = 120


class Note(NamedTuple):
    channel: int
    program: int
    key: int
    velocity: int = 110
    ticks: int = 850


def play(share: Path, font: Font, notes: Sequence[Note]) -> list[clips.Sound | None]:
    """Each note alone and dry, through the program fluidsynth."""
    (path,) = installed(share, font.path)
    track = mido.MidiTrack()
    for note in notes:
        for kind, wait, values in (
            ("program_change", 50, {"program": note.program}),
            ("note_on", 0, {"note": note.key, "velocity": note.velocity}),
            ("note_off", note.ticks, {"note": note.key}),
            ("control_change", 900 - note.ticks, {"control": _ALL_SOUND_OFF}),
            ("control_change", _TICKS - 950, {"control": _ALL_SOUND_OFF}),
        ):
            track.append(mido.Message(kind, channel=note.channel, time=wait, **values))
    song = io.BytesIO()
    mido.MidiFile(ticks_per_beat=_TICKS // 2, tracks=[track]).save(file=song)
    with fluidsynth.played(song.getvalue(), path) as take:
        return each_second(take, len(notes))


def kits(share: Path, font: Font) -> Iterator[Sample]:
    families = {key: name for name, keys in _PERCUSSION.items() for key in keys}
    notes = [
        Note(midi.DRUM_CHANNEL, kit, key)
        for kit in font.kits
        for key in (*general_midi.LABELS, *families)
        if (kit, key) != _REVERSE_CYMBAL and (kit in GS_KITS or key in general_midi.LABELS)
    ]
    for note, sound in zip(notes, play(share, font, notes), strict=True):
        name = f"{Path(font.path).stem}-kit{note.program}-{note.key}"
        if family := families.get(note.key):
            kind = "effect" if family == "effect" else "percussion"
            yield Sample(name, OTHER, family, kind, sound)
        else:
            label = general_midi.LABELS[note.key]
            yield Sample(name, label, font.group, _KINDS.get(note.key, ""), sound)


def instruments(share: Path, font: Font, rng: np.random.Generator) -> Iterator[Sample]:
    """A note of each program, held or short; and more of the basses, which are most like kicks."""
    notes = [
        Note(
            channel=0,
            program=program,
            key=int(rng.integers(28, 53) if program in _BASSES else rng.integers(43, 85)),
            velocity=int(rng.integers(70, 128)),
            ticks=int(rng.choice([150, 300, 850])),
        )
        for program in (*range(128), *_BASSES, *_BASSES)
        if program not in DRUM_PROGRAMS
    ]
    sounds = play(share, font, notes)
    for number, (note, sound) in enumerate(zip(notes, sounds, strict=True)):
        family = program_to_instrument_class(note.program).lower()
        kind = {"percussive": "percussion", "sound effects": "effect"}.get(family, "instrument")
        name = f"{Path(font.path).stem}-program{note.program}-{number}"
        yield Sample(name, OTHER, "effect" if kind == "effect" else family, kind, sound)
