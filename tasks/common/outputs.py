"""The rule for every file that the tasks write, which docs/files.md states for users.

What a user changed or cannot make again is never lost, and an unchanged rerun leaves no clutter:

- An input is never written over. Nor, unless forced, is a user's own file or another's result.
- An earlier result gives way only if it equals the new one, or its seal shows that it can be made
  again. Any other is first kept as NAME.1.bak, NAME.2.bak and so on, and only once.
"""

import filecmp
import os
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path

import reservoir_torch as rt
from tasks.common import console, seals
from tasks.common.seals import Origin, Seal


def backup_name(path: Path, holds_it: Callable[[Path], bool]) -> Path | None:
    """The first free name for a backup of `path`, or None if one of the others `holds_it`."""
    names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    name = next(name for name in names if not os.path.lexists(name) or holds_it(name))
    return None if name.exists() else name


def _file_backup_name(path: Path) -> Path | None:
    if not (path.is_file() and path.stat().st_size):
        return None
    filecmp.clear_cache()  # it trusts sizes and times
    return backup_name(path, lambda name: name.is_file() and filecmp.cmp(name, path, shallow=False))


def copy(source: Path, target: Path) -> None:
    """The copy of a private file is private."""
    rt.write_atomically(target, source.read_bytes(), like=source)


def move(source: Path, target: Path) -> None:
    """Renames `source`, and keeps what `target` held. Nothing is copied, so it is quick."""
    if backup := _file_backup_name(target):
        target.rename(backup)
    source.replace(target)


def replace(
    path: Path, content: bytes, *, expendable: bool = False, like: Path | None = None
) -> None:
    """Writes `path`, and keeps what it held unless that is `expendable`."""
    if path.is_file() and path.read_bytes() == content:
        return
    if not expendable and (backup := _file_backup_name(path)):
        copy(path, backup)
        console.say(f"The earlier {path.name} differs, and is kept as {backup.name}")
    rt.write_atomically(path, content, like=like)


def refuse_input(path: Path) -> ValueError:
    return ValueError(f"{path} is an input, and is never overwritten; choose another output")


class Outputs:
    """The files that one command writes where its user says.

    `is_result` tells the command's kind of file by its content. `model` is the file that it
    applies, if not the shipped one.
    """

    def __init__(
        self,
        sources: Iterable[Path],
        is_result: Callable[[bytes], bool],
        force: bool,
        model: Path | None = None,
    ) -> None:
        self._inputs = {_identity(path) for path in (*sources, model) if path and path.exists()}
        self._is_result = is_result
        self._force = force
        self._model = seals.digest_of(model) + rt.__version__.encode()
        self._written = set[tuple[int, int]]()

    def origin(self, source: Path) -> Origin:
        return Origin.of(source, self._model)

    def check(self, path: Path, origin: Origin | None = None) -> None:
        """Raises if `write` would, so that no work is wasted and no set of files left half done."""
        if not path.exists():
            return
        if _identity(path) in self._inputs:
            raise refuse_input(path)
        if _identity(path) in self._written:
            raise ValueError(f"{path} was just written for another file")
        if not path.is_file():
            raise ValueError(f"{path} exists, and is not a plain file")
        old = b"" if self._force else path.read_bytes()
        if not old:
            return
        if not self._is_result(old):
            raise ValueError(f"{path} exists, and was not made here; move it, or use --force")
        seal = Seal.read(old)
        if origin and seal.place not in (b"", origin.place) and not seal.is_intact(origin):
            raise ValueError(
                f"{path} is the result of another file; choose another output, or use --force"
            )

    def write(self, path: Path, content: bytes, origin: Origin | None = None) -> None:
        self.check(path, origin)
        earlier = Seal.read(path.read_bytes() if path.exists() else b"")
        expendable = earlier.content == content or earlier.is_intact(origin)
        replace(path, seals.sealed(content, origin), expendable=expendable)
        self._written.add(_identity(path))


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name and link of a file."""
    status = path.stat()
    return status.st_dev, status.st_ino


def distinct_stems(paths: Iterable[Path]) -> list[Path]:
    """Without their extensions, except where take.wav and take.flac would then meet."""
    stems = {path: path.parent / path.stem for path in paths}
    counts = Counter(str(stem).casefold() for stem in stems.values())
    return [stem if counts[str(stem).casefold()] == 1 else path for path, stem in stems.items()]
