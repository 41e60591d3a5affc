"""How long notes sound, given the pedals and the messages that silence a channel."""

import numpy as np
from numpy import ndarray as Array

from tasks.midi.controls import PEDAL_DOWN, Control
from tasks.midi.keys import Keys

_NEVER = np.iinfo(np.int64).max
_PEDALS = (Control.SUSTAIN, Control.SOSTENUTO)
_ENDS_NOTES = np.isin(
    range(256),
    [*_PEDALS, Control.SOUND_OFF, Control.RESET_CONTROLLERS, Control.NOTES_OFF, Control.RESET],
)
# Struck and plucked instruments; an organ or a pad holds on.
_FADES = np.isin(range(128), [*range(16), *range(24, 38), 45, 46, *range(104, 109)])
_DECAY = 8  # quarter notes after which a pedalled string has faded under the later ones


def sounding_ends(keys: Keys, controls: Array, programs: Array, resolution: int) -> Array:
    """The tick at which each note of one line stops. `programs` has one for each note."""
    controls = controls.compress(_ENDS_NOTES[controls["control"]])
    if not len(controls):
        return keys.end
    control = controls["control"]
    silencing = (control == Control.SOUND_OFF) | (control == Control.RESET)
    keys = _stopped(keys, controls[silencing | (control == Control.NOTES_OFF)])
    ends = keys.end
    for pedal in _PEDALS:
        is_down = (control == pedal) & (controls["value"] >= PEDAL_DOWN)
        if not is_down.any():
            continue
        moves = (control == pedal) | (control == Control.RESET_CONTROLLERS)
        moves |= control == Control.RESET
        changes = controls[moves][np.diff(is_down[moves], prepend=False)]  # down, up, down...
        latest = changes["moment"].searchsorted(keys.released) - 1
        caught = latest % 2 == 0
        if pedal == Control.SOSTENUTO:
            caught &= keys.pressed < changes["moment"][latest]
        lifted = np.append(changes["tick"], _NEVER)[latest + 1]
        fades = _FADES[programs] | (lifted == _NEVER)
        lifted = np.where(fades, np.minimum(lifted, keys.end + _DECAY * resolution), lifted)
        ends = np.where(caught, np.maximum(ends, lifted), ends)
    if ends is keys.end:
        return ends
    struck_again = np.where(np.diff(keys.key, append=-1) == 0, np.roll(keys.start, -1), _NEVER)
    cuts = np.append(controls["tick"][silencing], _NEVER)
    limit = np.minimum(struck_again, cuts[cuts.searchsorted(keys.start, "right")])
    return np.maximum(keys.end, np.minimum(ends, limit))


def _stopped(keys: Keys, stops: Array) -> Keys:
    """With the keys let go at the first of the messages `stops` after their start."""
    if not len(stops):
        return keys
    stop = stops.take(stops["tick"].searchsorted(keys.start, "right"), mode="clip")
    applies = (stop["tick"] > keys.start) & ((stop["tick"] < keys.end) | ~keys.is_closed)
    return keys._replace(
        end=np.where(applies, stop["tick"], keys.end),
        released=np.where(applies, stop["moment"], keys.released),
    )
