"""The causal bassist on a MIDI clock."""

import math
import statistics
import time
from collections import defaultdict, deque
from itertools import pairwise
from pathlib import Path

from reservoir_torch import checks
from tasks import midi
from tasks.bass import LiveBassist
from tasks.bass.chart import Chart
from tasks.live.commands import Reply
from tasks.live.unit import House, Unit

_PULSES = 6  # of MIDI clock in a sixteenth
_PATIENCE = 0.5  # seconds without a pulse, after which no note is left hanging

Struck = tuple[dict[int, int], dict[int, int]]  # the velocities of new notes, and of drums


class Bass(Unit):
    kind = task = "bass"
    _bassist: LiveBassist

    def __init__(self, name: str, house: House) -> None:
        super().__init__(name, house)
        self._running = False
        self._own_tempo = 0.0
        self._density = 1.0
        self._metre = (4, 4)
        self._style: str | None = None
        self._chords: Chart | None = None
        self._pulse = 0
        self._pulses = deque[float](maxlen=4 * _PULSES + 1)
        self._keyboards = defaultdict[int, midi.Keyboard](midi.Keyboard)  # by channel
        self._new: Struck = {}, {}
        self._last: tuple[Struck, list[int]] = ({}, {}), []
        self._note: tuple[int, float] | None = None  # its pitch, and the pulses that it has left

    def use(self, path: Path | None) -> None:
        new = LiveBassist(
            path, metre=self._metre, density=self._density, style=self._style, chords=self._chords
        )
        if self._running:
            new.position = self._bassist.position
            new.bar = self._bassist.bar
        self._bassist = new

    def tick(self, now: float) -> None:
        if self._own_tempo and self._running:
            self.due = max(self.due, now - _PATIENCE) + 15 / self._own_tempo / _PULSES
            self._advance(self._own_tempo)
        else:
            self.due = math.inf
            self._pulses.clear()
            self._release()

    def _release(self) -> None:
        if self._note and self.listener:
            self.listener("note", self._note[0], 0)
        self._note = None

    def _advance(self, tempo: float) -> None:
        phase = self._pulse
        self._pulse = (self._pulse + 1) % _PULSES
        if self._note:
            self._note = self._note[0], self._note[1] - 1
            if self._note[1] <= 0:
                self._release()
        if phase == _PULSES // 2:  # what comes later is early for the next sixteenth
            sounding = [pitch for keys in self._keyboards.values() for pitch in keys.sounding]
            self._last = (self._new, sounding)
            self._new = ({}, {})
        if phase == 0:
            ((struck, drums), sounding) = self._last
            self._bassist.tempo = tempo
            self._last = ({}, {}), sounding
            if (note := self._bassist.step(struck, sounding, drums)) and self.listener:
                self._release()
                self.listener("note", note.pitch, note.velocity)
                self._note = note.pitch, note.length * _PULSES

    def on_clock(self, reply: Reply) -> None:
        self._pulses.append(now := time.monotonic())
        if self._running and not self._own_tempo:
            # Over whole sixteenths, since a host sends pulses in bursts, with its audio blocks.
            spans = [b - a for a, b in pairwise([*self._pulses][::-_PULSES][::-1])]
            tempo = 15 / max(statistics.median(spans), 1e-3) if spans else self._bassist.tempo
            self.listener = reply
            self.due = now + _PATIENCE
            self._advance(round(min(max(tempo, 30), 300)))

    def on_note(self, reply: Reply, pitch: int, velocity: int, channel: int = 1) -> None:
        checks.within("the pitch", pitch, 0, 127)
        checks.within("the velocity", velocity, 0, 127)
        # Pure Data numbers the channels of further ports from 17.
        is_drum = checks.within("the channel", channel, 1, 256) % 16 == midi.DRUM_CHANNEL + 1
        if not velocity:
            self._keyboards[channel].release(pitch)
            return
        self._new[is_drum][pitch] = max(velocity, self._new[is_drum].get(pitch, 0))
        if not is_drum:
            self._keyboards[channel].press(pitch)

    def on_control(self, reply: Reply, controller: int, value: int, channel: int = 1) -> None:
        checks.within("the controller", controller, 0, 127)
        checks.within("the value", value, 0, 127)
        self._keyboards[checks.within("the channel", channel, 1, 256)].control(controller, value)

    def on_start(self, reply: Reply) -> None:
        self._bassist.reset()
        self._new = ({}, {})
        self._last = (({}, {}), [])
        self._pulse = 0
        self.on_continue(reply)

    def on_continue(self, reply: Reply) -> None:
        self._release()
        self.listener = reply
        self._running = True
        self.due = time.monotonic()

    def on_stop(self, reply: Reply) -> None:
        self._running = False
        self._release()

    def on_bar(self, reply: Reply, sixteenth: int = 0) -> None:
        self._bassist.position = checks.within("the sixteenth", sixteenth, 0, 2**14)
        self._pulse = 0
        if self._own_tempo:
            self.due = time.monotonic()

    def on_tempo(self, reply: Reply, beats: float) -> None:
        self._own_tempo = beats and checks.within("the tempo", beats, 30.0, 300.0)
        self.due = min(self.due, time.monotonic() + 0.01)

    def on_metre(self, reply: Reply, beats: int, value: int) -> None:
        self._bassist.metre = self._metre = beats, value

    def on_density(self, reply: Reply, density: float) -> None:
        self._bassist.density = self._density = density

    def on_style(self, reply: Reply, name: str = "") -> None:
        self._bassist.style = self._style = name or None

    def on_chords(self, reply: Reply, *chords: str) -> None:
        # Never `Chart.read`: a message must not name a file outside the server's folder.
        chart = Chart.parse(" ".join(chords)) if chords else None
        self._bassist.chords = self._chords = chart

    def on_panic(self, reply: Reply) -> None:
        self._keyboards.clear()
        self._release()
        reply("silenced")

    def close(self) -> None:
        self._release()
        super().close()
