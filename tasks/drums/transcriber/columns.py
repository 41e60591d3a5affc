"""Which columns of an annotation's table are its times and its labels."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tasks.common.delimited import Line
from tasks.common.tables import Table, looks_numeric, name_of

# Headings, the surest first.
_TIME = (
    *("time", "times", "timeseconds", "onset", "onsets", "start", "seconds"),
    *(
        name + unit
        for name in ("time", "onset", "onsettime", "start", "starttime", "t")
        for unit in ("", "s", "sec", "secs", "seconds")
    ),
)
_LABEL = (
    *("label", "class", "drum", "instrument", "note"),
    *("labels", "drumtype", "midinote", "notenumber", "pitch", "name"),
)
_INDEX = re.compile(r"|unnamed\d*|index|idx|id|row|no?|number")
_OTHER_UNIT = re.compile(
    r"(time|onset|start|t)*(in)?(ms|msec|millis|milliseconds|samples?|frames?|ticks?|beats?|bars?)"
)
_NO_LABEL = re.compile(r"(end|stop|offset|duration|length)(time|s)?|vel|velocity|confidence")
_DRUM_NOTES = range(27, 88)  # of General MIDI 2
_AUDACITY_TIME = re.compile(r"\d+[.,]\d{6}")
_MISTYPED_TIME = re.compile(r"\W?[\d.,:]*\d[\d.,:]*\s*[a-z]{0,3}", re.IGNORECASE)
_ASK_FOR_HEADER = "head the right columns time and label"


class Columns(NamedTuple):
    table: Table  # with only the lines of hits
    time: int
    label: int


def find_columns(path: Path, drums: Collection[str]) -> Columns:
    """`drums` are labels, as `name_of` gives them, that tell a faulty first hit from a title."""
    table = Table.read(path, _is_header)
    if not table.header:
        return _without_header(table, drums)
    time = table.column(*_TIME) or 0
    label = table.column(*_LABEL) or 0
    return Columns(_fitted_to_header(table, time, label), time, label)


def _is_header(names: Sequence[str]) -> bool:
    return any(name in _TIME for name in names) and any(name in _LABEL for name in names)


def _joined(table: Table, label: int, values: int = 0) -> Table:
    """Mends labels that were split at their spaces. So many `values` follow each."""
    lines = []
    for number, cells in table.lines:
        words = [cell for cell in cells[label:] if cell]
        lines.append(Line(number, [*cells[:label], " ".join(words[: len(words) - values])]))
    return replace(table, lines=lines)


def _fitted_to_header(table: Table, time: int, label: int) -> Table:
    """Cells beyond the header are remarks, unless they may have pushed others out of place."""
    width = len(table.header)
    for line in table.lines:
        if any(line.cells[width:]):
            is_split_time = line.cell(time).isdigit() and looks_numeric(line.cell(time + 1))
            is_split_label = table.separator == " " and label < width - 1
            if is_split_time or is_split_label or (label < time and table.separator == ","):
                raise table.error(line, f"it has more cells than the header's {width}")
    return _joined(table, label) if table.separator == " " and label == width - 1 else table


def _without_header(whole: Table, drums: Collection[str]) -> Columns:
    """Lines then start with their times."""
    # Below a label, Audacity may write a backslash and a range of frequencies.
    lines = [line for line in whole.lines if line.cells[0] != "\\"]
    first = next((n for n, line in enumerate(lines) if looks_numeric(line.cells[0])), len(lines))
    titles = lines[:first]
    table = replace(whole, lines=lines[first:])
    if not table.lines:
        if titles:
            raise ValueError(
                f"{table.path} has no lines of a time in seconds and then a label, and no header "
                f"with time and label; its first line is {' | '.join(titles[0].cells)[:80]!r}"
            )
        return Columns(table, 0, 1)
    _check_for_row_numbers(table, titles)
    label = 2 if _has_end_times(table) else 1
    _check_titles(table, titles, label, drums)
    if titles and len(titles[-1].cells) > label:
        _check_headings(table, titles[-1], label)
    if table.separator == " ":
        table = _joined(table, label, _values_after(table, label))
    return Columns(table, 0, label)


def _numeric(table: Table, column: int) -> bool:
    return all(looks_numeric(line.cell(column)) for line in table.lines)


def _ambiguous(table: Table, titles: Iterable[Line], cause: str) -> ValueError:
    """Shows the columns by the line above them, if that may name them."""
    first = table.lines[0]
    as_wide = [title for title in titles if len(title.cells) == len(first.cells)]
    line = as_wide[-1] if as_wide else first
    return table.error(line, f"in {' | '.join(line.cells)[:200]}, {cause}; {_ASK_FOR_HEADER}")


def _check_for_row_numbers(table: Table, titles: list[Line]) -> None:
    if not all(line.cells[0].isdigit() for line in table.lines):
        return
    if titles and _INDEX.fullmatch(name_of(titles[-1].cells[0])) and titles[-1].cell(1):
        raise _ambiguous(table, titles, "column 1 is row numbers")
    first = table.lines[0]
    if sum(map(bool, first.cells)) < 3:
        return
    for column, cell in enumerate(first.cells):
        if looks_numeric(cell) and any(line.cell(column) != line.cells[0] for line in table.lines):
            cause = f"column 1 may be row numbers, and column {column + 1} the times"
            raise _ambiguous(table, titles, cause)


def _has_end_times(table: Table) -> bool:
    """Whether lines have a start, an end and a label, as Audacity's do."""
    first = table.lines[0]
    if not looks_numeric(first.cell(1)):
        return False
    if not _numeric(table, 1):  # MIDI notes among names, or a line that has lost its end
        return bool(first.cell(2)) and not first.cell(1).isdigit()
    starts, values = np.transpose(table.numbers([0, 1]))
    is_audacity = table.separator == "\t" and all(
        _AUDACITY_TIME.fullmatch(line.cell(1)) and not _AUDACITY_TIME.fullmatch(line.cell(2))
        for line in table.lines
    )
    may_be_ends = (values >= starts).all()
    if not any(line.cell(2) for line in table.lines):
        return bool(is_audacity and may_be_ends and not np.isin(values, _DRUM_NOTES).all())
    if (values % 1).any() or (values == starts).all() or (is_audacity and may_be_ends):
        return True
    if all(line.cell(2)[:1].isalpha() for line in table.lines):
        return True
    if may_be_ends and not np.isin(values, _DRUM_NOTES).all():
        raise _ambiguous(table, [], "column 2 may be end times or labels")
    return False


