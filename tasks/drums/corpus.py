"""Labelled sounds: from a folder for each class, from a manifest, or synthesised."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tasks import audio
from tasks.common import console
from tasks.common.delimited import Line
from tasks.common.tables import Table, label_of
from tasks.drums import clips, drum_machine, synthetic

_PATH = ("path", "file", "filename", "filepath")
_LABEL = ("label", "class", "category")


class Example(NamedTuple):
    name: str
    label: str
    group: str  # empty if none is known
    sound: clips.Sound
    kind: str = ""  # finer than the label; empty if none is known


class Entry(NamedTuple):
    """A file that is yet to be read."""

    path: Path
    label: str
    group: str = ""
    kind: str = ""


def synthesised(kits: int, seconds: float) -> list[Example]:
    rng = np.random.default_rng(0)
    examples = []
    for kit in range(kits):
        for label in synthetic.DRUMS:
            sound = clips.cut(synthetic.hit(label, rng), synthetic.RATE, seconds)
            assert sound
            examples.append(Example(f"synthetic {label} {kit}", label, f"synthetic {kit}", sound))
    return examples


def machine_kits(kits: int, seconds: float, labels: Sequence[str]) -> list[Example]:
    """Of those `labels` that `drum_machine` has voices for. Their kinds take turns."""
    rng = np.random.default_rng(0)
    examples = []
    voiced = [label for label in drum_machine.VOICES if label in labels]
    for kit in range(kits):
        for label in voiced:
            kinds = list(drum_machine.VOICES[label])
            kind = kinds[kit % len(kinds)]
            sound = clips.cut(drum_machine.hit(label, kind, rng), synthetic.RATE, seconds)
            assert sound
            examples.append(Example(f"machine {label} {kit}", label, f"machine {kit}", sound, kind))
    return examples


def load(source: object, seconds: float, skipped: console.Skipped) -> list[Example]:
    """The first `seconds` of each sound. Labels that differ only in letter case are one."""
    return read(source, listed(source), seconds, skipped)


def listed(source: object) -> list[Entry]:
    """The files of a folder with a subfolder for each class, or of a manifest."""
    path = Path(str(source)).expanduser()
    if not path.exists():
        raise ValueError(f"there is no folder or manifest {path}")
    return list(_from_folder(path) if path.is_dir() else _from_manifest(path))


def read(
    source: object, entries: Sequence[Entry], seconds: float, skipped: console.Skipped
) -> list[Example]:
    """As `load`, for the `entries` that were listed from `source`."""
    sounds = chain.from_iterable(clips.read([entry.path for entry in entries], seconds))
    examples = []
    with console.progress("reading", len(entries)) as advance:
        for entry, sound in zip(entries, sounds, strict=True):
            if isinstance(sound, clips.Sound):
                label = label_of(entry.label)
                group = label_of(entry.group)
                examples.append(Example(str(entry.path), label, group, sound, label_of(entry.kind)))
            elif sound:
                skipped.add(entry.path, sound)
            else:
                console.warn(f"left out {entry.path}: it is silent")
            advance(1)
    if not examples:
        raise ValueError(f"{source} has no sound that can be read")
    return examples


def _from_folder(folder: Path) -> Iterator[Entry]:
    files = audio.find_files(folder)
    if loose := [file for file in files if file.parent == folder]:
        if len(loose) == len(files):
            raise ValueError(f"{folder} needs a subfolder for each class, such as kick/ and snare/")
        console.warn(f"left out {len(loose)} file(s) in no class's folder, such as {loose[0]}")
    return (Entry(f, f.relative_to(folder).parts[0]) for f in files if f.parent != folder)


def _is_header(names: Sequence[str]) -> bool:
    return any(name in _PATH for name in names) and any(name in _LABEL for name in names)


def _cell(line: Line, column: int | None) -> str:
    return "" if column is None else line.cell(column)


def _from_manifest(path: Path) -> Iterator[Entry]:
    table = Table.read(path, _is_header)
    if not table.header:
        raise ValueError(f"{path} needs a header with the columns path and label")
    path_column = table.column(*_PATH)
    label_column = table.column(*_LABEL)
    group_column = table.column("group", "kit")
    kind_column = table.column("kind")
    for line in table.lines:
        name = _cell(line, path_column)
        label = _cell(line, label_column)
        if not (name and label):
            raise table.error(line, f"the {'label' if name else 'path'} is missing")
        if any(line.cells[len(table.header) :]):
            raise table.error(
                line, f"it has more cells than the header; quote any {table.separator}"
            )
        file = Path(name.replace("\\", "/")).expanduser()
        beside = path.parent / file
        # `classify` writes its paths from the working folder.
        found = file if file.exists() and not beside.exists() else beside
        yield Entry(found, label, _cell(line, group_column), _cell(line, kind_column))
