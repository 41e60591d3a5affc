"""A song as a bassist sees it: the band, the drums, and the bass that was there."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from tasks import midi
from tasks.bass.lines import BASS_PROGRAMS
from tasks.bass.parts import Roles
from tasks.midi import MidiFile, Notes

TRACK_NAME = "by reservoir_torch"
FINGERED_BASS = 33
SILENCE = 32  # two bars


@dataclass(frozen=True, eq=False)
class Song:
    """Notes by role, with their times in sixteenths. `file` has the parts, metres and tempos."""

    name: str
    file: midi.Outline
    band: Notes
    drums: Notes
    bass: Notes
    origin: int | None = None  # for a piece of a longer file, the sixteenth where its time is 0

    @classmethod
    def of(cls, name: str, file: MidiFile, roles: Roles | None = None) -> Self:
        roles = roles or Roles.find(file)
        return cls(
            name,
            file,
            band=file.notes_of(roles.band),
            drums=file.notes_of(roles.drums),
            bass=file.notes_of(roles.bass),
        )

    @property
    def main_bass(self) -> midi.Part | None:
        """The part that has the most of the bass's notes."""
        counts = np.bincount(self.bass["part"])
        return self.file.parts[counts.argmax()] if len(counts) else None

    @property
    def program(self) -> int | None:
        return self.main_bass.program if self.main_bass else None

    @cached_property
    def onsets(self) -> np.ndarray:
        """The times at which the band or the drums start a note."""
        return np.unique(np.concatenate([self.band["start"], self.drums["start"]]))

    @cached_property
    def steps(self) -> int:
        """Sixteenths until the others have stopped, so that it tells nothing of the bass."""
        last = self.onsets.max(initial=-2)
        end = max(last + 2, self.band["end"].max(initial=0) + 0.5)
        return int(min(end, last + SILENCE))

    @cached_property
    def fingerprint(self) -> str:
        """Equal for copies of a song, even in another key or at another place in a file."""
        line = np.diff([midi.steps_of(self.bass), self.bass["pitch"]])
        rhythm = np.diff(midi.steps_of(self.band))
        return hashlib.sha256(line.tobytes() + rhythm.tobytes()).hexdigest()

    def between(self, start: float, end: float, name: str) -> Self:
        """The notes that start in this span, as a piece that begins with their bar."""
        offset = self.origin or 0
        position, _, _ = self.file.bars_at(np.array([start + offset]))
        bar_line = int(start - position[0])

        def excerpt(notes: Notes) -> Notes:
            first, last = notes["start"].searchsorted([start, end])
            return midi.moved(notes[first:last], -bar_line)

        return replace(
            self,
            name=name,
            band=excerpt(self.band),
            drums=excerpt(self.drums),
            bass=excerpt(self.bass),
            origin=offset + bar_line,
        )

    def pieces(self) -> list[Self]:
        """The stretches between silences of two bars."""
        notes = np.concatenate([self.band, self.drums, self.bass])
        notes = notes[notes["start"].argsort(kind="stable")]
        gaps = np.rint(notes["start"][1:] - np.maximum.accumulate(notes["end"])[:-1])
        edges = [notes["start"][0], *notes["start"][1:][gaps >= SILENCE], np.inf]
        return [
            self.between(start, end, f"{self.name} {number:03}")
            for number, (start, end) in enumerate(pairwise(edges), 1)
        ]

    def with_bass(
        self,
        line: Notes,
        program: int = FINGERED_BASS,
        keep: bool = False,
        within: midi.Spans | None = None,
    ) -> bytes:
        """The MIDI file with `line` for its bass. That has the old bass's sound, or `program`.

        If the line is only for what lies `within` some spans, the old bass stays around them.
        """
        old = [] if keep else np.unique(self.bass["part"]).tolist()
        file = self.file
        if self.origin is not None:
            others = np.concatenate([self.band, self.drums])
            tempo = float(file.tempo_at(others["start"].min(keepdims=True) + self.origin)[0])
            general = [part.in_general_midi() for part in file.parts]
            file = midi.read(midi.compose(general, others, tempo))
            old = []
        old_program = self.program
        if old_program is not None and (
            old_program in BASS_PROGRAMS or program not in BASS_PROGRAMS
        ):
            program = old_program
        mixed_like = None if within is None else self.main_bass
        name = f"{'Bass' if program in BASS_PROGRAMS else 'Part'} {TRACK_NAME}"
        return midi.with_part(file.whole(), line, name, program, old, within, mixed_like)
