"""The parts and notes of a file, as a synthesiser would play them."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tasks.midi.bends import Bent, bent
from tasks.midi.codes import CHANNELS
from tasks.midi.controls import Control
from tasks.midi.keys import Keys
from tasks.midi.keyswitches import keyswitches
from tasks.midi.notes import Notes, make_notes
from tasks.midi.parts import DRUM_CHANNEL, Part, PartKind, keys_of_drum, names_a_kit
from tasks.midi.pedals import sounding_ends
from tasks.midi.routing import Routing
from tasks.midi.settings import in_force, settings_of

NO_PART = -1

_KEYS_OF_A_DRUM = 4  # at most; a "Tom" with more is somebody's name


class Playback(NamedTuple):
    parts: list[Part]
    notes: Notes
    owners: Array  # for each key press, its part


def playback(
    keys: Keys, controls: Array, ports: Array, names: Mapping[int, str], resolution: int
) -> Playback:
    """`ports` and `names` are by track."""
    edges = np.flatnonzero(np.diff(keys.line, prepend=-1, append=-1))
    lines = keys.line[edges[:-1]]
    channel_counts = np.bincount(lines // CHANNELS)  # of each track
    routing = Routing(controls, ports, lines)
    parts: list[Part] = []
    owners = np.empty(len(keys.line), int)
    tables = [np.zeros((5, 0), int)]  # rows of start, end, pitch, velocity and part
    for line, (first, last) in zip(lines.tolist(), pairwise(edges), strict=True):
        track, channel = divmod(line, CHANNELS)
        name = names.get(track, "")
        played = keys.select(slice(first, last))
        received = routing.to(track, channel)
        settings = settings_of(received, channel)
        # A track with several channels is named after the song, and not after an instrument.
        may_be_named = channel != DRUM_CHANNEL and channel_counts[track] == 1
        if may_be_named and _is_drums(name, played.key, received, track):
            settings["sound"] = PartKind.DRUMS
            played = played._replace(key=_general_midi_keys(name, played.key))
        key_settings = in_force(settings, played.start)
        heard = _heard(played, key_settings, received, settings, resolution)
        pitch = (played.key[heard.note] + heard.semitones).clip(0, 127)

        line_owners = np.empty(len(played.key), int)
        for program, sound, presses in _by_sound(key_settings):
            line_owners[presses] = len(parts)
            parts.append(Part(track, channel, program, name, sound))
            if sound != PartKind.DRUMS:
                highest = np.maximum(played.key[presses], pitch[presses])  # a dive is no keyswitch
                length = (heard.end[presses] - heard.start[presses]) * 4 / resolution
                line_owners[presses[keyswitches(highest, length, program)]] = NO_PART
        owners[first:last] = line_owners
        velocity = played.velocity[heard.note]
        tables.append(np.array([heard.start, heard.end, pitch, velocity, line_owners[heard.note]]))
    start, end, pitch, velocity, part = np.hstack(tables)
    notes = make_notes(start * 4 / resolution, end * 4 / resolution, pitch, velocity, part)
    return Playback(parts, notes, owners)


def _by_sound(key_settings: Array) -> Iterator[tuple[int, PartKind, Array]]:
    """Each program and kind of sound that a line plays, with the numbers of its key presses."""
    voices = key_settings["program"] * len(PartKind) + key_settings["sound"]
    for voice in np.flatnonzero(np.bincount(voices)).tolist():
        program, sound = divmod(voice, len(PartKind))
        yield program, PartKind(sound), np.flatnonzero(voices == voice)


def _heard(
    keys: Keys, key_settings: Array, controls: Array, settings: Array, resolution: int
) -> Bent:
    """`key_settings` has a row for each key. A drum stays the same under pedals and bends."""
    is_drum = key_settings["sound"] == PartKind.DRUMS
    if is_drum.all():
        return Bent(np.arange(len(is_drum)), keys.start, keys.end, np.zeros(len(is_drum), int))
    pedalled_ends = sounding_ends(keys, controls, key_settings["program"], resolution)
    ends = np.where(is_drum, keys.end, pedalled_ends)
    heard = bent(keys.start, ends, controls, settings, resolution)
    heard.semitones[is_drum[heard.note]] = 0
    return heard


def _is_drums(name: str, keys: Array, controls: Array, track: int) -> bool:
    """By its name, unless the track chooses an instrument."""
    is_one_drum = bool(keys_of_drum(name)) and len(set(keys)) <= _KEYS_OF_A_DRUM
    if not (is_one_drum or names_a_kit(name)):
        return False
    is_own_program = (controls["control"] == Control.PROGRAM) & (controls["track"] == track)
    return not controls["value"][is_own_program].any()


def _general_midi_keys(name: str, keys: Array) -> Array:
    """A sampler with one drum in it plays that drum on whichever key."""
    usual = keys_of_drum(name)
    if usual and keys[0] not in usual and (keys == keys[0]).all():
        return np.full_like(keys, usual[0])
    return keys
