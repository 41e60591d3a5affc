"""Which parts of a file are the bass, the band and the drums."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from tasks import midi
from tasks.bass import lines
from tasks.midi import MidiFile

Target = str | int | Sequence[int] | None
"""The part to play: text in its track's name, General MIDI programs, or None for the bass."""


class Roles(NamedTuple):
    """Parts by their place in the file. Any others are neither followed nor changed."""

    bass: list[int]
    band: list[int]
    drums: list[int]

    @classmethod
    def find(cls, file: MidiFile, target: Target = None) -> Self:
        drums = [number for number, part in enumerate(file.parts) if part.is_drums]
        others = [n for n in _with_notes(file) if n not in drums]
        pitched = pitched_parts(file)
        if target is None:
            bass = lines.real_basses(file, pitched)
        elif isinstance(target, str):
            bass = [n for n in others if _is_named(file.parts[n], target)]
        else:
            bass = [n for n in others if file.parts[n].program in np.atleast_1d(target)]
        band = [n for n in pitched if n not in bass]
        if target is None:
            above = [n for n in band if not lines.looks_like_bass(file, n, alone=len(band) == 1)]
            band = above or [n for n in band if not lines.has_bass_name(file.parts[n])]
        return cls(bass, band, drums)

    def overridden(self, **given: Sequence[int] | None) -> Self:
        """With the parts of some roles given. They leave whichever role they had."""
        chosen = {role: list(parts) for role, parts in given.items() if parts is not None}
        taken = [number for parts in chosen.values() for number in parts]
        if len(set(taken)) < len(taken):
            raise ValueError("a part was given more than one role")
        left = {
            role: [n for n in parts if n not in taken] for role, parts in self._asdict().items()
        }
        return self._replace(**(left | chosen))


def _with_notes(file: MidiFile) -> list[int]:
    """A part may have nothing but keyswitches."""
    return [n for n in np.unique(file.notes["part"]).tolist() if n != midi.NO_PART]


def pitched_parts(file: MidiFile) -> list[int]:
    return [n for n in _with_notes(file) if file.parts[n].sound == midi.PartKind.PITCHED]


def on_bass_programs(file: MidiFile) -> list[int]:
    return [n for n in pitched_parts(file) if file.parts[n].program in lines.BASS_PROGRAMS]


def _is_named(part: midi.Part, text: str) -> bool:
    return midi.folded(text) in midi.folded(part.name)


def named(file: MidiFile, words: Iterable[str | int]) -> list[int]:
    """The parts that a user means: by number from 1, or by text in the track's name."""
    found: list[int] = []
    for word in map(str, words):
        if word.isdecimal():
            matches = [n for n in range(len(file.parts)) if n + 1 == int(word)]
        else:
            matches = [n for n, part in enumerate(file.parts) if _is_named(part, word)]
        if not matches:
            raise ValueError(
                f"it has no part {word!r}; it has {describe(file, range(len(file.parts)))}"
            )
        found += matches
    return sorted(set(found))


def _title(part: midi.Part) -> str:
    name = "".join(filter(str.isprintable, " ".join(part.name.split())))[:24]
    if name:
        return name
    return "drums" if part.is_drums else f"program {part.program}"


def describe(file: MidiFile, numbers: Iterable[int]) -> str:
    """As in "1 Piano, 3 drums"."""
    return ", ".join(f"{n + 1} {_title(file.parts[n])}" for n in numbers) or "none"
