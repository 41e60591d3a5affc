"""A take is a recording as frames, with the truth about its hits."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

from tasks import audio
from tasks.common import console
from tasks.drums.transcriber import annotations
from tasks.drums.transcriber.annotations import Truth, read_truth
from tasks.drums.transcriber.frontend import FRAME_RATE, Framer
from tasks.drums.transcriber.listener import pieces
from tasks.drums.transcriber.onsets import Detector, Onsets

_FADE = 0.4  # seconds added to a take, so that its last hits can be judged


class AnnotatedTake(NamedTuple):
    name: str
    frames: Array  # (T, WIDTH), in float16: hours of them are kept
    rises: Array  # as in `Frames`
    truth: Truth  # in order of time

    @classmethod
    def of(cls, name: str, blocks: Iterable[Array], rate: int, truth: Truth) -> Self:
        framer = Framer(rate)

        def padded() -> Iterator[Array]:
            yield from blocks
            yield framer.bands.fade(int(rate * _FADE))

        frames = []
        rises = []
        for block in padded():
            for piece in pieces(block):
                framed = framer(piece)
                frames.append(framed.frames.astype(np.float16))
                rises.append(framed.rises)
        order = np.argsort(truth.times, kind="stable")
        return cls(name, np.concatenate(frames), np.concatenate(rises), truth.select(order))

    def onsets(self, delays: Sequence[int]) -> Onsets:
        return Detector(delays)(self.rises)

    @property
    def seconds(self) -> float:
        return len(self.frames) / FRAME_RATE - _FADE


def annotated(source: object, skipped: console.Skipped) -> Iterator[AnnotatedTake]:
    """Each recording that has a file of the same name with its hits."""
    beside: dict[Path, dict[str, list[Path]]] = {}
    for path in audio.find_files(Path(str(source)).expanduser()):
        if path.parent not in beside:
            beside[path.parent] = annotations.in_folder(path.parent)
        try:
            truth = read_truth(annotations.choose(path, beside[path.parent]))
            with audio.Reader.open(path) as reader:
                take = AnnotatedTake.of(str(path), reader.blocks(), reader.rate, truth)
            # Only now: a header may not know the length.
            last = truth.times.max(initial=0)
            if last > take.seconds + 1:
                raise ValueError(f"it ends at {take.seconds:.1f} s, but has a hit at {last:g} s")
            yield take
        except (ValueError, OSError) as error:
            skipped.add(path, error)
