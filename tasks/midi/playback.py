"""The parts and notes of a file, as a synthesiser would play them."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tasks.midi.bends import Bent, bent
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
    edges = np.flatnonzero(np.diff(keys.line, prepend=-1, append=-1))
    lines = keys.line[edges[:-1]]
    channel_counts = np.bincount(lines >> 4)
    routing = Routing(controls, ports, lines)
    parts: list[Part] = []
    owners = np.empty(len(keys.line), int)
    columns = [np.zeros((5, 0), int)]
    for line, (first, last) in zip(lines.tolist(), pairwise(edges), strict=True):
        track, channel = divmod(line, 16)
        name = names.get(track, "")
        played = keys.select(slice(first, last))
        received = routing.to(track, channel)
        settings = settings_of(received, channel)
        # A track with several channels is named after the song, and not after an instrument.
        may_be_named = channel != DRUM_CHANNEL and channel_counts[track] == 1
        if may_be_named and _is_drums(name, played.key, received, track):
            settings["sound"] = PartKind.DRUMS
            played = played._replace(key=_general_midi_keys(name, played.key))
        setting = in_force(settings, played.start)
        heard = _heard(played, setting, received, settings, resolution)
        pitch = (played.key[heard.note] + heard.semitones).clip(0, 127)

        voices = setting["program"] * len(PartKind) + setting["sound"]
        owner = owners[first:last]
        for voice in np.flatnonzero(np.bincount(voices)).tolist():
            program, sound = divmod(voice, len(PartKind))
            own = np.flatnonzero(voices == voice)
            owner[own] = len(parts)
            parts.append(Part(track, channel, program, name, PartKind(sound)))
            if sound != PartKind.DRUMS:
                highest = np.maximum(played.key[own], pitch[own])  # a dive is no keyswitch
                length = (heard.end[own] - heard.start[own]) * 4 / resolution
                owner[own[keyswitches(highest, length, program)]] = NO_PART
        velocity = played.velocity[heard.note]
        columns.append(np.array([heard.start, heard.end, pitch, velocity, owner[heard.note]]))
    start, end, pitch, velocity, part = np.hstack(columns)
    notes = make_notes(start * 4 / resolution, end * 4 / resolution, pitch, velocity, part)
    return Playback(parts, notes, owners)


def _heard(keys: Keys, setting: Array, controls: Array, settings: Array, resolution: int) -> Bent:
    """`setting` has a row for each key. A drum stays the same drum under pedals and bends."""
    is_drum = setting["sound"] == PartKind.DRUMS
    if is_drum.all():
        return Bent(np.arange(len(is_drum)), keys.start, keys.end, np.zeros(len(is_drum), int))
    ends = np.where(
        is_drum, keys.end, sounding_ends(keys, controls, setting["program"], resolution)
    )
    heard = bent(keys.start, ends, controls, settings, resolution)
    heard.semitones[is_drum[heard.note]] = 0
    return heard


def _is_drums(name: str, keys: Array, controls: Array, track: int) -> bool:
    """By its name, unless the track chooses an instrument."""
    if not (names_a_kit(name) or (keys_of_drum(name) and len(set(keys)) <= _KEYS_OF_A_DRUM)):
        return False
    chosen = (controls["control"] == Control.PROGRAM) & (controls["track"] == track)
    return not controls["value"][chosen].any()


def _general_midi_keys(name: str, keys: Array) -> Array:
    """A sampler with one drum in it plays that drum on whichever key."""
    usual = keys_of_drum(name)
    if usual and keys[0] not in usual and (keys == keys[0]).all():
        return np.full_like(keys, usual[0])
    return keys
