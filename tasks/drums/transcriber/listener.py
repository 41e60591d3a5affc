"""Transcribing: live, a block at a time, or a whole file in constant memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy import ndarray as Array
from numpy.typing import ArrayLike
from torch import Tensor

from reservoir_torch.checks import choice
from tasks import audio
from tasks.common.models import PathLike
from tasks.drums.transcriber.frontend import FRAME_RATE, Framer, Frames
from tasks.drums.transcriber.model import MODES, Hit, Transcriber
from tasks.drums.transcriber.taps import Taps

_SAMPLES_AT_ONCE = 2**17  # whose windows and spectra take some tens of megabytes
_PIECES_AHEAD = 4


def pieces(block: Array) -> Iterable[Array]:
    """(samples, channels), in stretches that are transformed at once."""
    step = max(_SAMPLES_AT_ONCE // block.shape[1], 1)
    return (block[start : start + step] for start in range(0, len(block), step))


class Listener:
    """Is called with one block of audio after another, and returns the hits that it is sure of.

    The hits do not depend on the blocks' sizes.

    Args:
        rate: samples a second.
        model: a `Transcriber`; the shipped one by default.
        mode: "live" decides soon after a hit; "file" waits longer, and is right more often.
    """

    def __init__(self, rate: int, model: Transcriber | None = None, mode: str = "live") -> None:
        self.model = model or Transcriber.load()
        self.mode = choice("mode", mode, MODES)
        self.rate = int(rate)
        self.reset()
        self(np.ones(self.rate // 20))  # loads the kernels now, and not at the first hit
        self.finish()

    def reset(self) -> None:
        """Forget the audio so far; times start again at 0."""
        self.framer = Framer(self.rate)
        delays = self.model.delays[self.mode]
        self._taps = Taps(self.model.reservoir, delays, with_frames=bool(self.model.hidden))
        self._state = self.model.initial_state(self.mode)

    def __call__(self, block: ArrayLike | Tensor) -> list[Hit]:
        """The hits that are settled by `block`, which is (samples,) or (samples, channels)."""
        hits: list[Hit] = []
        for piece in pieces(audio.as_frames(block)):
            hits += self._hits(self.framer(piece))
        return hits

    def stream(self, blocks: Iterable[ArrayLike | Tensor]) -> Iterator[Hit]:
        """The hits of all the blocks, to the end. A second thread reads and transforms ahead."""
        framed = (
            self.framer(piece) for block in blocks for piece in pieces(audio.as_frames(block))
        )
        with ThreadPoolExecutor(1) as pool:
            ahead = deque(pool.submit(next, framed, None) for _ in range(_PIECES_AHEAD))
            while frames := ahead.popleft().result():
                ahead.append(pool.submit(next, framed, None))
                yield from self._hits(frames)
        yield from self.finish()

    def _hits(self, frames: Frames) -> Iterator[Hit]:
        for candidates in self._taps(frames):
            yield from self.model.hits(candidates, self._state)

    def finish(self) -> list[Hit]:
        """The hits at the very end of the audio. It then starts afresh."""
        end = (self.framer.bands.count - 1) / FRAME_RATE
        rest = (self.model.delays[self.mode][-1] + 3) * self.rate // FRAME_RATE
        hits = self(self.framer.bands.fade(rest))
        self.reset()
        return [hit for hit in hits if hit.time < end]


def hits_in(
    path: PathLike,
    model: Transcriber | None = None,
    progress: Callable[[float], object] = lambda fraction: None,
) -> Iterator[Hit]:
    """The hits of an audio file. `progress` is told each further fraction of it that is done."""
    with audio.Reader.open(Path(path)) as reader:

        def blocks() -> Iterator[Array]:
            reported = 0.0
            for block in reader.blocks():
                yield block
                done = max(reader.fraction_read, reported)
                progress(done - reported)
                reported = done
            progress(1 - reported)

        yield from Listener(reader.rate, model, "file").stream(blocks())
