"""The files of a run folder. Each is written whole or not at all."""

import csv
import io
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import reservoir_torch as rt

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _is_missing(value: Any) -> bool:
    return isinstance(value, float) and not math.isfinite(value)


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return "" if _is_missing(value) else value


def write_table(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    names = list({name: None for row in rows for name in row})
    writer = csv.writer(text := io.StringIO())
    writer.writerow(map(_cell, names))
    writer.writerows([_cell(row.get(name, "")) for name in names] for row in rows)
    rt.write_atomically(path, text.getvalue().encode(errors="backslashreplace"))


def write_metrics(path: Path, metrics: Mapping[str, Any]) -> None:
    known = {name: None if _is_missing(value) else value for name, value in metrics.items()}
    rt.write_atomically(path, json.dumps(known, indent=2).encode() + b"\n")


@contextmanager
def figure(path: Path, width: float, height: float) -> Iterator["Figure"]:
    """A figure of this size in inches, saved as PNG at the end of the block."""
    # Imported here: commands that draw nothing start half a second sooner.
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"text.parse_math": False, "font.size": 9}):
        yield (drawing := Figure(figsize=(width, height), layout="constrained"))
        drawing.savefig(image := io.BytesIO(), format="png", dpi=110)
    rt.write_atomically(path, image.getvalue())
