"""A mapping as it is played: a step at a time, at a constant rate or at each message."""

import math
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from reservoir_torch import checks
from tasks.live import DEFAULT_RATE, MAX_RATE
from tasks.live.commands import Reply, Slow, commands_of
from tasks.live.recorder import Recorder
from tasks.live.unit import House, Unit
from tasks.live.workshop import Workshop
from tasks.mapping import recordings
from tasks.mapping import settings as table
from tasks.mapping.mapper import TASK, Mapper
from tasks.mapping.player import BENDS, LARGEST, Player

Log = tuple[TextIO, tuple[int, int], float]  # the file, its widths, and when it began

_CATCH_UP = 0.1  # seconds; steps that are later than this are dropped


def _checked(playing: dict[str, Any]) -> dict[str, Any]:
    """The options that are saved with a model, each a list of a message's arguments."""
    limits = {"rate": (0.0, MAX_RATE), "smooth": (0.0, 1e6), "clamp": (-LARGEST, LARGEST)}
    limits |= dict.fromkeys(BENDS, (-1e6, 1e6))  # how far each follows the energy
    for name, values in playing.items():
        low, high = limits[checks.choice("an option", name, limits)]
        if not isinstance(values, list) or len(values) != 1 + (name == "clamp"):
            raise ValueError(f"the option {name} is damaged")
        for value in values:
            low = checks.within(name, value, low, high)
    return playing


