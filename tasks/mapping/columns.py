"""Which columns of a recording are its inputs and its targets."""

import re
from collections.abc import Sequence

import numpy as np

from reservoir_torch import checks
from tasks.common import console
from tasks.common.tables import Table, looks_numeric, name_of

# One side's columns: their names, one name, how many there are, or None to go by the usual names.
type ColumnChoice = Sequence[str] | str | int | None

TAKE = "take"

_INPUT = re.compile(r"in(\d.*)?|input.*")
_TARGET = re.compile(r"out(\d.*)?|(output|target).*")
_CLOCK = re.compile(r"(date)?time(stamp)?(s|ms|us|sec|seconds)?|date|millis|seconds")
# These are signals if they fall as well as rise, as a finger called index does.
_COUNTER = re.compile(r"|unnamed\d*|t|step|frame|index|idx|id|row")
_UNNAMED = re.compile(r"|unnamed\d*")  # pandas' index, saved once or twice
_SWITCH = re.compile(r"on|off|true|false|yes|no|nan|na")


def _has_numbers(table: Table, column: int) -> bool:
    """Whether most of its cells are numbers."""
    numbers = [line for line in table.lines if looks_numeric(line.cell(column))]
    return len(numbers) > len(table.lines) / 2


def _has_remarks(table: Table, column: int) -> bool:
    """Whether it has only words, which are no signal that was badly written."""
    cells = [line.cell(column) for line in table.lines if line.cell(column)]
    return bool(cells) and all(map(_is_remark, cells))


def _is_remark(cell: str) -> bool:
    return cell[0].isalpha() and not _SWITCH.fullmatch(name_of(cell))


def is_signal(table: Table, column: int, take_starts: list[int]) -> bool:
    """Whether it holds something other than the take, the time or the row's number."""
    name = name_of(table.header[column])
    may_be_clock = _CLOCK.fullmatch(name)
    if not (may_be_clock or _COUNTER.fullmatch(name)):
        return name != TAKE
    is_leading = all(_UNNAMED.fullmatch(name_of(heading)) for heading in table.header[: column + 1])
    if not (name or is_leading):
        return any(line.cell(column) for line in table.lines)
    try:
        values = np.ravel(table.numbers([column]))
    except ValueError:  # a clock may be written in any way, but a signal's faults are named later
        return not may_be_clock and _has_numbers(table, column)
    changes = np.delete(np.diff(values), [start - 1 for start in take_starts])  # within takes
    rises = np.count_nonzero(changes > 0)
    falls = np.count_nonzero(changes < 0)
    if may_be_clock:  # a delay's time falls as often as it rises
        return bool(falls > rises / 2)
    if is_leading and all(line.cell(column).isdigit() for line in table.lines):
        return False  # an index, which sorting may have left in any order
    return bool(rises < 0.95 * len(changes))  # it may start again with each take


def sides(
    table: Table, signals: list[int], inputs: ColumnChoice, targets: ColumnChoice
) -> tuple[list[int], list[int]]:
    """The columns of the inputs, and those of the targets."""
    input_columns = _chosen(table, signals, inputs, is_inputs=True)
    target_columns = _chosen(table, signals, targets, is_inputs=False)
    unchosen = [column for column in signals if column not in input_columns + target_columns]
    rest = [column for column in unchosen if not _has_remarks(table, column)]
    if input_columns and not target_columns:
        target_columns = rest
    elif target_columns and not input_columns:
        input_columns = rest
    if not (input_columns and target_columns):
        raise ValueError(
            f"cannot tell the inputs of {table.path} from its targets, among "
            f"{', '.join(table.header)}: name them in1, in2, ... and out1, out2, ..., or say how "
            "many are inputs"
        )
    on_both_sides = set(input_columns) & set(target_columns)
    if on_both_sides:
        raise ValueError(f"{table.header[min(on_both_sides)]} cannot be both an input and a target")
    inputs_are_named = isinstance(inputs, Sequence)
    targets_are_named = isinstance(targets, Sequence)
    if not (inputs_are_named and targets_are_named):
        _refuse_clocks(table, unchosen)
        unused = [column for column in unchosen if column not in input_columns + target_columns]
        _account_for(table, unused, is_by_choice=inputs_are_named or targets_are_named)
    return input_columns, target_columns


def _chosen(table: Table, signals: list[int], choice: ColumnChoice, is_inputs: bool) -> list[int]:
    if choice is None:
        usual = _INPUT if is_inputs else _TARGET
        found = [column for column in signals if usual.fullmatch(name_of(table.header[column]))]
        return sorted(found, key=lambda column: _numbers_in(table.header[column]))
    if not isinstance(choice, Sequence):
        what = f"with {len(signals)} signals in {table.path}, a number of columns"
        count = checks.within(what, choice, 1, max(len(signals) - 1, 1))
        return signals[:count] if is_inputs else signals[-count:]
    names = [choice] if isinstance(choice, str) else choice
    columns = []
    for name in names:
        column = table.column(str(name))
        if column is None:
            raise ValueError(f"{table.path} has no column {name}; it has {', '.join(table.header)}")
        columns.append(column)
    return columns


def _numbers_in(heading: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", heading)]


def _refuse_clocks(table: Table, signals: list[int]) -> None:
    for column in signals:
        name = table.header[column]
        if _CLOCK.fullmatch(name_of(name)):
            raise ValueError(
                f"in {table.path}, {name} falls as well as rises: put the rows in order, or "
                "rename it if it is a signal"
            )


def _account_for(table: Table, unused: list[int], is_by_choice: bool) -> None:
    """No column goes without a word, and numbers go only if the user has named other columns."""
    for column in unused:
        name = table.header[column]
        has_side = _INPUT.fullmatch(name_of(name)) or _TARGET.fullmatch(name_of(name))
        if not (is_by_choice or has_side) and _has_numbers(table, column):
            raise ValueError(
                f"cannot tell whether {name} of {table.path} is an input or a target: name every "
                "column in1, in2, ... or out1, out2, ..., or say which to use"
            )
        console.warn(f"left out the column {name} of {table.path}")
