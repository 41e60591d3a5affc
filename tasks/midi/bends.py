"""The pitches that notes sound at, given their channel's tuning and pitch bends."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tasks.midi.controls import FULL_BEND, Control
from tasks.midi.settings import in_force

_IN_TUNE = 0.6  # of a semitone; a quarter-tone bend still means the written note
_DWELL = 2  # quarter notes on another pitch, after which a bend is a note of its own


class Bent(NamedTuple):
    """Stretches of notes: first one for each note, and then the further ones. Times are ticks."""

    note: Array
    start: Array
    end: Array
    semitones: Array  # above the note's key


class _Stay(NamedTuple):
    """A time that a note spends on one semitone."""

    start: int
    end: int
    semitones: int


def bent(start: Array, end: Array, controls: Array, settings: Array, resolution: int) -> Bent:
    """Each note at the semitone that it spends the longest on, so scoops and vibrato vanish."""
    ticks, shifts = _shifts(controls, settings)
    first_shift = ticks.searchsorted(start, "right") - 1
    last_shift = ticks.searchsorted(end) - 1
    notes = Bent(np.arange(len(start)), start, end.copy(), shifts[first_shift])
    further = []
    for note in np.flatnonzero(last_shift > first_shift).tolist():
        during = slice(first_shift[note], last_shift[note] + 1)
        edges = [int(start[note]), *ticks[during][1:].tolist(), int(end[note])]
        stays = [
            _Stay(since, until, shift)
            for (since, until), shift in zip(pairwise(edges), shifts[during].tolist(), strict=True)
        ]
        own, *later = _as_heard(stays, resolution)
        notes.end[note] = own.end
        notes.semitones[note] = own.semitones
        further += [(note, stay.start, stay.end, stay.semitones) for stay in later]
    if not further:
        return notes
    return Bent(*np.hstack([notes, np.transpose(further)]))


def _as_heard(stays: list[_Stay], resolution: int) -> list[_Stay]:
    """One note's stays as one stay, or as one for each semitone that it dwells on in turn."""
    time_spent = defaultdict[int, int](int)  # on each semitone
    dwells = list[_Stay]()
    for stay in stays:
        length = stay.end - stay.start
        time_spent[stay.semitones] += length
        is_new = not dwells or dwells[-1].semitones != stay.semitones
        if is_new and length >= _DWELL * resolution:
            dwells.append(stay)
    start = stays[0].start
    end = stays[-1].end
    if len(dwells) < 2:
        return [_Stay(start, end, max(time_spent, key=time_spent.__getitem__))]
    edges = [start, *(dwell.start for dwell in dwells[1:]), end]
    return [
        _Stay(since, until, dwell.semitones)
        for (since, until), dwell in zip(pairwise(edges), dwells, strict=True)
    ]


def _shifts(controls: Array, settings: Array) -> tuple[Array, Array]:
    """The ticks from 0 at which the channel moves to another semitone, and those semitones."""
    control = controls["control"]
    is_bend = control == Control.BEND
    if not (is_bend.any() or settings["tuning"].any()):
        return np.zeros(1, int), np.zeros(1, int)
    moves_wheel = is_bend | (control == Control.RESET_CONTROLLERS) | (control == Control.RESET)
    wheel_ticks = controls["tick"][moves_wheel]
    wheel = np.where(is_bend, controls["value"], 0)[moves_wheel] / FULL_BEND
    ticks = np.union1d(wheel_ticks, settings["tick"])
    setting = in_force(settings, ticks)
    bend = np.append(0, wheel)[wheel_ticks.searchsorted(ticks, "right")]
    exact = setting["tuning"] + bend * setting["bend_range"]
    shifts = (exact + np.sign(exact) * (1 - _IN_TUNE)).astype(int)
    is_change = np.append(True, shifts[1:] != shifts[:-1])
    return ticks[is_change], shifts[is_change]
