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
    is_silencing = (control == Control.SOUND_OFF) | (control == Control.RESET)
    keys = _stopped(keys, controls[is_silencing | (control == Control.NOTES_OFF)])
    pressed_pedals = [pedal for pedal in _PEDALS if _presses(controls, pedal).any()]
    if not pressed_pedals:
        return keys.end
    ends = keys.end
    for pedal in pressed_pedals:
        ends = np.maximum(ends, _held_until(keys, controls, pedal, programs, resolution))

    # No pedal holds a note past the next stroke of its key, or past a message that silences it.
    next_is_same_key = np.diff(keys.key, append=-1) == 0
    next_stroke = np.where(next_is_same_key, np.roll(keys.start, -1), _NEVER)
    silences = np.append(controls["tick"][is_silencing], _NEVER)
    next_silence = silences[silences.searchsorted(keys.start, "right")]
    limit = np.minimum(next_stroke, next_silence)
    return np.maximum(keys.end, np.minimum(ends, limit))


def _presses(controls: Array, pedal: Control) -> Array:
    """Which of the messages put this pedal down."""
    return (controls["control"] == pedal) & (controls["value"] >= PEDAL_DOWN)


def _held_until(
    keys: Keys, controls: Array, pedal: Control, programs: Array, resolution: int
) -> Array:
    """The tick up to which one pedal holds each note; the key's own end if it does not."""
    control = controls["control"]
    moves = controls[
        (control == pedal) | (control == Control.RESET_CONTROLLERS) | (control == Control.RESET)
    ]
    changes = moves[np.diff(_presses(moves, pedal), prepend=False)]  # down, up, down...
    last_change = changes["moment"].searchsorted(keys.released) - 1
    is_caught = last_change % 2 == 0
    if pedal == Control.SOSTENUTO:
        is_caught &= keys.pressed < changes["moment"][last_change]
    lift = np.append(changes["tick"], _NEVER)[last_change + 1]
    fades = _FADES[programs] | (lift == _NEVER)
    end = np.where(fades, np.minimum(lift, keys.end + _DECAY * resolution), lift)
    return np.where(is_caught, end, keys.end)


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
