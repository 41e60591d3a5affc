"""Which of a file's messages reach the notes of one track on one channel."""

import numpy as np
from numpy import ndarray as Array

from tasks.midi.codes import CHANNELS
from tasks.midi.controls import EVERY_CHANNEL, Control
from tasks.midi.parts import DRUM_CHANNEL


class Routing:
    """`lines` are those with notes: 16 times the track, plus the channel."""

    def __init__(self, controls: Array, ports: Array, lines: Array) -> None:
        self._controls = controls
        self._ports = ports
        self._control_ports = ports[controls["track"]]
        # A conductor track often names no port, when all the others do.
        is_exclusive = controls["control"] >= Control.RESET
        ports_with_notes = ports[lines // CHANNELS]
        self._is_for_any_port = is_exclusive & ~np.isin(self._control_ports, ports_with_notes)
        # A DAW puts every instrument on channel 1, but two tracks may be a pianist's hands.
        pitched = lines[lines % CHANNELS != DRUM_CHANNEL]
        is_export = len(pitched) > 2 and len(set(pitched % CHANNELS)) == 1
        self._is_for_own_track = np.zeros(len(controls), bool)
        if is_export and not (controls["control"] == Control.PROGRAM).any():
            control_lines = controls["track"] * CHANNELS + controls["channel"]
            self._is_for_own_track = np.isin(control_lines, pitched)

    def to(self, track: int, channel: int) -> Array:
        """The rows of the controls that reach this line."""
        rows = self._controls
        reaches = (rows["channel"] == channel) | (rows["channel"] == EVERY_CHANNEL)
        reaches &= (self._control_ports == self._ports[track]) | self._is_for_any_port
        reaches &= (rows["track"] == track) | ~self._is_for_own_track
        rows = rows.compress(reaches)
        # Tracks that share a channel each mean the program that they set themselves.
        is_program = rows["control"] == Control.PROGRAM
        is_own = rows["track"] == track
        own_program_ticks = rows["tick"][is_program & is_own]
        if not len(own_program_ticks):
            return rows
        return rows.compress(~is_program | is_own | (rows["tick"] < own_program_ticks[0]))
