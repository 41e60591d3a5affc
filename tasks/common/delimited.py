"""From a file of delimited text to lines of cells."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from tasks.common.text import of_table

MAX_BYTES = 2**28
SEPARATORS = "\t;|, "  # a comma comes late, since it may be a decimal mark

_FIRST_LINES = 100
_END = "\0"  # a last line, which only an open quote can take into a cell
_NUMBER = r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?"
# Words and numbers whose commas separate nothing, as in `0,5 kick`.
_SPACED = re.compile(rf"{_NUMBER}( +({_NUMBER}|[^, ]+|[^, ]*[^\d, ],))+")


class Line(NamedTuple):
    number: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than {MAX_BYTES >> 20} MB")
    advice = "save it as CSV in UTF-8"
    text = of_table(path.read_bytes())
    if text is None:
        raise ValueError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252; {advice}")
    if _END in text:
        line = text.count("\n", 0, text.index(_END)) + 1
        raise ValueError(f"{path}, line {line}: it has a zero byte, so it is not text; {advice}")
    return text


def _records(text: str, separator: str) -> Iterator[Line]:
    """A record that is too long to read comes last, and has only the cell `_END`."""
    source = chain(io.StringIO(text, newline=None), [_END])
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if cells != [_END]:
                yield Line(number, cells)
            number = reader.line_num + 1
    except csv.Error:
        yield Line(number, [_END])


def _has_open_quote(record: Line, separator: str) -> bool:
    """A cell may have line breaks, but not the end of the file or what looks like further rows."""
    separators = max(len(record.cells) - 1, 1)
    return any(
        cell.endswith(_END) or cell.partition("\n")[2].count(separator) >= separators
        for cell in record.cells
    )


def _tidied(record: Line) -> Line:
    # Pure Data ends a line with a semicolon.
    return Line(record.number, [cell.strip().removesuffix(";") for cell in record.cells])


def lines(path: Path, text: str, separator: str) -> Iterator[Line]:
    """Those that are not empty."""
    has_quotes = '"' in text
    for record in _records(text, separator):
        if has_quotes and _has_open_quote(record, separator):
            raise ValueError(f"{path}, line {record.number}: a quote is not closed")
        if record.cells == [_END]:
            raise ValueError(f"{path}, line {record.number}: a cell is too long for a table")
        line = _tidied(record)
        if any(line.cells):
            yield line


def first_lines(text: str, separator: str) -> list[Line]:
    """Unchecked, since the separator may be the wrong one."""
    filled = (line for line in map(_tidied, _records(text, separator)) if any(line.cells))
    return list(islice(filled, _FIRST_LINES))


def likely_separator(starts: dict[str, list[Line]]) -> str:
    """From each separator's first lines. The later of them decide, since titles come first."""
    later = {separator: start[len(start) // 2 :] for separator, start in starts.items()}
    for separator, sample in later.items():
        divided = [line for line in sample if len(list(filter(None, line.cells))) > 1]
        if 2 * len(divided) > len(sample):
            spaced = (_SPACED.fullmatch(" ".join(line.cells).strip()) for line in later[" "])
            return " " if separator == "," and all(spaced) else separator
    return ","
