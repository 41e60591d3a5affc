"""Checks on values from configs, model files and messages."""

from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any


def within[Number: (int, float)](name: str, value: Any, low: Number, high: Number) -> Number:
    """`value`, which must be whole if the limits are."""
    whole = isinstance(low, int)
    kind = "a whole number" if whole else "a number"
    if isinstance(value, bool) or not isinstance(value, int if whole else int | float):
        raise ValueError(f"{name} must be {kind}, got {value!r}")
    if not low <= value <= high:
        raise ValueError(f"{name} must be {kind} from {low:,g} to {high:,g}, got {value!r}")
    return type(low)(value)


def one_of(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(options)}; got {value!r}")
    return value


def settings[Settings](kind: type[Settings], name: str, values: Mapping[str, Any]) -> Settings:
    """The dataclass `kind`, from the part of a config called `name`."""
    known = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    for key in values:
        one_of(f"a key of {name}", key, known)
    return kind(**values)
