"""Notes that choose a sampler's articulation, and make no sound."""

from itertools import pairwise

import numpy as np
from numpy import ndarray as Array

LOWEST_PITCH = 21  # of a piano

_INAUDIBLE = 12  # 16 Hz
_BASS_GUITAR = 28
_CELLO = 36
_HIGH_PROGRAMS = {40, 41, 56, 59, 64, 65, 66, 68, 69, 71, *range(72, 80)}  # violin to ocarina
_BLIP = 2  # sixteenths


def keyswitches(pitch: Array, length: Array, program: int) -> Array:
    """Which notes of a part lie under what it can play, apart from its other notes."""
    used = np.flatnonzero(np.bincount(pitch)).tolist()
    if used[-1] < LOWEST_PITCH:
        return np.ones(len(pitch), bool)
    is_keyswitch = pitch < _INAUDIBLE
    for top, above in pairwise(used):
        gap = above - top
        if top >= _CELLO or gap <= 5:
            continue
        is_under = pitch <= top
        fraction = float(is_under.mean())
        is_rare = fraction <= 1 / 3
        if top < LOWEST_PITCH:
            are_switches = gap > 12 or is_rare  # a synth bass may well be doubled down there
        elif program in _HIGH_PROGRAMS:
            are_switches = gap > 12 and fraction <= 1 / 2
        else:
            is_far = top < _BASS_GUITAR and gap > 19
            are_switches = is_far and is_rare and float(np.median(length[is_under])) <= _BLIP
        if are_switches:
            is_keyswitch |= is_under
    return is_keyswitch
