"""One sound of the collection."""

from pathlib import Path
from typing import NamedTuple

import soundfile

from tasks import audio
from tasks.drums import clips

SECONDS = 0.8  # kept of each sound
OTHER = "other"


class Sample(NamedTuple):
    """The group of an `other` is its family, so that validation holds whole families out."""

    name: str
    label: str
    group: str
    kind: str
    sound: clips.Sound | None  # None if it is silent


def installed(share: Path, pattern: str) -> list[Path]:
    """The files of a package that match."""
    paths = sorted(share.glob(pattern))
    if not paths:
        raise ValueError(f"there is no {share / pattern}; the model card lists the packages")
    return paths


def each_second(take: Path, count: int) -> list[clips.Sound | None]:
    """The sounds of a take that gives a second to each."""
    with soundfile.SoundFile(take) as file:
        rate = file.samplerate
        seconds = (audio.mixed(file.read(rate, "float32", always_2d=True)) for _ in range(count))
        return [clips.cut(second, rate, SECONDS) for second in seconds]
