"""Which parts of a file are the bass, the band and the drums."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from tasks import midi
from tasks.midi import MidiFile

Target = str | int | Sequence[int] | None
"""The part to play: text in its track's name, General MIDI programs, or None for the bass."""

BASS_PROGRAMS = range(32, 40)
_GUITARS = range(24, 32)
_UNPITCHED = range(115, 128)  # woodblock, toms, reverse cymbal and sound effects
_BASS_NAME = re.compile(r"bass(?!oon|\s*(drum|dr\b|clar|tromb))", re.IGNORECASE)


class Roles(NamedTuple):
    """Parts by their place in the file. Those in none of these are neither heard nor changed."""

    bass: list[int]
    band: list[int]
    drums: list[int]

    @classmethod
    def find(cls, file: MidiFile, target: Target = None) -> Self:
        drums = [number for number, part in enumerate(file.parts) if part.is_drums]
        pitched = {n: part for n, part in enumerate(file.parts) if not part.is_drums}
        if isinstance(target, str):
            bass = [n for n, part in pitched.items() if target.casefold() in part.name.casefold()]
        else:
            programs = BASS_PROGRAMS if target is None else np.atleast_1d(target).tolist()
            bass = [n for n, part in pitched.items() if part.program in programs]
        band = [
            n for n, part in pitched.items() if n not in bass and part.program not in _UNPITCHED
        ]
        if target is None:
            others = [n for n in band if not _looks_like_bass(file, n, len(band) == 1)]
            band = others or [n for n in band if not _BASS_NAME.search(file.parts[n].name)]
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
        return self._replace(**left | chosen)


def _looks_like_bass(file: MidiFile, number: int, alone: bool) -> bool:
    """Low and so named, or a very low single line under other parts."""
    part, notes = file.parts[number], file.notes[file.notes["part"] == number]
    middle = np.median(notes["pitch"])
    if _BASS_NAME.search(part.name):
        return bool(middle < 55)
    single = len(np.unique(midi.steps_of(notes, 2))) >= 0.9 * len(notes)
    return bool(single and not alone and middle < (39 if part.program in _GUITARS else 44))


def named(file: MidiFile, words: Iterable[str | int]) -> list[int]:
    """The parts that a user means: by number from 1, or by text in the track's name."""
    found: list[int] = []
    for word in map(str, words):
        matches = [
            number
            for number, part in enumerate(file.parts)
            if (
                number + 1 == int(word)
                if word.isdecimal()
                else word.casefold() in part.name.casefold()
            )
        ]
        if not matches:
            raise ValueError(
                f"it has no part {word!r}; it has {describe(file, range(len(file.parts)))}"
            )
        found += matches
    return sorted(set(found))


def describe(file: MidiFile, numbers: Iterable[int]) -> str:
    def one(number: int) -> str:
        part = file.parts[number]
        name = "".join(filter(str.isprintable, part.name))[:24]
        return f"{number + 1} {name or ('drums' if part.is_drums else f'program {part.program}')}"

    return ", ".join(map(one, numbers)) or "none"
