"""From a message's verb and arguments to a method.

A method `on_VERB(reply, ...)` takes the message VERB, and its annotations say with what arguments.
It runs between two steps of the music, so it must be quick. One with more to do has a bare `yield`:
what follows runs in the background, after the unit's earlier background work.
"""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tasks.live import osc

Slow = Iterator[None]

_KINDS = {"int": "a whole number", "float": "a finite number", "str": "a word", "Any": "a value"}
# Errors use the manual's words. These messages' parameters do not spell them.
_USAGES = {
    "audition": "N",
    "chords": "[CHORDS...]",
    "clamp": "[LOW HIGH]",
    "density": "FACTOR",
    "example": "[INPUTS VALUES...]",
    "input": "X...",
    "pick": "[N]",
    "record": "1|0",
    "run": "0|1",
    "set": "SETTING VALUE...",
    "target": "Y...",
    "tempo": "BPM",
}


class Reply(NamedTuple):
    """Answers under the name that the sender used: /lead/train gets /lead/trained."""

    send: Callable[[bytes], object]
    prefix: str

    def __call__(self, verb: str, *values: Any) -> None:
        self.send(osc.encode(f"{self.prefix}/{verb}", values))

    def floats(self, verb: str, values: Any) -> None:
        self.send(osc.encode(f"{self.prefix}/{verb}", values))

    def error(self, cause: object) -> None:
        self("error", str(cause)[:400].encode(errors="replace").decode().replace("\0", ""))


def _converted(name: str, kind: str, value: Any) -> Any:
    numeric = isinstance(value, int | float) and math.isfinite(value)
    if kind == "float" and numeric:
        return float(value)
    if kind in ("int", "Any") and numeric and value == int(value):  # Pure Data has only floats
        return int(value)
    if kind == "Any" and numeric:
        return float(f"{value:.7g}")  # the 0.9 that was typed, not its nearest float32
    if kind == "str" and numeric:
        return str(_converted(name, "Any", value))  # every digit, or two names would be one
    if (kind in ("str", "Any") and isinstance(value, str)) or (kind, type(value)) == ("Any", bytes):
        return value
    raise ValueError(f"{name} must be {_KINDS[kind]}, got {value!r}")


class _Argument(NamedTuple):
    name: str  # as the manual has it
    kind: str


class Command:
    def __init__(self, verb: str, method: Callable[..., Slow | None]) -> None:
        self.method = method
        self.verb = verb
        _, *parameters = inspect.signature(method).parameters.values()
        usage = _USAGES.get(verb) or " ".join(map(_shown, parameters))
        # Parameters beyond the last word are more of the same, as with X...
        names = ["the switch" if "|" in word else word.strip("[].") for word in usage.split()]
        arguments = [
            _Argument(names[min(place, len(names) - 1)], parameter.annotation.__name__)
            for place, parameter in enumerate(parameters)
        ]
        fixed = [p for p in parameters if p.kind is not p.VAR_POSITIONAL]
        self.usage = usage or "no arguments"
        self.fixed = arguments[: len(fixed)]
        self.rest = arguments[len(fixed) :]
        self.least = sum(p.default is p.empty for p in fixed)

    def __call__(self, reply: Reply, values: Sequence[Any]) -> Slow | None:
        extra = len(values) - len(self.fixed)
        if len(values) < self.least or (extra > 0 and not self.rest):
            raise ValueError(f"{self.verb} takes {self.usage}")
        pairs = zip(self.fixed + self.rest * extra, values, strict=False)
        try:
            converted = [_converted(one.name, one.kind, value) for one, value in pairs]
        except ValueError as error:
            raise ValueError(f"{self.verb} takes {self.usage}: {error}") from error
        return self.method(reply, *converted)


def _shown(parameter: inspect.Parameter) -> str:
    name = parameter.name.upper()
    if parameter.kind is parameter.VAR_POSITIONAL:
        return f"{name}..."
    return name if parameter.default is parameter.empty else f"[{name}]"


def commands_of(*owners: object) -> dict[str, Command]:
    methods = {n[3:]: getattr(one, n) for one in owners for n in dir(one) if n.startswith("on_")}
    return {verb: Command(verb, method) for verb, method in methods.items()}
