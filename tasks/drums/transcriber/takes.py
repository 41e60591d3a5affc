"""A take is a recording as the ears hear it, with the truth about its hits."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

from tasks import audio
from tasks.common import console
from tasks.drums.transcriber import annotations
from tasks.drums.transcriber.annotations import read_annotation
from tasks.drums.transcriber.ears import FRAME_RATE, Ears
from tasks.drums.transcriber.listener import pieces

_FADE = 0.25  # seconds added to a take, so that its last hits can be judged


class Take(NamedTuple):
    name: str
    frames: Array  # (T, WIDTH)
    onsets: Array  # frame numbers
    levels: Array  # of the onsets
    times: Array  # seconds, in order
    labels: Array

    @classmethod
    def of(
        cls,
        name: str,
        blocks: Iterable[Array],
        rate: int,
        truth: tuple[Array, Array],
    ) -> Self:
        ears, order = Ears(rate), np.argsort(truth[0], kind="stable")
        heard = [ears(piece) for block in blocks for piece in pieces(block)]
        heard += map(ears, pieces(ears.bands.fade(int(rate * _FADE))))
        frames, onsets, levels = map(np.concatenate, zip(*heard, strict=True))
        return cls(name, frames, onsets, levels, truth[0][order], truth[1][order])

    @property
    def seconds(self) -> float:
        return len(self.frames) / FRAME_RATE


def annotated(source: object, skipped: console.Skipped) -> Iterator[Take]:
    """Each recording that has a file of the same name with its hits."""
    beside: dict[Path, dict[str, list[Path]]] = {}
    for path in audio.find_files(Path(str(source)).expanduser()):
        if path.parent not in beside:
            beside[path.parent] = annotations.in_folder(path.parent)
        try:
            truth = read_annotation(annotations.choose(path, beside[path.parent]))
            with audio.Reader.open(path) as reader:
                take = Take.of(str(path), reader.blocks(), reader.rate, truth)
            # Only now: a header may not know the length.
            if (last := take.times.max(initial=0)) > (end := take.seconds - _FADE) + 1:
                raise ValueError(f"it ends at {end:.1f} s, but has a hit at {last:g} s")
            yield take
        except (ValueError, OSError) as error:
            skipped.add(path, error)
