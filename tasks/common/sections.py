from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from reservoir_torch import checks


def settings[Kind](kind: type[Kind], name: str, values: Mapping[str, Any]) -> Kind:
    for key in values:
        checks.choice(f"a key of {name}", key, [field.name for field in fields(kind)])  # type: ignore[arg-type]
    return kind(**values)