class Instrument(Unit):
    kind = "mapping"
    task = TASK

    def __init__(self, name: str, house: House) -> None:
        super().__init__(name, house)
        self.recorder = Recorder(self.kept(".examples"), house)
        self.workshop = Workshop(self)
        self.commands |= commands_of(self.recorder, self.workshop)
        self.mapper: Mapper | None = None
        self.widths = (0, 0)
        self.playing = dict[str, Any]()
        self._player: Player | None = None
        self._applied: object = None
        self._bends = dict[str, float]()
        self._running = True
        self._steps = 0
        self._watcher: tuple[Reply, int] | None = None
        self._log: Log | None = None
        self._log_lock = threading.RLock()
        self._rate_sent = False

    @property
    def rate(self) -> float:
        if self.house.rate is not None and not self._rate_sent:
            return self.house.rate
        return self.playing.get("rate", [DEFAULT_RATE])[0]

    def options(self) -> dict[str, Any]:
        return {
            "settings": self.workshop.settings,
            "playing": self.playing,
            "widths": self.widths,
            "by_hand": self.workshop.by_hand,
        }

    def restore(self, options: dict[str, Any]) -> None:
        super().restore(options)
        self.workshop.settings = table.checked(options.get("settings", {}))
        self.workshop.by_hand = options.get("by_hand", self.mapper is not None)  # if in doubt
        self.take_up(options.get("playing", {}))
        self.widths = tuple(options.get("widths", self.widths))

    def use(self, path: Path | None) -> None:
        if path:
            mapper = Mapper.load(path)
            playing = _checked({**mapper.playing})
            self.workshop.settings = dict(mapper.settings)
            self.workshop.adopt(mapper, self.playing if playing else None)
            self.take_up(playing or self.playing)

    def take_up(self, playing: dict[str, Any]) -> None:
        before = self.rate
        self.playing = _checked(playing)
        if self.rate != before and self.listener:
            self.due = time.monotonic()

    def play(self, mapper: Mapper) -> None:
        """From the next step on. The background may call this: it only assigns."""
        self.mapper = mapper
        self.widths = mapper.widths

    def tick(self, now: float) -> None:
        rate = self.rate
        self.due = max(self.due, now - _CATCH_UP) + 1 / rate if rate else math.inf
        if rate:
            self._step()

    def _step(self) -> None:
        mapper = self.mapper
        held = self.recorder.input
        listener = self.listener
        if mapper and listener and self._running and held.size == mapper.widths[0]:
            player = self._ready(mapper)
            listener.floats("output", output := player(held, **self._bends)[0])
            self._steps += 1
            if self._watcher and not self._steps % self._watcher[1]:
                self._watcher[0].floats("activations", player.activations)
            if self._log:
                self._write(mapper, np.append(held, output))
        self.recorder.step()

    def _ready(self, mapper: Mapper) -> Player:
        if not self._player or self._player.mapper is not mapper:
            earlier = self._player
            self._player = Player(mapper)
            self._applied = None
            if earlier:
                self._player.take_over(earlier)
        if self._applied is not (playing := self.playing):
            self._player.smooth = playing.get("smooth", [0])[0]
            self._player.clamp = tuple(playing.get("clamp", (-LARGEST, LARGEST)))
            self._player.follow = {k: v[0] for k, v in playing.items() if k in BENDS and v[0]}
            self._applied = playing
        return self._player

    def _write(self, mapper: Mapper, values: np.ndarray) -> None:
        with self._log_lock:
            if not self._log:
                return
            file, widths, started = self._log
            try:
                if mapper.widths != widths:
                    raise ValueError("the log has ended, since the inputs or outputs changed")
                cells = map("{:.7g}".format, values.tolist())
                print(f"{time.monotonic() - started:.4f}", *cells, sep=",", file=file, flush=True)
            except (ValueError, OSError):
                self._log_to(None)
                raise

    def _log_to(self, log: Log | None) -> None:
        with self._log_lock:
            earlier = self._log
            self._log = log
            if earlier:
                earlier[0].close()

    def _in_order(self, change: Callable[[], None]) -> Slow:
        """Acts at once, and again after any earlier message that was still to bring a model."""
        mapper = self.mapper
        change()
        yield
        if self.mapper is not mapper:
            change()
        self.remember()

    def _option(self, name: str, *values: float) -> Slow:
        return self._in_order(lambda: self.take_up(self.playing | {name: [*values]}))

    def hand_over(self, other: Unit) -> None:
        """Whoever plays this one by no name now plays `other`, from the input that is held."""
        if (listener := self.listener) and not listener.prefix:
            self.listener = None
            self.due = math.inf
            self.recorder.recording = False
            if isinstance(other, Instrument) and self.recorder.input.size:
                other._hold(listener, self.recorder.input)

    def _hold(self, listener: Reply, values: np.ndarray) -> None:
        self.recorder.input = values
        self.listener = listener
        if not self.rate:
            self._step()
        elif self.due == math.inf:
            self.due = time.monotonic()

    def on_input(self, reply: Reply, first: float, *others: float) -> None:
        count = 1 + len(others)
        wanted = 0 if self.recorder.afresh else self.widths[0]
        if count != (wanted or min(count, table.MAX_CHANNELS)):
            raise ValueError(f"{self.name} takes {wanted or 'fewer'} inputs, got {count}")
        if self.recorder.afresh:
            self.widths = count, self.widths[1]
        self._hold(reply, np.array([[first, *others]]))

    def on_sizes(self, reply: Reply, inputs: int, outputs: int) -> Slow:
        for name, count in (("inputs", inputs), ("outputs", outputs)):
            checks.within(name, count, 1, table.MAX_CHANNELS)
        if self.recorder.input.size != inputs:
            self.recorder.input = np.zeros((1, 0))
        return self._in_order(lambda: setattr(self, "widths", (inputs, outputs)))

    def on_run(self, reply: Reply, on: int = 1) -> None:
        self._running = bool(on)

    def on_reset(self, reply: Reply) -> None:
        if self._player:
            self._player.reset()

    def on_rate(self, reply: Reply, hertz: float) -> Slow:
        if hertz:
            checks.within("the rate", hertz, 1.0, MAX_RATE)
        self._rate_sent = True
        if self.listener:
            self.due = time.monotonic()
        return self._option("rate", hertz)

    def on_smooth(self, reply: Reply, steps: float) -> Slow:
        return self._option("smooth", steps)

    def on_clamp(self, reply: Reply, low: float = -LARGEST, high: float = LARGEST) -> Slow:
        return self._option("clamp", low, high)

    def on_follow(self, reply: Reply, bend: str, amount: float) -> Slow:
        return self._option(checks.choice("the bend", bend, BENDS), amount)

    def on_bend(self, reply: Reply, bend: str, value: float) -> None:
        self._bends[checks.choice("the bend", bend, BENDS)] = value
        if value == BENDS[bend][1]:
            del self._bends[bend]

    def on_activations(self, reply: Reply, every: int = 1) -> None:
        self._watcher = (reply, every) if checks.within("EVERY", every, 0, 10**6) else None

    def on_log(self, reply: Reply, file: str = "") -> Slow:
        yield
        log = None
        if file:
            widths = self.workshop.evolution.parent.widths
            opened = self.house.folder.new_file(file, ".csv").open("x", encoding="utf-8")
            print("time", *recordings.names(*widths), sep=",", file=opened)
            log = opened, widths, time.monotonic()
        self._log_to(log)
        reply("logging", int(bool(file)))

    def close(self) -> None:
        super().close()
        self._log_to(None)
        self.recorder.journal.close()
