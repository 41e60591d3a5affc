"""Takes from a table with a row for each step."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import numpy as np

from tasks.common import files
from tasks.common.tables import Table, looks_numeric, uncommented
from tasks.mapping.columns import TAKE, Columns, is_signal, sides
from tasks.mapping.training import Take


class Recording(NamedTuple):
    takes: list[Take]
    inputs: list[str]  # the columns' names
    targets: list[str]


def names(inputs: int, outputs: int) -> list[str]:
    return [
        f"{side}{n + 1}" for side, count in (("in", inputs), ("out", outputs)) for n in range(count)
    ]


def as_table(takes: Sequence[Take]) -> bytes:
    header = TAKE, *names(takes[0].inputs.shape[1], takes[0].targets.shape[1])
    rows = ([n, *row] for n, take in enumerate(takes, 1) for row in np.hstack(take))
    return files.table(header, rows)


def read(path: Path, inputs: Columns = None, targets: Columns = None) -> Recording:
    """`inputs` and `targets` are columns' names; `inputs` may be how many of the first instead."""
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    inputs, targets = ([side] if isinstance(side, str) else side for side in (inputs, targets))
    table = _headed(Table.read(path, lambda _: False))
    starts = _take_starts(table)
    signals = [n for n in range(len(table.header)) if is_signal(table, n, starts)]
    header = [name or f"column {n + 1}" for n, name in enumerate(table.header)]
    table = replace(table, header=header)
    left, right = sides(table, signals, inputs, targets)
    rows = np.array(table.numbers(left + right))
    takes = [Take(*np.hsplit(part, [len(left)])) for part in np.split(rows, starts)]
    return Recording(takes, *([table.header[n] for n in side] for side in (left, right)))


def _take_starts(table: Table) -> list[int]:
    """The rows that start each take after the first."""
    if (column := table.column(TAKE)) is None:
        return []
    filled = [(n, label) for n, line in enumerate(table.lines) if (label := line.cell(column))]
    return [n for (_, last), (n, label) in pairwise(filled) if label != last]


def _headed(table: Table) -> Table:
    """Finds the header among titles and units, by the width of the rows of numbers."""
    numeric = [sum(map(looks_numeric, line.cells)) for line in table.lines[:200]]
    if max(numeric, default=0) < 2:
        raise ValueError(f"{table.path} has no rows of two or more numbers")
    rows = [line for line, count in zip(table.lines, numeric, strict=False) if count > 1]
    width = mode(max(n + 1 for n, cell in enumerate(line.cells) if cell) for line in rows)
    filled = mode(sum(map(bool, line.cells)) for line in rows)
    header: list[str] = []
    for start, (line, count) in enumerate(zip(table.lines, numeric, strict=False)):
        # The first heading may be empty, over row numbers.
        wide = sum(map(bool, line.cells)) >= max(filled - (not line.cells[0]), 2)
        if count and (wide or header or count == len(line.cells) > 1):
            lines = [one for one in table.lines[start:] if one.cells != header]
            break
        units = header and all(re.fullmatch(r"[(\[].*|\S{0,3}", cell) for cell in line.cells)
        is_units = units and not any(line.cells[width:]) and len(header) == len(line.cells)
        if (wide and not is_units) or (not header and _lacks_a_heading(table, start, filled)):
            header = line.cells
    header = header or [f"column {n + 1}" for n in range(width)]
    header = uncommented(header, lines[0].cells, table.separator)
    for line in lines:
        if any(line.cells[len(header) :]):
            raise table.error(line, f"it has more than {len(header)} cells")
    return replace(table, header=header, lines=lines)


def _lacks_a_heading(table: Table, place: int, filled: int) -> bool:
    """Whether that line names all but one of the columns of the numbers just below it."""
    line, below = table.lines[place : place + 2]
    is_last = sum(map(looks_numeric, below.cells)) > 1
    return is_last and table.separator != " " and sum(map(bool, line.cells)) >= max(filled - 1, 2)
