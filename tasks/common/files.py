"""Tables, metrics and figures. A run writes them into the draft that `runs` gives it."""

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import reservoir_torch as rt

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _is_missing(value: object) -> bool:
    return isinstance(value, float) and not math.isfinite(value)


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would run it."""
    return text.lstrip().startswith(("=", "+", "-", "@"))


def _cell(value: object) -> object:
    if isinstance(value, str) and is_formula(value):
        return f"'{value}"
    return "" if _is_missing(value) else value


def table(names: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """CSV in UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerows(map(_cell, row) for row in chain([names], rows))
    return text.getvalue().encode(errors="backslashreplace")


def has_header(content: bytes, names: Sequence[str]) -> bool:
    """Whether `table` may have made it."""
    return content.startswith(table(names, []))


def write_table(
    path: Path, rows: Sequence[Mapping[str, object]], first: Sequence[str] = ()
) -> None:
    """The columns are `first`, and then whichever others the rows have."""
    names = list({name: None for row in (first, *rows) for name in row})
    rt.write_atomically(path, table(names, ([row.get(n, "") for n in names] for row in rows)))


def write_metrics(path: Path, metrics: Mapping[str, object]) -> None:
    known = {name: None if _is_missing(value) else value for name, value in metrics.items()}
    rt.write_atomically(path, json.dumps(known, indent=2).encode() + b"\n")


@contextmanager
def figure(path: Path, width: float, height: float) -> Iterator["Figure"]:
    """A figure of this size in inches, saved as PNG at the end of the block."""
    # Imported here: commands that draw nothing start half a second sooner.
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"text.parse_math": False, "font.size": 9}):
        drawing = Figure(figsize=(width, height), layout="constrained")
        yield drawing
        image = io.BytesIO()
        drawing.savefig(image, format="png", dpi=110)
    rt.write_atomically(path, image.getvalue())
