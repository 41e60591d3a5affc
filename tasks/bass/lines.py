"""Which parts play a bass line, judged by their notes as well as their programs and names."""

import re
from collections.abc import Sequence

import numpy as np

from tasks import midi
from tasks.midi import MidiFile, Notes

BASS_PROGRAMS = range(32, 40)

_GUITARS = range(24, 32)
_LOW = 48  # C3: nine bass parts in ten have their median below it
_HIGH = 55  # G3: a bass that is written an octave up is still below it
_TOP = 67  # G4, the last fret
_MIDDLE_C = 60
_VERY_LOW = 44  # G#2: a single line below it is a bass, whatever its program
_BELOW_GUITAR = 39  # likewise on a guitar, whose lowest string is 40
_BASS_NAME = re.compile(
    r"bass(?!oon|\s*(drum|dr\b|clar|tromb))|\b(bas|bajo|baixo)\b|contrabajo|ベース"
)
_OTHER_NAME = re.compile(r"melod|vocal|voice|\blead|piano|\bkeys|\bpad|\barp|chord|メロ")


def has_bass_name(part: midi.Part) -> bool:
    return bool(_BASS_NAME.search(midi.folded(part.name)))


def real_basses(file: MidiFile, pitched: Sequence[int]) -> list[int]:
    """The parts on a bass program that play a bass line. These get deleted, so doubt means no."""
    notes = {n: file.notes_of([n]) for n in pitched if file.parts[n].program in BASS_PROGRAMS}
    lines = [n for n in notes if _could_be_bass(notes[n])]
    sure = [n for n in lines if _middle(notes[n]) < _LOW and not _has_other_name(file.parts[n])]

    def is_bass(number: int) -> bool:
        line = notes[number]
        part = file.parts[number]
        if sure and _has_other_name(part):
            return False
        if _doubles(line, file.notes_of(sure)):
            return True
        if _middle(line) >= _HIGH:
            return False
        if not sure and has_bass_name(part):
            return True
        if not sure and _middle(line) < _LOW + 3 and not _has_other_name(part):
            # A pianist's left hand may well go under it; only another bass line speaks against it.
            return not any(looks_like_bass(file, n, alone=False) for n in pitched if n not in notes)
        return _is_lowest(file, number, pitched)

    return [n for n in lines if n in sure or is_bass(n)]


def looks_like_bass(file: MidiFile, number: int, alone: bool) -> bool:
    """Low and so named or programmed, or a very low single line under other parts."""
    part = file.parts[number]
    notes = file.notes_of([number])
    if has_bass_name(part) or (part.program in BASS_PROGRAMS and _could_be_bass(notes)):
        return _middle(notes) < _HIGH
    limit = _BELOW_GUITAR if part.program in _GUITARS else _VERY_LOW
    return not alone and _middle(notes) < limit and _is_single(notes)


def other_basses(file: MidiFile, staying: Sequence[int], replaced: Sequence[int]) -> list[int]:
    """Those of the pitched parts `staying` that will be heard as a bass beside a new one."""
    bars = _bars(file.notes)
    had_bass = _bars(file.notes_of(replaced)) >= bars / 4
    found = []
    for number in staying:
        notes = file.notes_of([number])
        # Without a bass of its own, a song's lowest line has that role, on whatever instrument.
        stands_in = not had_bass and len(staying) > 1 and _middle(notes) < _LOW
        if looks_like_bass(file, number, alone=len(staying) == 1) or (
            stands_in and _is_single(notes) and _is_lowest(file, number, staying)
        ):
            found.append(number)
    # A baritone's few low notes are not worth a word.
    fewest_bars = bars / 2 if had_bass else bars / 8
    return found if _bars(file.notes_of(found)) >= fewest_bars else []


def _has_other_name(part: midi.Part) -> bool:
    return bool(_OTHER_NAME.search(midi.folded(part.name))) and not has_bass_name(part)


def _middle(notes: Notes) -> float:
    return float(np.median(notes["pitch"]))


def _bars(notes: Notes) -> int:
    return len(np.unique(midi.steps_of(notes) // 16))


def _is_single(notes: Notes) -> bool:
    return len(np.unique(midi.steps_of(notes, 2))) >= 0.9 * len(notes)


def _could_be_bass(notes: Notes) -> bool:
    """Within a bass guitar's reach, and no chords: octaves and fifths are one line."""
    together = np.diff(midi.steps_of(notes, 4)) == 0
    harmonises = together & ~np.isin(abs(np.diff(notes["pitch"])) % 12, (0, 5, 7))
    return bool((notes["pitch"] > _TOP).mean() < 0.2 and harmonises.sum() < 0.2 * len(notes))


def _doubles(notes: Notes, bass: Notes) -> bool:
    is_in_bass = np.isin(step_classes(notes), step_classes(bass))
    return _middle(notes) < _MIDDLE_C and bool(is_in_bass.mean() >= 0.9)


def step_classes(notes: Notes) -> np.ndarray:
    """A number for each note: 12 times its sixteenth, and its pitch class."""
    return midi.steps_of(notes) * 12 + notes["pitch"] % 12


def _is_lowest(file: MidiFile, number: int, among: Sequence[int]) -> bool:
    """Whether most of the part's notes have no lower one that sounds or is under a beat old."""
    notes = file.notes_of([number])
    others = file.notes_of([n for n in among if n != number])
    covered = np.zeros(len(notes), bool)
    for pitch in np.unique(others["pitch"][others["pitch"] < notes["pitch"].max()]):
        lower = others[others["pitch"] == pitch]
        latest = lower["start"].searchsorted(notes["start"] + 0.5) - 1
        until = np.maximum(lower["end"], lower["start"] + 4)[latest] - 0.5
        covered |= (latest >= 0) & (notes["start"] < until) & (notes["pitch"] > pitch)
    return bool(covered.mean() < 0.4)
