"""From a message's verb and arguments to a method.

A method `on_VERB(reply, ...)` takes the message VERB, and its annotations say with what arguments.
It runs between two steps of the music, so it must be quick. One with more to do has a bare `yield`:
what follows runs in the background, after the instrument's earlier background work.
"""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from numpy import ndarray as Array

from tasks.common import console
from tasks.live import osc
from tasks.live.osc import Value

Slow = Iterator[None]

# What each annotation allows.
_KINDS = {"int": "a whole number", "float": "a finite number", "str": "a word", "Value": "a value"}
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

    def __call__(self, verb: str, *values: Value) -> None:
        self.send(osc.encode(f"{self.prefix}/{verb}", values))

    def floats(self, verb: str, values: Array) -> None:
        self.send(osc.encode(f"{self.prefix}/{verb}", values))

    def error(self, cause: BaseException) -> None:
        text = str(cause)[:400]
        encodable = text.encode(errors="replace").decode()
        self("error", encodable.replace("\0", ""))


def report(reply: Reply, error: Exception) -> None:
    """Tells the sender, and also the console if it is not the sender's mistake."""
    if not isinstance(error, ValueError | OSError):
        console.warn(f"unexpected: {error!r}")
    reply.error(error)


class _Argument(NamedTuple):
    name: str  # as the manual has it
    kind: str  # one of _KINDS

    def converted(self, value: Value) -> Value:
        kind = self.kind
        if isinstance(value, str):
            if kind in ("str", "Value"):
                return value
        elif isinstance(value, bytes):
            if kind == "Value":
                return value
        elif math.isfinite(value):
            if kind == "float":
                return float(value)
            number = _as_typed(value)
            if kind == "str":
                return str(number)
            if kind == "Value" or isinstance(number, int):
                return number
        raise ValueError(f"{self.name} must be {_KINDS[kind]}, got {value!r}")


def _as_typed(number: float) -> int | float:
    """Pure Data has only float32. This is the 3 or the 0.9 that was typed there."""
    if number == int(number):
        return int(number)  # every digit, or two names would be one
    return float(f"{number:.7g}")


class Command:
    """Calls a method with a message's values, once they are checked against its signature."""

    def __init__(self, verb: str, method: Callable[..., Slow | None]) -> None:
        self.verb = verb
        self._method = method
        _reply, *parameters = inspect.signature(method).parameters.values()
        usage = _USAGES.get(verb) or " ".join(map(_usage_of, parameters))
        self.usage = usage or "no arguments"
        self._arguments = list[_Argument]()
        self._repeated: _Argument | None = None  # takes any values after those
        self._required = 0
        words = usage.split()
        for place, parameter in enumerate(parameters):
            # Parameters beyond the last word are more of the same, as with X...
            word = words[min(place, len(words) - 1)]
            name = "the switch" if "|" in word else word.strip("[].")
            argument = _Argument(name, parameter.annotation.__name__)
            if parameter.kind is parameter.VAR_POSITIONAL:
                self._repeated = argument
                continue
            self._arguments.append(argument)
            if parameter.default is parameter.empty:
                self._required += 1

    def __call__(self, reply: Reply, values: Sequence[Value]) -> Slow | None:
        arguments = self._arguments
        if self._repeated:
            arguments = arguments + [self._repeated] * (len(values) - len(arguments))
        if not self._required <= len(values) <= len(arguments):
            raise ValueError(f"{self.verb} takes {self.usage}")
        pairs = zip(arguments, values, strict=False)
        try:
            converted = [argument.converted(value) for argument, value in pairs]
        except ValueError as error:
            raise ValueError(f"{self.verb} takes {self.usage}: {error}") from error
        return self._method(reply, *converted)


def _usage_of(parameter: inspect.Parameter) -> str:
    name = parameter.name.upper()
    if parameter.kind is parameter.VAR_POSITIONAL:
        return f"{name}..."
    return name if parameter.default is parameter.empty else f"[{name}]"


def commands_of(*owners: object) -> dict[str, Command]:
    """The commands of these objects' `on_VERB` methods, by verb."""
    commands = {}
    for owner in owners:
        for name in dir(owner):
            if name.startswith("on_"):
                verb = name.removeprefix("on_")
                commands[verb] = Command(verb, getattr(owner, name))
    return commands
