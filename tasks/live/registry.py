"""The named instruments: which exist, which is selected, and which a message is for."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.common import console
from tasks.live.bass import Bass
from tasks.live.commands import Reply, commands_of
from tasks.live.drums import Drums
from tasks.live.instrument import Instrument, Resources
from tasks.live.mapping import MappingInstrument
from tasks.live.osc import Value
from tasks.live.state import StateFiles, open_names

MAX_NAMES = 64

_KINDS: dict[str, type[Instrument]] = {cls.kind: cls for cls in (MappingInstrument, Bass, Drums)}
_BUILT_IN = {"main": "mapping", "bass": "bass", "drums": "drums"}  # names, and their kinds
_NAME = re.compile(r"(?!wek$|wekinator$)[a-z0-9_-]{1,32}")


class Registry:
    """Starts with the built-in instruments, and those that were open when the last server ended."""

    def __init__(self, resources: Resources) -> None:
        self.instruments = dict[str, Instrument]()
        self._resources = resources
        self._commands = commands_of(self)
        self._state_folder = resources.folder.state
        self._selection_file = self._state_folder / "selected"
        self._running_file = self._state_folder / "running"  # only a crash leaves it behind
        self._has_begun = False
        self._closer = ThreadPoolExecutor(1)
        self._closing = dict[str, Future[None]]()
        self._restore_instruments()
        self._selected = self._last_selected()

    def _restore_instruments(self) -> None:
        for name in open_names(self._state_folder):
            try:
                state = StateFiles(self._state_folder, name).read_state()
                self._open(name, state["kind"], state)
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                self._set_aside(name, error)
        for name, kind in _BUILT_IN.items():
            try:
                self._open(name, kind, {})
            except ValueError as error:
                self._set_aside(name, error)
                self._open(name, kind, {})

    def _set_aside(self, name: str, cause: Exception) -> None:
        """One damaged file must not keep the others from a concert."""
        aside = StateFiles(self._state_folder, name).set_all_aside()
        console.warn(f"{name} could not be restored ({cause}); its files are in {aside}")

    def _last_selected(self) -> Instrument:
        main = self.instruments["main"]
        if not self._selection_file.exists():
            return main
        return self.instruments.get(self._selection_file.read_text("utf-8", "replace"), main)

    def begin(self, model: Path | None) -> None:
        """After a crash, the same `model` gives way to what has been trained from it since."""
        digest = b""
        if model:
            instrument = self._built_in_for(model)
            digest = hashlib.sha256(model.read_bytes()).digest()
            self._selected = self.instruments["main"]
            if self._running_file.exists() and self._running_file.read_bytes() == digest:
                console.say("The last run was cut short; this one goes on with its last model.")
            else:
                instrument.load(model)
        rt.write_atomically(self._running_file, digest)
        self._has_begun = True

    def _built_in_for(self, model: Path) -> Instrument:
        task = rt.load_metadata(model).get("task")
        for name in _BUILT_IN:
            if self.instruments[name].task == task:
                return self.instruments[name]
        raise ValueError(f"{model} cannot be played live; its task is {task}")

    def _open(self, name: str, kind: str, state: Mapping[str, Any]) -> Instrument:
        if name not in self.instruments:
            self.instruments[name] = self._create(name, kind, state)
        instrument = self.instruments[name]
        if instrument.kind != kind:
            raise ValueError(f"{name} is open already, as {instrument.kind}")
        return instrument

    def _create(self, name: str, kind: str, state: Mapping[str, Any]) -> Instrument:
        _check_name(name)
        if len(self.instruments) == MAX_NAMES:
            raise ValueError(f"there may be {MAX_NAMES} names at most; close one")
        checks.choice("the kind", kind, _KINDS)
        instrument = _KINDS[kind](name, self._resources)
        try:
            instrument.restore(state)
        except Exception:
            instrument.close()
            raise
        return instrument

    def _find(self, name: str) -> Instrument:
        if name.lower() not in self.instruments:
            raise ValueError(f"there is no {name}; send /{name}/open first")
        return self.instruments[name.lower()]

    @property
    def selected_mapping(self) -> str:
        """The name of the selected instrument if that is a mapping, or else `main`."""
        return self._selected.name if isinstance(self._selected, MappingInstrument) else "main"

    def handle(self, name: str, verb: str, reply: Reply, values: Sequence[Value]) -> None:
        """Takes the message /NAME/VERB, or with an empty name /VERB."""
        if verb in self._commands:
            self._commands[verb](reply, [name, *values] if name else values)
        else:
            instrument = self._find(name) if name else self._selected
            instrument.handle(verb, reply, values)

    def on_open(self, reply: Reply, name: str = "", kind: str = "") -> None:
        name = name.lower() or self._selected.name
        self._closing = {other: work for other, work in self._closing.items() if not work.done()}
        if name in self._closing:
            raise ValueError(f"{name} is still closing; wait for its reply")
        if name not in self.instruments:
            _check_name(name)  # before it is part of a path
            state = StateFiles(self._state_folder, name).read_closed_state()
            instrument = self._open(name, kind or state.get("kind", "mapping"), state)
            instrument.save_state()
        elif kind:
            self._open(name, kind, {})
        reply("ready")

    def on_close(self, reply: Reply, name: str) -> None:
        """Its files stay, for when it is opened again."""
        instrument = self._find(name)
        if instrument.name in _BUILT_IN or instrument is self._selected:
            raise ValueError(f"{name} is built in or selected, and stays open")
        del self.instruments[instrument.name]

        def close() -> None:
            instrument.close()
            instrument.files.mark_closed()

        def answer(work: Future[None]) -> None:
            if error := work.exception():
                reply.error(error)
            else:
                reply("closed")

        work = self._closer.submit(close)
        self._closing[instrument.name] = work
        work.add_done_callback(answer)  # only once it is done, so that an `open` may follow

    def on_select(self, reply: Reply, name: str) -> None:
        earlier = self._selected
        self._selected = self._find(name)
        if isinstance(earlier, MappingInstrument) and earlier is not self._selected:
            held = earlier.deselect()
            if held and isinstance(self._selected, MappingInstrument):
                self._selected.hold(held)
        self._selection_file.write_text(self._selected.name, "utf-8")
        reply("selected", self._selected.name)

    def on_names(self, reply: Reply, *_: Value) -> None:
        reply("names", *self.instruments)

    def close(self) -> None:
        bassists = [one for one in self.instruments.values() if isinstance(one, Bass)]
        others = [one for one in self.instruments.values() if not isinstance(one, Bass)]
        for instrument in [*bassists, *others]:  # notes end before any training is waited for
            instrument.close()
        self._closer.shutdown()
        if self._has_begun:
            self._running_file.unlink(missing_ok=True)


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise ValueError(f"a name is up to 32 letters, digits, - and _; got {name}")
