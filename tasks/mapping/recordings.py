"""Takes from a table with a row for each step."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import numpy as np

from tasks.common import checks, files
from tasks.common.tables import Table, looks_numeric, name_of
from tasks.mapping.training import Take

Columns = Sequence[str] | str | int | None

_INPUT, _TARGET = re.compile(r"in(puts?)?\d*|input.*"), re.compile(r"out\d*|(output|target).*")
_TAKE = "take"
_NO_SIGNAL = re.compile(r"|take|(date)?time(stamp)?(s|ms|us|sec|seconds)?|date|millis|seconds")
_COUNTERS = "t", "step", "frame", "index"  # unless their values fall as well as rise, as a finger's


class Recording(NamedTuple):
    takes: list[Take]
    inputs: list[str]  # the columns' names
    targets: list[str]


def names(inputs: int, outputs: int) -> list[str]:
    return [
        f"{side}{n + 1}" for side, count in (("in", inputs), ("out", outputs)) for n in range(count)
    ]


def as_table(takes: Sequence[Take]) -> bytes:
    header = _TAKE, *names(takes[0].inputs.shape[1], takes[0].targets.shape[1])
    rows = ([n, *row] for n, take in enumerate(takes, 1) for row in np.hstack(take))
    return files.table(header, rows)


def read(path: Path, inputs: Columns = None, targets: Columns = None) -> Recording:
    """`inputs` and `targets` are columns' names; `inputs` may be how many of the first instead."""
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    inputs, targets = ([side] if isinstance(side, str) else side for side in (inputs, targets))
    table = _headed(Table.read(path, lambda _: False))
    headings = [*map(name_of, table.header)]
    signals = [n for n, name in enumerate(headings) if not _NO_SIGNAL.fullmatch(name)]
    signals = [n for n in signals if headings[n] not in _COUNTERS or not _counts_up(table, n)]

    def chosen(given: Columns, usual: re.Pattern[str], last: bool) -> list[int]:
        if given is None:
            found = [n for n in signals if usual.fullmatch(headings[n])]
            return sorted(found, key=lambda n: int("0" + re.sub(r"\D", "", headings[n])))
        if not isinstance(given, Sequence):
            count = checks.within("a number of columns", given, 1, max(len(signals) - 1, 1))
            return signals[-count:] if last else signals[:count]
        if missing := [name for name in given if table.column(str(name)) is None]:
            raise ValueError(f"{path} has no column {missing[0]}; it has {', '.join(table.header)}")
        return [headings.index(name_of(str(name))) for name in given]

    left, right = chosen(inputs, _INPUT, False), chosen(targets, _TARGET, True)
    rest = [n for n in signals if n not in left + right]
    if not (left or right) or not ((left := left or rest) and (right := right or rest)):
        raise ValueError(
            f"cannot tell the inputs of {path} from its targets, among {', '.join(table.header)}: "
            "name them in1, in2, ... and out1, out2, ..., or say how many are inputs"
        )
    if both := {*left} & {*right}:
        raise ValueError(f"{table.header[min(both)]} cannot be both an input and a target")
    rows, starts = np.array(table.numbers(left + right)), []
    if (column := table.column(_TAKE)) is not None:
        labels = [line.cell(column) for line in table.lines]
        filled = [(n, label) for n, label in enumerate(labels) if label]
        starts = [
            n for (n, label), (_, last) in zip(filled[1:], filled, strict=False) if label != last
        ]
    takes = [Take(*np.hsplit(part, [len(left)])) for part in np.split(rows, starts)]
    return Recording(takes, *([table.header[n] for n in side] for side in (left, right)))


def _counts_up(table: Table, column: int) -> bool:
    if not all(looks_numeric(line.cell(column)) for line in table.lines):
        return True
    changes = np.diff(np.ravel(table.numbers([column])))
    return bool((changes > 0).sum() >= 0.95 * len(changes))  # it may start again with each take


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
        if count and (wide or header):
            lines = [one for one in table.lines[start:] if one.cells != header]
            break
        units = header and all(re.fullmatch(r"[(\[].*|\S{0,3}", cell) for cell in line.cells)
        if wide and not (units and not any(line.cells[width:]) and len(header) == len(line.cells)):
            header = line.cells
    header = header or [f"column {n + 1}" for n in range(width)]
    for line in lines:
        if any(line.cells[len(header) :]):
            raise table.error(line, f"it has more than {len(header)} cells")
    return replace(table, header=header, lines=lines)
