"""Which columns of a recording are its inputs and its targets."""

import re
from collections.abc import Sequence

import numpy as np

from reservoir_torch import checks
from tasks.common import console
from tasks.common.tables import Table, looks_numeric, name_of

Columns = Sequence[str] | str | int | None

_INPUT = re.compile(r"in(\d.*)?|input.*")
_TARGET = re.compile(r"out(\d.*)?|(output|target).*")
TAKE = "take"
_CLOCK = re.compile(r"(date)?time(stamp)?(s|ms|us|sec|seconds)?|date|millis|seconds")
# These are signals if they fall as well as rise, as a finger called index does.
_COUNTER = re.compile(r"|unnamed\d*|t|step|frame|index|idx|id|row")
_UNNAMED = re.compile(r"|unnamed\d*")  # pandas' index, saved once or twice
_SWITCH = re.compile(r"on|off|true|false|yes|no|nan|na")


def _has_numbers(table: Table, column: int) -> bool:
    return 2 * sum(looks_numeric(line.cell(column)) for line in table.lines) > len(table.lines)


def _has_remarks(table: Table, column: int) -> bool:
    """Whether it has only words, which are no signal that was badly written."""
    cells = (cell for line in table.lines if (cell := line.cell(column)))
    words = (cell[0].isalpha() and not _SWITCH.fullmatch(name_of(cell)) for cell in cells)
    return next(words, False) and all(words)


def is_signal(table: Table, column: int, starts: list[int]) -> bool:
    """Whether it holds something other than the take, the time or the row's number."""
    name = name_of(table.header[column])
    if not (_CLOCK.fullmatch(name) or _COUNTER.fullmatch(name)):
        return name != TAKE
    is_leading = all(_UNNAMED.fullmatch(name_of(one)) for one in table.header[: column + 1])
    if not (name or is_leading):
        return any(line.cell(column) for line in table.lines)
    try:
        values = np.ravel(table.numbers([column]))
    except ValueError:  # a clock may be written in any way, but a signal's faults are named later
        return not _CLOCK.fullmatch(name) and _has_numbers(table, column)
    changes = np.delete(np.diff(values), [start - 1 for start in starts])
    if _CLOCK.fullmatch(name):  # a delay's time falls as often as it rises
        return bool(2 * (changes < 0).sum() > (changes > 0).sum())
    if is_leading and all(line.cell(column).isdigit() for line in table.lines):
        return False  # an index, which sorting may have left in any order
    return bool((changes > 0).sum() < 0.95 * len(changes))  # it may start again with each take


def _chosen(table: Table, signals: list[int], given: Columns, is_inputs: bool) -> list[int]:
    if given is None:
        usual = _INPUT if is_inputs else _TARGET
        found = [n for n in signals if usual.fullmatch(name_of(table.header[n]))]
        return sorted(found, key=lambda n: [*map(int, re.findall(r"\d+", table.header[n]))])
    if not isinstance(given, Sequence):
        what = f"with {len(signals)} signals in {table.path}, a number of columns"
        count = checks.within(what, given, 1, max(len(signals) - 1, 1))
        return signals[:count] if is_inputs else signals[-count:]
    columns = []
    for name in given:
        if (column := table.column(str(name))) is None:
            raise ValueError(f"{table.path} has no column {name}; it has {', '.join(table.header)}")
        columns.append(column)
    return columns


def sides(
    table: Table, signals: list[int], inputs: Columns, targets: Columns
) -> tuple[list[int], list[int]]:
    """The columns of the inputs, and those of the targets."""
    left = _chosen(table, signals, inputs, is_inputs=True)
    right = _chosen(table, signals, targets, is_inputs=False)
    others = [n for n in signals if n not in left + right]
    rest = [n for n in others if not _has_remarks(table, n)]
    if not (left or right) or not ((left := left or rest) and (right := right or rest)):
        raise ValueError(
            f"cannot tell the inputs of {table.path} from its targets, among "
            f"{', '.join(table.header)}: name them in1, in2, ... and out1, out2, ..., or say how "
            "many are inputs"
        )
    if both := {*left} & {*right}:
        raise ValueError(f"{table.header[min(both)]} cannot be both an input and a target")
    named = [isinstance(side, Sequence) for side in (inputs, targets)]
    if all(named):
        return left, right
    for name in (table.header[n] for n in others):
        if _CLOCK.fullmatch(name_of(name)):
            raise ValueError(
                f"in {table.path}, {name} falls as well as rises: put the rows in order, or "
                "rename it if it is a signal"
            )
    _account_for(table, [n for n in others if n not in left + right], any(named))
    return left, right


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
