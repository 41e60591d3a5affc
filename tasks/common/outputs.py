"""Writing results where a user says, without costing them a file."""

from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path

import reservoir_torch as rt
from tasks.common import console


class Outputs:
    """Never writes over a source, nor without `force` over anything but an earlier result."""

    def __init__(
        self, sources: Iterable[Path], is_result: Callable[[bytes], bool], force: bool
    ) -> None:
        self.sources = {_identity(path) for path in sources if path.exists()}
        self.written, self.is_result, self.force = set[Path](), is_result, force

    def check(self, path: Path) -> None:
        if path in self.written:
            raise ValueError(f"{path} was just written for another file")
        if not path.exists():
            return
        if _identity(path) in self.sources:
            raise ValueError(f"{path} is an input, and is never overwritten; choose another output")
        if not path.is_file():
            raise ValueError(f"{path} exists, and is not a plain file")
        if not self.force and (old := path.read_bytes()) and not self.is_result(old):
            raise ValueError(f"{path} exists, and was not made here; move it, or use --force")

    def write(self, path: Path, content: bytes, back_up: bool = False) -> None:
        """`back_up` is for results that people correct: an earlier one that differs is kept."""
        self.check(path)
        if (
            back_up
            and not self.force
            and path.exists()
            and (old := path.read_bytes()) not in (content, b"")
        ):
            names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
            rt.write_atomically(kept := next(name for name in names if not name.exists()), old)
            console.say(f"The earlier {path.name} differs, and is kept as {kept.name}")
        rt.write_atomically(path, content)
        self.written.add(path)


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name and link of a file."""
    return path.stat().st_dev, path.stat().st_ino
