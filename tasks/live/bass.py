"""The causal bassist on a MIDI clock."""

import math
import statistics
import time
from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from reservoir_torch import checks
from tasks.bass import LiveBassist
from tasks.bass.chart import Chart
from tasks.live.band import LiveBand
from tasks.live.commands import Reply
from tasks.live.instrument import Instrument, Resources

_PULSES = 6  # of MIDI clock in a sixteenth
_SIXTEENTH_AT_ONE_BPM = 15  # seconds
_SLOWEST = 30.0  # beats a minute
_FASTEST = 300.0
_PATIENCE = 0.5  # seconds without a pulse, after which no note is left hanging


@dataclass
class _HeldNote:
    pitch: int
    pulses_left: float


class Bass(Instrument):
    """Steps a `LiveBassist` at each sixteenth, and starts and ends its notes."""

    kind = "bass"
    task = "bass"
    _bassist: LiveBassist

    def __init__(self, name: str, resources: Resources) -> None:
        super().__init__(name, resources)
        self._is_running = False
        self._own_tempo = 0.0  # 0 while it follows MIDI clock
        self._density = 1.0
        self._metre = (4, 4)
        self._style: str | None = None
        self._chords: Chart | None = None
        self._pulse = 0  # the next one's place in its sixteenth
        self._pulse_times = deque[float](maxlen=4 * _PULSES + 1)
        self._band = LiveBand()
        self._note: _HeldNote | None = None

    def use(self, path: Path | None) -> None:
        bassist = LiveBassist(
            path, metre=self._metre, density=self._density, style=self._style, chords=self._chords
        )
        if self._is_running:
            bassist.position = self._bassist.position
            bassist.bar = self._bassist.bar
        self._bassist = bassist

    def tick(self, now: float) -> None:
        if self._own_tempo and self._is_running:
            pulse_seconds = _SIXTEENTH_AT_ONE_BPM / self._own_tempo / _PULSES
            self.due = max(self.due, now - _PATIENCE) + pulse_seconds
            self._advance(self._own_tempo)
        else:  # the clock has stopped
            self.due = math.inf
            self._pulse_times.clear()
            self._release()

    def _release(self) -> None:
        if self._note and self.destination:
            self.destination("note", self._note.pitch, 0)
        self._note = None

    def _advance(self, tempo: float) -> None:
        """Goes on by one pulse."""
        pulse = self._pulse
        self._pulse = (pulse + 1) % _PULSES
        if self._note:
            self._note.pulses_left -= 1
            if self._note.pulses_left <= 0:
                self._release()
        if pulse == _PULSES // 2:  # what comes later is early for the next sixteenth
            self._band.end_sixteenth()
        if pulse == 0:
            self._play_sixteenth(tempo)

    def _play_sixteenth(self, tempo: float) -> None:
        self._bassist.tempo = tempo
        heard = self._band.take_sixteenth()
        note = self._bassist.step(heard.struck, heard.sounding, heard.drums)
        if note and self.destination:
            self._release()
            self.destination("note", note.pitch, note.velocity)
            self._note = _HeldNote(note.pitch, note.length * _PULSES)

    def _clock_tempo(self) -> float:
        """Over whole sixteenths, since a host sends pulses in bursts, with its audio blocks."""
        newest_first = list(self._pulse_times)[::-_PULSES]
        lengths = [later - earlier for later, earlier in pairwise(newest_first)]
        if not lengths:
            return self._bassist.tempo
        return _SIXTEENTH_AT_ONE_BPM / max(statistics.median(lengths), 1e-3)

    def on_clock(self, reply: Reply) -> None:
        now = time.monotonic()
        self._pulse_times.append(now)
        if self._is_running and not self._own_tempo:
            self.destination = reply
            self.due = now + _PATIENCE
            tempo = min(max(self._clock_tempo(), _SLOWEST), _FASTEST)
            self._advance(round(tempo))

    def on_note(self, reply: Reply, pitch: int, velocity: int, channel: int = 1) -> None:
        checks.within("the pitch", pitch, 0, 127)
        checks.within("the velocity", velocity, 0, 127)
        checks.within("the channel", channel, 1, 256)
        self._band.note(pitch, velocity, channel)

    def on_control(self, reply: Reply, controller: int, value: int, channel: int = 1) -> None:
        checks.within("the controller", controller, 0, 127)
        checks.within("the value", value, 0, 127)
        checks.within("the channel", channel, 1, 256)
        self._band.control(controller, value, channel)

    def on_start(self, reply: Reply) -> None:
        self._bassist.reset()
        self._band.restart()
        self._pulse = 0
        self.on_continue(reply)

    def on_continue(self, reply: Reply) -> None:
        self._release()
        self.destination = reply
        self._is_running = True
        self.due = time.monotonic()

    def on_stop(self, reply: Reply) -> None:
        self._is_running = False
        self._release()

    def on_bar(self, reply: Reply, sixteenth: int = 0) -> None:
        self._bassist.position = checks.within("the sixteenth", sixteenth, 0, 2**14)
        self._pulse = 0
        if self._own_tempo:
            self.due = time.monotonic()

    def on_tempo(self, reply: Reply, beats: float) -> None:
        if beats:
            checks.within("the tempo", beats, _SLOWEST, _FASTEST)
        self._own_tempo = beats
        self.due = min(self.due, time.monotonic() + 0.01)

    # The bassist checks each of these four, so it is told before they are kept for the next one.

    def on_metre(self, reply: Reply, beats: int, value: int) -> None:
        self._bassist.metre = (beats, value)
        self._metre = (beats, value)

    def on_density(self, reply: Reply, density: float) -> None:
        self._bassist.density = density
        self._density = density

    def on_style(self, reply: Reply, name: str = "") -> None:
        style = name or None
        self._bassist.style = style
        self._style = style

    def on_chords(self, reply: Reply, *chords: str) -> None:
        # Never `Chart.read`: a message must not name a file outside the server's folder.
        chart = Chart.parse(" ".join(chords)) if chords else None
        self._bassist.chords = chart
        self._chords = chart

    def on_panic(self, reply: Reply) -> None:
        self._band.silence()
        self._release()
        reply("silenced")

    def close(self) -> None:
        self._release()
        super().close()
