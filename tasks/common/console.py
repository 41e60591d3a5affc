"""What a command shows while it works."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

FORCE_HELP = "take the place of other files too; they are kept as NAME.1.bak"

_WIDTH_OF_A_LOG = 200
_QUIET_SECONDS = 1  # quicker work leaves no lines in a log


def _console(stderr: bool = False) -> Console:
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _WIDTH_OF_A_LOG
    # Without markup, a file name with brackets stays as it is.
    return Console(stderr=stderr, width=width, markup=False, highlight=False, emoji=False)


def say(message: str) -> None:
    print(message.encode(errors="backslashreplace").decode(), flush=True)


def warn(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row))
    _console().print(table)


def _whole(amount: float) -> int:
    """Rounds down, but shares of a file that add up to 0.9999999 make one."""
    return int(amount + 1e-6)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with each amount done: a bar on a terminal, lines in a log."""
    console = _console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        job = bar.add_task(label, total=total)
        done = 0.0
        started = time.monotonic()

        def advance(amount: float) -> None:
            nonlocal done
            bar.advance(job, amount)
            before = done
            done = done + amount
            due = _whole(10 * done / total) > _whole(10 * before / total)
            if bar.disable and due and time.monotonic() - started > _QUIET_SECONDS:
                warn(f"{label}: {_whole(done)}/{total} ({_whole(100 * done / total)}%)")

        yield advance


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turns a user's mistake into one line and a non-zero exit status."""
    try:
        yield
    except (ValueError, OSError) as error:
        if os.environ.get("HYDRA_FULL_ERROR") == "1":
            raise
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        warn("interrupted")
        sys.exit(130)


class Skipped:
    """Files that could not be used. The work goes on without them, and then fails."""

    def __init__(self, count: int = 0) -> None:
        self.count = count

    def add(self, file: object, cause: object) -> None:
        warn(f"skipped {file}: {cause}")
        self.count += 1

    def check(self) -> None:
        if self.count:
            raise ValueError(f"{self.count} file(s) were skipped; they are named above")
