"""Which of a file's messages reach the notes of one track on one channel."""

import numpy as np
from numpy import ndarray as Array

from tasks.midi.controls import EVERY_CHANNEL, Control
from tasks.midi.parts import DRUM_CHANNEL


class Routing:
    """`lines` are those with notes: 16 times the track, plus the channel."""

    def __init__(self, controls: Array, ports: Array, lines: Array) -> None:
        self._controls = controls
        self._ports = ports
        self._port = ports[controls["track"]]
        # A conductor track often names no port, when all the others do.
        is_exclusive = controls["control"] >= Control.RESET
        self._on_any_port = is_exclusive & ~np.isin(self._port, ports[lines >> 4])
        # A DAW puts every instrument on channel 1, but two tracks may be a pianist's hands.
        pitched = lines[lines % 16 != DRUM_CHANNEL]
        is_export = len(pitched) > 2 and len(set(pitched % 16)) == 1
        self._is_private = np.zeros(len(controls), bool)
        if is_export and not (controls["control"] == Control.PROGRAM).any():
            self._is_private = np.isin(controls["track"] * 16 + controls["channel"], pitched)

    def to(self, track: int, channel: int) -> Array:
        rows = self._controls
        reaches = (rows["channel"] == channel) | (rows["channel"] == EVERY_CHANNEL)
        reaches &= (self._port == self._ports[track]) | self._on_any_port
        rows = rows.compress(reaches & (~self._is_private | (rows["track"] == track)))
        # Tracks that share a channel each mean the program that they set themselves.
        is_program = rows["control"] == Control.PROGRAM
        is_own = rows["track"] == track
        since = rows["tick"][is_program & is_own][:1]
        return rows.compress(~is_program | is_own | (rows["tick"] < since)) if len(since) else rows
