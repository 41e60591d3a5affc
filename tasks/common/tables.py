"""Reading tables as spreadsheets, loggers and people save them."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

MAX_BYTES = 2**28

_SEPARATORS = "\t;|, "  # a comma comes late, since it may be a decimal mark
_LINES_ABOVE_HEADER = 100
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_TYPESET = str.maketrans("\N{MINUS SIGN}", "-", " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}")


class Line(NamedTuple):
    number: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def name_of(text: str) -> str:
    """A heading or a label, as it is compared: without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", text.casefold())


def looks_numeric(cell: str) -> bool:
    return bool(_PLAIN_NUMBER.fullmatch(re.sub("[.,]", "", cell.translate(_TYPESET))))


def _lines(text: str, separator: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        cells = [cell.strip().removesuffix(";") for cell in cells]  # as Pure Data ends a line
        if any(cells):
            yield Line(reader.line_num, cells)


def _mostly_split(lines: Sequence[Line]) -> bool:
    """Judged by the later lines, since titles come first."""
    later = [sum(map(bool, line.cells)) > 1 for line in lines[len(lines) // 2 :]]
    return 2 * sum(later) > len(later)


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]  # empty if there is none
    lines: list[Line]  # those below the header that are not empty
    separator: str

    @classmethod
    def read(cls, path: Path, is_header: Callable[[list[str]], bool]) -> Self:
        """`is_header` is asked of the first lines' cells, as `name_of` gives them."""
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"{path} is larger than {MAX_BYTES >> 20} MB")
        try:
            text = path.read_text("utf-8-sig")
            starts = {s: list(islice(_lines(text, s), _LINES_ABOVE_HEADER)) for s in _SEPARATORS}
            for separator, start in starts.items():
                for place, (_, header) in enumerate(start):
                    if is_header([*map(name_of, header)]):
                        below = islice(_lines(text, separator), place + 1, None)
                        lines = [line for line in below if line.cells != header]
                        return cls(path, header, lines, separator)
            split = (s for s, some in starts.items() if _mostly_split(some))
            separator = next(split, ",")
            return cls(path, [], list(_lines(text, separator)), separator)
        except UnicodeDecodeError as error:
            raise ValueError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from error
        except csv.Error as error:
            raise ValueError(f"{path} is not a table: {error}") from error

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
        cell, other = line.cell(column), ".,".replace(mark, "")
        whole, found, decimals = cell.translate(_TYPESET).partition(mark)
        if other in whole and _GROUPED[other].fullmatch(whole):
            whole = whole.replace(other, "")
        text = whole + "." * bool(found) + decimals
        plain = (found or "." not in text) and _PLAIN_NUMBER.fullmatch(text)
        if plain and math.isfinite(value := float(text)):
            return value
        name = self.header[column] if column < len(self.header) else f"column {column + 1}"
        cause = f"is {cell!r}, not a number such as 0{mark}25" if cell else "is empty"
        raise self.error(line, f"{name} {cause}")
