"""The pitches that notes sound at, given their channel's tuning and pitch bends."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tasks.midi.controls import Control
from tasks.midi.settings import in_force

_IN_TUNE = 0.6  # of a semitone; a quarter-tone bend still means the written note
_DWELL = 2  # quarter notes on another pitch, after which a bend is a note of its own


class Bent(NamedTuple):
    """Stretches of notes: first one for each note, and then the further ones."""

    note: Array
    start: Array
    end: Array
    semitones: Array


def bent(start: Array, end: Array, controls: Array, settings: Array, resolution: int) -> Bent:
    """Each note at the semitone that it spends the longest on, so scoops and vibrato vanish."""
    ticks, shifts = _shifts(controls, settings)
    first = ticks.searchsorted(start, "right") - 1
    last = ticks.searchsorted(end) - 1
    whole = Bent(np.arange(len(start)), start, end.copy(), shifts[first])
    further = []
    for note in np.flatnonzero(last > first).tolist():
        edges = [
            int(start[note]),
            *ticks[first[note] + 1 : last[note] + 1].tolist(),
            int(end[note]),
        ]
        passed = shifts[first[note] : last[note] + 1].tolist()
        spent = defaultdict[int, int](int)
        dwelt: list[tuple[int, int]] = []
        for (since, until), shift in zip(pairwise(edges), passed, strict=True):
            spent[shift] += until - since
            if until - since >= _DWELL * resolution and not (dwelt and dwelt[-1][1] == shift):
                dwelt.append((since, shift))
        whole.semitones[note] = max(spent, key=spent.__getitem__)
        if len(dwelt) > 1:
            whole.semitones[note] = dwelt[0][1]
            whole.end[note] = dwelt[1][0]
            for (since, shift), (until, _) in pairwise([*dwelt[1:], (edges[-1], 0)]):
                further.append((note, since, until, shift))
    return Bent(*np.hstack([whole, np.transpose(further)])) if further else whole


def _shifts(controls: Array, settings: Array) -> tuple[Array, Array]:
    """The ticks from 0 at which the channel moves to another semitone, and those semitones."""
    control = controls["control"]
    is_bend = control == Control.BEND
    if not (is_bend.any() or settings["tuning"].any()):
        return np.zeros(1, int), np.zeros(1, int)
    moves = is_bend | (control == Control.RESET_CONTROLLERS) | (control == Control.RESET)
    wheel = np.append(0, (controls["value"] * is_bend)[moves] / 8192)
    ticks = np.union1d(controls["tick"][moves], settings["tick"])
    setting = in_force(settings, ticks)
    bend = wheel[controls["tick"][moves].searchsorted(ticks, "right")]
    exact = setting["tuning"] + bend * setting["bend_range"]
    shifts = (exact + np.sign(exact) * (1 - _IN_TUNE)).astype(int)
    changed = np.append(True, shifts[1:] != shifts[:-1])
    return ticks[changed], shifts[changed]
