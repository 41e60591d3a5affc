"""Playing one step of a mapping, and sending out what comes of it."""

from typing import NamedTuple

from numpy import ndarray as Array

from reservoir_torch import checks
from tasks.live.commands import Reply
from tasks.live.log import Log
from tasks.live.options import PlayingOptions
from tasks.mapping.mapper import Mapper
from tasks.mapping.player import BENDS, Player


class _Watcher(NamedTuple):
    """Whoever asked for the activations."""

    reply: Reply
    every: int  # steps


class Performer:
    """Plays whichever mapping it is given at each step, with no click when that changes."""

    def __init__(self) -> None:
        self._player: Player | None = None
        self._bends = dict[str, float]()
        self._is_running = True
        self._steps = 0
        self._watcher: _Watcher | None = None
        self._log: Log | None = None

    def step(
        self, mapper: Mapper, options: PlayingOptions, inputs: Array, destination: Reply
    ) -> None:
        """`inputs` is (1, inputs)."""
        if not self._is_running:
            return
        player = self._player_of(mapper)
        player.smooth = options.smooth
        player.clamp = options.clamp
        player.follow = options.follow
        outputs = player(inputs, **self._bends)[0]
        destination.floats("output", outputs)
        self._steps += 1
        if self._watcher and self._steps % self._watcher.every == 0:
            self._watcher.reply.floats("activations", player.activations)
        log = self._log  # read once, since the background may replace it
        if log:
            log.write(inputs[0], outputs)

    def _player_of(self, mapper: Mapper) -> Player:
        earlier = self._player
        if earlier and earlier.mapper is mapper:
            return earlier
        self._player = Player(mapper)
        if earlier:
            self._player.take_over(earlier)
        return self._player

    def log_to(self, log: Log | None) -> None:
        """Closes any earlier log."""
        earlier = self._log
        self._log = log
        if earlier:
            earlier.close()

    def on_run(self, reply: Reply, on: int = 1) -> None:
        self._is_running = bool(on)

    def on_reset(self, reply: Reply) -> None:
        if self._player:
            self._player.reset()

    def on_bend(self, reply: Reply, bend: str, value: float) -> None:
        checks.choice("the bend", bend, BENDS)
        if value == BENDS[bend].rest:
            self._bends.pop(bend, None)
        else:
            self._bends[bend] = value

    def on_activations(self, reply: Reply, every: int = 1) -> None:
        checks.within("EVERY", every, 0, 10**6)
        self._watcher = _Watcher(reply, every) if every else None
