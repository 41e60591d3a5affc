"""From hits to a MIDI file for a sequencer."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray as Array
from scipy.optimize import linear_sum_assignment

from tasks import midi
from tasks.drums import general_midi as gm
from tasks.drums.general_midi import Pattern
from tasks.drums.transcriber.grid import BAR, BarGrid, quantised
from tasks.drums.transcriber.model import Hit

_LENGTH = 0.03  # seconds of each note
_UNNOTICED = 0.012  # seconds by which a downbeat may miss the file's start, and count as on it
_SAME_TOM = 0.9  # semitones: the spread of one tom's estimated pitches
_PITCHES = np.arange(20, 80, 0.1)  # as MIDI note numbers


def pattern_of(hits: Sequence[Hit], labels: Sequence[str]) -> Pattern:
    """Each hit on the General MIDI note of its kind."""
    plain = gm.notes_for(labels)
    of_kind = {kind: notes[0] for kind, notes in gm.KIND_NOTES.items()}
    notes = np.array([of_kind.get(hit.kind, plain[hit.label]) for hit in hits], int)
    pitches = np.array([hit.pitch or 0 for hit in hits], float)
    toms = pitches > 0
    if toms.any():
        notes[toms] = _tom_notes(69 + 12 * np.log2(pitches[toms] / 440))
    times = np.array([hit.time for hit in hits], float)
    return Pattern(times, notes, np.array([hit.velocity for hit in hits], int))


def _tom_notes(pitches: Array) -> Array:
    """Pitches that gather are one tom. Toms get different notes, as near their own as can be."""
    density = np.exp(-(((_PITCHES[:, None] - pitches) / _SAME_TOM) ** 2) / 2).sum(1)
    peaks = np.flatnonzero((density >= np.roll(density, 1)) & (density > np.roll(density, -1)))
    peaks = peaks[density[peaks] > 0.08 * density.max()]
    highest = peaks[np.argsort(-density[peaks])][: len(gm.TOM_PITCHES)]
    centres = np.sort(_PITCHES[highest])
    notes = np.array(list(gm.TOM_PITCHES))
    usual = np.array(list(gm.TOM_PITCHES.values()))
    _, chosen = linear_sum_assignment((centres[:, None] - usual) ** 2)
    return notes[chosen][abs(pitches[:, None] - centres).argmin(1)]


def as_file(
    pattern: Pattern, grid: BarGrid, quantise: bool = False, note_value: int | None = None
) -> bytes:
    """Unless they are quantised, the hits keep their times in seconds: it plays with the audio."""
    grid, pickup = _from_the_start(grid)
    starts = grid.places_of(pattern.times)
    if quantise:
        starts = (quantised(starts - pickup, pattern.notes, note_value) + pickup).clip(0)
    ends = starts + _LENGTH * grid.tempo / 15
    for note in np.unique(pattern.notes):  # so that none overlaps the next
        hits = np.flatnonzero(pattern.notes == note)
        hits = hits[np.argsort(starts[hits])]
        ends[hits[:-1]] = ends[hits[:-1]].clip(max=starts[hits[1:]])
    paces = (np.diff(grid.times) / np.diff(grid.places)).round(9)  # seconds a sixteenth
    changes = np.flatnonzero(abs(np.diff(paces)) > 1e-7) + 1
    pickup_metre = (pickup // 4, 4) if pickup % 4 == 0 else (pickup, 16)
    return midi.compose(
        [midi.Part(0, midi.DRUM_CHANNEL, 0, gm.TRACK_NAME)],
        midi.make_notes(starts, ends, pattern.notes, pattern.velocities),
        paces[0],
        metre=pickup_metre if pickup else (4, 4),
        later_tempos=zip(grid.places[changes], paces[changes], strict=True),
        later_metres=[(pickup, (4, 4))] if pickup else [],
    )


def _from_the_start(grid: BarGrid) -> tuple[BarGrid, int]:
    """A grid that starts at 0 s and at place 0, and the sixteenths before its first downbeat."""
    start = float(grid.places_of(0.0))
    pickup = -round(start) % BAR
    sixteenth = 15 / grid.tempo
    grid = grid.shifted(round(start))
    if len(grid.times) == 2 and abs(start - round(start)) * sixteenth < _UNNOTICED:
        return BarGrid.steady(grid.tempo, 0.0), pickup
    # The audio starts between two sixteenths. The second one makes up for that, so that
    # programs which read only a file's first tempo get the right one.
    places = np.array([2, 3, *grid.places[grid.places > 3], max(grid.places[-1], 3) + 4])
    return BarGrid(np.r_[0, sixteenth, grid.times_of(places)], np.r_[0, 1, places]), pickup
