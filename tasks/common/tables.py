"""Reading tables as spreadsheets, loggers and people save them."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Self

from tasks.common import delimited
from tasks.common.delimited import Line

_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_TOTALS = "total", "totals", "grandtotal", "sum", "average", "mean"
_TYPESET = str.maketrans("\N{MINUS SIGN}", "-", " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}")


def name_of(text: str) -> str:
    """A heading or a label, as it is compared: without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", label_of(text).casefold())


def label_of(text: str) -> str:
    """A label as it is kept: in lower case, with single spaces and no full stop."""
    label = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    return label.removesuffix(".") or label


def looks_numeric(cell: str) -> bool:
    return bool(_PLAIN_NUMBER.fullmatch(re.sub("[.,]", "", cell.translate(_TYPESET))))


def uncommented(header: list[str], row: list[str], separator: str) -> list[str]:
    """numpy.savetxt starts a header with "# ", and that sign heads no column."""
    is_comment = separator == " " and header[0] == "#" and len(header) > len(row)
    return header[1:] if is_comment else header


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]  # empty if there is none
    lines: list[Line]  # those below the header that are not empty
    separator: str

    @classmethod
    def read(cls, path: Path, is_header: Callable[[list[str]], bool]) -> Self:
        """`is_header` is asked of the first lines' cells, as `name_of` gives them."""
        text = delimited.read_text(path)
        starts = {one: delimited.first_lines(text, one) for one in delimited.SEPARATORS}
        likely = delimited.likely_separator(starts)
        for separator, start in starts.items():
            if separator == " " and likely in "\t;|":  # the words of a title
                continue
            for place, (_, header) in enumerate(start):
                if is_header([*map(name_of, header)]):
                    below = islice(delimited.lines(path, text, separator), place + 1, None)
                    lines = [line for line in below if line.cells != header]
                    header = uncommented(header, lines[0].cells if lines else header, separator)
                    return cls(path, header, lines, separator)
        return cls(path, [], list(delimited.lines(path, text, likely)), likely)

    def without_totals(self) -> Self:
        """A spreadsheet's last rows may sum up the others, and are no steps of a series."""
        end = len(self.lines)
        while end and name_of(self.lines[end - 1].cell(0)) in _TOTALS:
            end -= 1
        return replace(self, lines=self.lines[:end])

    def column(self, *names: str) -> int | None:
        """The place of the first of `names` that heads a column."""
        headings = [*map(name_of, self.header)]
        for name in map(name_of, names):
            if headings.count(name) > 1:
                raise ValueError(f"{self.path} has more than one column named {name}")
            if name in headings:
                return headings.index(name)
        return None

    def error(self, line: Line, cause: str) -> ValueError:
        return ValueError(f"{self.path}, line {line.number}: {cause}")

    def numbers(self, columns: Sequence[int]) -> list[list[float]]:
        """A list for each line. The decimal mark is a point or a comma, the same throughout."""
        mark = self._decimal_mark(columns)
        return [[self._number(line, c, mark) for c in columns] for line in self.lines]

    def _decimal_mark(self, columns: Sequence[int]) -> str:
        doubtful = None
        for line in self.lines:
            for cell in (line.cell(column).translate(_TYPESET) for column in columns):
                if marks := re.findall("[.,]", cell):
                    if not _GROUPED[marks[-1]].fullmatch(cell):
                        return marks[-1]
                    if marks[-1] == "," or self.separator == ";":
                        doubtful = doubtful or (line, cell)
        if doubtful:
            line, cell = doubtful
            raise self.error(line, f"{cell} may have decimals or thousands; write another digit")
        return "."

    def _number(self, line: Line, column: int, mark: str) -> float:
        cell = line.cell(column)
        other = ".,".replace(mark, "")
        whole, found, decimals = cell.translate(_TYPESET).partition(mark)
        if other in whole and _GROUPED[other].fullmatch(whole):
            whole = whole.replace(other, "")
        text = f"{whole}.{decimals}" if found else whole
        is_plain = (found or "." not in text) and _PLAIN_NUMBER.fullmatch(text)
        if is_plain and math.isfinite(float(text)):
            return float(text)
        name = self.header[column] if column < len(self.header) else f"column {column + 1}"
        cause = f"is {cell!r}, not a number such as 0{mark}25" if cell else "is empty"
        raise self.error(line, f"{name} {cause}")


def read_column(path: str | Path, name: str) -> list[float]:
    """The numbers under the heading `name`."""
    table = Table.read(Path(path).expanduser(), lambda headings: name_of(name) in headings)
    column = table.column(name)
    if column is None:
        raise ValueError(f"{path} has no column named {name}")
    return [number for (number,) in table.without_totals().numbers([column])]
