"""What the band does at each step, in terms that are the same in every key.

A frame depends on nothing later than its own step, so a live player makes the same frames.
"""

from enum import IntEnum, auto

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt
from tasks.bass.accompanist.grid import Grid
from tasks.bass.song import Song


class Map(IntEnum):
    """Twelve columns each, one for a pitch class. All but STRUCK are held through silence."""

    STRUCK = 0  # new notes; lower ones count more
    CHORD = 12  # sounding notes; lower ones count more
    ALL = 24  # sounding notes
    LOWEST = 36
    LOWEST_STRUCK = 48
    ROOT = 60  # the mean of CHORD and LOWEST


class Cue(IntEnum):
    """One column each."""

    ONSET = 72
    LOW_ONSET = auto()  # how near the new notes are to the lowest one sounding
    STRUCK_FRACTION = auto()  # of the sounding notes
    CHORD_ONSET = auto()
    ROOT_MOVES = auto()
    CHORD_MOVES = auto()
    LOUDNESS = auto()
    SOUNDING = auto()
    VOICES = auto()
    HEIGHT = auto()  # of the lowest note, above the band's floor
    KICK = auto()
    SNARE = auto()
    HI_HAT = auto()
    CYMBAL = auto()
    TOM = auto()
    PERCUSSION = auto()
    DRUMMED = auto()  # whether there have been any drums so far
    FLOOR = auto()  # a pitch, which the networks never see


WIDTH = Cue.FLOOR + 1

_KIT = {
    Cue.KICK: (35, 36),
    Cue.SNARE: (37, 38, 39, 40),
    Cue.HI_HAT: (42, 44, 46, 51, 53, 59),
    Cue.CYMBAL: (49, 52, 55, 57),
    Cue.TOM: (41, 43, 45, 47, 48, 50),
}
DRUM_CUES = np.full(128, int(Cue.PERCUSSION))
for _cue, _keys in _KIT.items():
    DRUM_CUES[list(_keys)] = _cue

_DEPTH = np.exp(-np.arange(128) / 10).astype(np.float32)  # by semitones above the lowest note


@rt.compiled(nogil=True)
def fill_frames(frames: Array, struck: Array, sounding: Array, drums: Array) -> None:
    """Fill `frames[1:]`, which are zero, going on from `frames[0]`.

    The others are (steps, 128): velocities of new notes and drum hits, and what is sounding.
    """
    for t in range(len(struck)):
        before = frames[t]
        now = frames[t + 1]
        now[Map.CHORD : Cue.ONSET] = before[Map.CHORD : Cue.ONSET]
        now[Cue.FLOOR] = before[Cue.FLOOR]
        now[Cue.HEIGHT] = before[Cue.HEIGHT]
        now[Cue.DRUMMED] = before[Cue.DRUMMED]
        lowest = -1
        voices = 0
        new = 0
        for pitch in range(128):
            if drums[t, pitch]:
                now[Cue.DRUMMED] = 1
                now[DRUM_CUES[pitch]] = max(now[DRUM_CUES[pitch]], 0.5 + drums[t, pitch] / 254)
            if not (sounding[t, pitch] or struck[t, pitch]):
                continue
            key = pitch % 12
            if lowest < 0:
                lowest = pitch
                now[Map.CHORD : Map.LOWEST_STRUCK] = 0
                now[Map.LOWEST + key] = 1
            voices += 1
            depth = _DEPTH[pitch - lowest]
            now[Map.CHORD + key] = min(now[Map.CHORD + key] + depth, 1.5)
            now[Map.ALL + key] = min(now[Map.ALL + key] + 0.5, 1.5)
            if struck[t, pitch]:
                if not new:
                    now[Map.LOWEST_STRUCK : Map.ROOT] = 0
                    now[Map.LOWEST_STRUCK + key] = 1
                    now[Cue.ONSET] = 1
                    now[Cue.LOW_ONSET] = depth
                new += 1
                now[Map.STRUCK + key] = max(now[Map.STRUCK + key], depth)
                now[Cue.LOUDNESS] = max(now[Cue.LOUDNESS], struck[t, pitch] / 127)
        if lowest < 0:
            continue

        now[Cue.SOUNDING] = 1
        now[Cue.VOICES] = min(voices - 1, 5) / 3
        now[Cue.STRUCK_FRACTION] = new / voices
        now[Cue.CHORD_ONSET] = min(max(new - 1, 0), 3) / 2
        now[Cue.ROOT_MOVES] = 1 - before[Map.LOWEST + lowest % 12]
        for step in range(12):  # from the lowest note up, so that rounding is the same in any key
            column = Map.CHORD + (lowest + step) % 12
            now[Cue.CHORD_MOVES] += max(now[column] - before[column], 0) / 2
            now[Map.ROOT + step] = (now[Map.CHORD + step] + now[Map.LOWEST + step]) / 2
        # The floor drops at once and rises slowly, in exact steps.
        floor = now[Cue.FLOOR] + 1 / 32 if now[Cue.FLOOR] else np.inf
        now[Cue.FLOOR] = min(floor, lowest + 1)
        now[Cue.HEIGHT] = min(lowest + 1 - now[Cue.FLOOR], 24) / 12


@rt.compiled(nogil=True)
def _mark(roll: Array, starts: Array, ends: Array, pitches: Array, values: Array) -> None:
    marked_until = np.zeros(128, np.int64)  # or notes that are never released would cost the square
    for n in range(len(starts)):
        pitch = pitches[n]
        for t in range(max(starts[n], marked_until[pitch] - 1), min(ends[n], len(roll))):
            roll[t, pitch] = max(roll[t, pitch], values[n])
        marked_until[pitch] = max(marked_until[pitch], ends[n])


def rolls_of(song: Song, grid: Grid) -> tuple[Array, Array, Array]:
    """The piano rolls (steps, 128) that `fill_frames` takes: struck, sounding and drums."""
    struck, sounding, drums = np.zeros((3, len(grid), 128), np.uint8)
    for roll, notes in ((struck, song.band), (drums, song.drums)):
        starts = grid.nearest(notes["start"])
        _mark(roll, starts, starts + 1, notes["pitch"].copy(), notes["velocity"].copy())
    starts = grid.nearest(song.band["start"])
    ends = grid.nearest(song.band["end"])
    _mark(sounding, starts, ends, song.band["pitch"].copy(), np.ones(len(starts), int))
    return struck, sounding, drums


def frames_of(song: Song, grid: Grid) -> Array:
    """(steps, WIDTH)."""
    frames = np.zeros((len(grid) + 1, WIDTH), np.float32)
    fill_frames(frames, *rolls_of(song, grid))
    return frames[1:]
