"""Writing results where a user says, without costing them a file."""

from collections.abc import Callable, Iterable
from pathlib import Path

import reservoir_torch as rt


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

    def write(self, path: Path, content: bytes) -> None:
        self.check(path)
        rt.write_atomically(path, content)
        self.written.add(path)


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name and link of a file."""
    return path.stat().st_dev, path.stat().st_ino
