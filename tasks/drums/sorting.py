"""Copying samples into a folder for each label. No file is ever moved, changed or replaced."""

import filecmp
import os
import re
import shutil
from collections import Counter, defaultdict
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

_UNSAFE = re.compile(r'^[. ]|[<>:"/\\|?*\0-\x1f]|[. ]$')  # on some file system


class Sorter:
    """A copy keeps its name, or takes `NAME (2)` and so on if another file has that."""

    def __init__(self, folder: Path, sources: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise ValueError(f"{folder} exists, and is not a folder")
        if sources.is_dir() and folder.resolve().is_relative_to(sources.resolve()):
            raise ValueError(
                f"{folder} is within {sources}, so the copies would count as samples next time; "
                "choose a folder outside it"
            )
        self.folder = folder
        self.copied = 0
        self.present = 0  # samples that were there already
        # For each wanted name: the files that have it or its numbers, by size, and the last number.
        self._taken = defaultdict[Path, dict[int, list[Path]]](lambda: defaultdict(list))
        self._tried = Counter[Path]()

    def add(self, source: Path, label: str) -> None:
        wanted = self.folder / _UNSAFE.sub("_", label) / source.name
        # Packs are full of files named kick.wav, so each of its numbers is looked at only once.
        taken = self._taken[wanted]
        size = source.stat().st_size
        if any(filecmp.cmp(source, other, shallow=False) for other in taken[size]):
            self.present += 1
            return
        for number in count(1 + self._tried[wanted]):
            target = wanted.with_stem(f"{wanted.stem} ({number})") if number > 1 else wanted
            if not os.path.lexists(target):
                _copy(source, target)
                self.copied += 1
            elif target.is_file() and filecmp.cmp(source, target, shallow=False):
                self.present += 1
            else:
                taken[target.stat().st_size if target.is_file() else -1].append(target)
                continue
            taken[size].append(target)
            self._tried[wanted] = number
            return


def _copy(source: Path, target: Path) -> None:
    """Whole or not at all, with the source's dates and permissions."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=target.parent) as hidden:
        draft = Path(shutil.copy2(source, Path(hidden, "draft")))
        target.touch(exist_ok=False)  # claims the name, or fails if another program just did
        draft.replace(target)
