"""Takes from a table with a row for each step."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tasks.common import files
from tasks.common.tables import Table
from tasks.mapping.columns import TAKE, ColumnChoice, is_signal, sides
from tasks.mapping.headings import with_header
from tasks.mapping.training import Take


class Recording(NamedTuple):
    takes: list[Take]
    inputs: list[str]  # the columns' names
    targets: list[str]


def names(inputs: int, outputs: int) -> list[str]:
    """The usual headings: in1, in2, ..., out1, out2, ..."""
    input_names = [f"in{number}" for number in range(1, inputs + 1)]
    output_names = [f"out{number}" for number in range(1, outputs + 1)]
    return input_names + output_names


def as_table(takes: Sequence[Take]) -> bytes:
    """A CSV file that `read` turns back into these takes."""
    header = [TAKE, *names(takes[0].inputs.shape[1], takes[0].targets.shape[1])]
    rows = (
        [number, *row]
        for number, take in enumerate(takes, 1)
        for row in np.hstack([take.inputs, take.targets])
    )
    return files.table(header, rows)


def read(path: Path, inputs: ColumnChoice = None, targets: ColumnChoice = None) -> Recording:
    """`inputs` and `targets` are columns' names, or how many of the first or the last."""
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    table = with_header(Table.read(path, lambda _: False)).without_totals()
    starts = _take_starts(table)
    signals = [column for column in range(len(table.header)) if is_signal(table, column, starts)]
    header = [name or f"column {number}" for number, name in enumerate(table.header, 1)]
    table = replace(table, header=header)
    input_columns, target_columns = sides(table, signals, inputs, targets)
    rows = np.array(table.numbers(input_columns + target_columns))
    width = len(input_columns)
    return Recording(
        takes=[Take(part[:, :width], part[:, width:]) for part in np.split(rows, starts)],
        inputs=[header[column] for column in input_columns],
        targets=[header[column] for column in target_columns],
    )


def _take_starts(table: Table) -> list[int]:
    """The rows that start each take after the first. An empty cell goes on with the same take."""
    column = table.column(TAKE)
    if column is None:
        return []
    starts = []
    last_label = ""
    for row, line in enumerate(table.lines):
        label = line.cell(column)
        if not label:
            continue
        if last_label and label != last_label:
            starts.append(row)
        last_label = label
    return starts
