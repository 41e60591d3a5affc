"""Finding a recording's header among titles and units, by the width of its rows of numbers."""

import re
from dataclasses import replace
from statistics import mode

from tasks.common.tables import Table, looks_numeric, uncommented

_SEARCHED_LINES = 200
_UNIT = re.compile(r"[(\[].*|\S{0,3}")  # as are "(Hz)" and "ms"


def with_header(table: Table) -> Table:
    """`table`, which has no header yet, with one, and with only the lines below it."""
    top = [line.cells for line in table.lines[:_SEARCHED_LINES]]
    rows = [cells for cells in top if _count_numbers(cells) > 1]
    if not rows:
        raise ValueError(f"{table.path} has no rows of two or more numbers")
    width = mode(map(_used_width, rows))
    filled = mode(map(_count_filled, rows))

    header: list[str] = []
    for place, cells in enumerate(top):
        is_wide = _is_wide(cells, filled)
        numbers = _count_numbers(cells)
        is_all_numbers = numbers == len(cells) and numbers > 1
        if numbers and (is_wide or header or is_all_numbers):
            lines = [line for line in table.lines[place:] if line.cells != header]
            break
        is_header = is_wide and not _has_units(cells, header, width)
        if is_header or (not header and _lacks_a_heading(table, place, filled)):
            header = cells

    header = header or [f"column {number}" for number in range(1, width + 1)]
    header = uncommented(header, lines[0].cells, table.separator)
    for line in lines:
        if any(line.cells[len(header) :]):
            raise table.error(line, f"it has more than {len(header)} cells")
    return replace(table, header=header, lines=lines)


def _count_numbers(cells: list[str]) -> int:
    return len([cell for cell in cells if looks_numeric(cell)])


def _count_filled(cells: list[str]) -> int:
    return len([cell for cell in cells if cell])


def _used_width(cells: list[str]) -> int:
    """Without the empty cells at the end."""
    return max(number for number, cell in enumerate(cells, 1) if cell)


def _is_wide(cells: list[str], filled: int) -> bool:
    """Whether it fills as many cells as a row of numbers does, which is `filled`."""
    needed = filled if cells[0] else filled - 1  # the heading over row numbers may be empty
    return _count_filled(cells) >= max(needed, 2)


def _has_units(cells: list[str], header: list[str], width: int) -> bool:
    """Whether it gives the units of the columns that `header` names."""
    fits_header = len(cells) == len(header) and not any(cells[width:])
    return fits_header and all(map(_UNIT.fullmatch, cells))


def _lacks_a_heading(table: Table, place: int, filled: int) -> bool:
    """Whether that line names all but one of the columns of the numbers just below it."""
    line = table.lines[place]
    below = table.lines[place + 1]
    if table.separator == " " or _count_numbers(below.cells) < 2:
        return False
    return _count_filled(line.cells) >= max(filled - 1, 2)
