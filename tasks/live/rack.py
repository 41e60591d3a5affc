"""The named units: which exist, which is selected, and which a message is for."""

import hashlib
import json
import re
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from pathlib import Path
from typing import Any

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.common import console
from tasks.live.bass import Bass
from tasks.live.commands import Reply, commands_of
from tasks.live.drums import Drums
from tasks.live.instrument import Instrument
from tasks.live.unit import House, Unit

MAX_UNITS = 64

_KINDS: dict[str, type[Unit]] = {kind.kind: kind for kind in (Instrument, Bass, Drums)}
_BUILT_IN = {"main": "mapping", "bass": "bass", "drums": "drums"}
_NAME = re.compile(r"(?!wek$|wekinator$)[a-z0-9_-]{1,32}")


class Rack:
    def __init__(self, house: House) -> None:
        self.house = house
        self.units = dict[str, Unit]()
        self._commands = commands_of(self)
        state = house.folder.state
        self._selection = state / "selected"
        self._mark = state / "running"
        self._begun = False
        self._closer = ThreadPoolExecutor(1)
        self._closing = dict[str, Future[None]]()
        for path in sorted(state.glob("*.json")):
            try:
                options = json.loads(path.read_bytes())
                self._open(path.stem, options["kind"], options)
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                self._set_aside(path.stem, error)
        for name, kind in _BUILT_IN.items():
            try:
                self._open(name, kind, {})
            except ValueError as error:
                self._set_aside(name, error)
                self._open(name, kind, {})
        last = self._selection.read_text("utf-8", "replace") if self._selection.exists() else ""
        self.selected = self.units.get(last, self.units["main"])

    def _set_aside(self, name: str, cause: Exception) -> None:
        """One damaged file must not keep the others from a concert."""
        state = self.house.folder.state
        names = (state / f"damaged-{number}" for number in count(1))
        (aside := next(path for path in names if not path.exists())).mkdir()
        for path in [*state.glob(f"{name}.*")]:
            path.rename(aside / path.name)
        console.warn(f"{name} could not be restored ({cause}); its files are in {aside}")

    def begin(self, model: Path | None) -> None:
        """After a crash, the same `model` gives way to what has been trained from it since."""
        mark = b""
        if model:
            task = rt.load_metadata(model).get("task")
            if not (units := [self.units[n] for n in _BUILT_IN if self.units[n].task == task]):
                raise ValueError(f"{model} cannot be played live; its task is {task}")
            mark = hashlib.sha256(model.read_bytes()).digest()
            self.selected = self.units["main"]
            if self._mark.exists() and self._mark.read_bytes() == mark:
                console.say("The last run was cut short; this one goes on with its last model.")
            else:
                units[0].load(model)
        rt.write_atomically(self._mark, mark)
        self._begun = True

    def _open(self, name: str, kind: str, options: dict[str, Any]) -> Unit:
        if name not in self.units:
            if not _NAME.fullmatch(name):
                raise ValueError(f"a name is up to 32 letters, digits, - and _; got {name}")
            if len(self.units) == MAX_UNITS:
                raise ValueError(f"there may be {MAX_UNITS} names at most; close one")
            unit = _KINDS[checks.choice("the kind", kind, _KINDS)](name, self.house)
            try:
                unit.restore(options)
            except Exception:
                unit.close()
                raise
            self.units[name] = unit
        if self.units[name].kind != kind:
            raise ValueError(f"{name} is open already, as {self.units[name].kind}")
        return self.units[name]

    def _unit(self, name: str) -> Unit:
        if name.lower() not in self.units:
            raise ValueError(f"there is no {name}; send /{name}/open first")
        return self.units[name.lower()]

    @property
    def mapping(self) -> str:
        """The name of the selected unit, if that is a mapping."""
        return self.selected.name if isinstance(self.selected, Instrument) else "main"

    def handle(self, name: str, verb: str, reply: Reply, values: list[Any]) -> None:
        if verb in self._commands:
            self._commands[verb](reply, [name, *values] if name else values)
        else:
            (self._unit(name) if name else self.selected).handle(verb, reply, values)

    def on_open(self, reply: Reply, name: str = "", kind: str = "") -> None:
        known = self.units.get(name := name.lower() or self.selected.name)
        self._closing = {key: work for key, work in self._closing.items() if not work.done()}
        if name in self._closing:
            raise ValueError(f"{name} is still closing; wait for its reply")
        if not known:
            closed = self.house.folder.state / f"{name}.closed"
            kept = (
                json.loads(closed.read_bytes()) if _NAME.fullmatch(name) and closed.exists() else {}
            )
            self._open(name, kind or kept.get("kind", "mapping"), kept).remember()
        elif kind:
            self._open(name, kind, {})
        reply("ready")

    def on_close(self, reply: Reply, name: str) -> None:
        """Its files stay, for when it is opened again."""
        if (unit := self._unit(name)).name in _BUILT_IN or unit is self.selected:
            raise ValueError(f"{name} is built in or selected, and stays open")
        del self.units[unit.name]

        def close() -> None:
            unit.close()  # which waits for its background work
            unit.kept(".json").replace(unit.kept(".closed"))

        self._closing[unit.name] = closing = self._closer.submit(close)
        closing.add_done_callback(
            lambda done: reply.error(done.exception()) if done.exception() else reply("closed")
        )

    def on_select(self, reply: Reply, name: str) -> None:
        earlier, self.selected = self.selected, (unit := self._unit(name))
        if isinstance(earlier, Instrument) and unit is not earlier:
            earlier.hand_over(unit)
        self._selection.write_text(unit.name, "utf-8")
        reply("selected", unit.name)

    def on_names(self, reply: Reply, *_: Any) -> None:
        reply("names", *self.units)

    def close(self) -> None:
        # Notes end first, before any training is waited for.
        for unit in sorted(self.units.values(), key=lambda unit: not isinstance(unit, Bass)):
            unit.close()
        self._closer.shutdown()
        if self._begun:
            self._mark.unlink(missing_ok=True)