def _check_titles(table: Table, titles: list[Line], label: int, drums: Collection[str]) -> None:
    """A line above the hits must not be a hit whose time is faulty."""
    if not titles:
        return
    cells = {line.cell(label) for line in table.lines}
    labels = {*drums, *map(name_of, cells)} - {""}
    for line in titles:
        has_time = _MISTYPED_TIME.fullmatch(line.cells[0]) and line.cell(1)
        has_label = name_of(line.cell(label)) in labels
        if has_time or (has_label and len(line.cells) <= len(table.lines[0].cells)):
            raise table.error(line, f"the time is {line.cells[0]!r}, not a number such as 0.25")


def _check_headings(table: Table, line: Line, label: int) -> None:
    """The line just above the hits may be a header, and say that the columns are others."""
    headings = [name_of(cell) for cell in line.cells]
    if _OTHER_UNIT.fullmatch(headings[0]) and headings[1]:
        raise table.error(line, f"the times must be seconds, not {line.cells[0]}")
    is_header = len(headings) == len(table.lines[0].cells)
    has_two_numbers = label == 2 and all(headings) and table.separator != " "
    names_time = any(heading in _TIME for heading in headings)
    is_time_elsewhere = headings[0] not in _TIME and (has_two_numbers or names_time)
    if _NO_LABEL.fullmatch(headings[label]) or (is_header and is_time_elsewhere):
        raise _ambiguous(table, [line], "it is not clear which are the times and the labels")


def _values_after(table: Table, label: int) -> int:
    """How many numbers, such as a velocity, end every one of the space-separated lines."""
    rests = [[cell for cell in line.cells[label + 1 :] if cell] for line in table.lines]
    count = min(len(list(takewhile(looks_numeric, reversed(rest)))) for rest in rests)
    if count and all(len(rest[-count]) == 1 for rest in rests) and not _numeric(table, label):
        raise _ambiguous(table, [], "the digit may end the label, as in tom 1, or be a column")
    return count
