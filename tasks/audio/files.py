"""Reading all of an audio file, or failing. It is known by its content, whatever its name says."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np
from numpy import ndarray as Array

from tasks.audio import errors, headers, sndfile
from tasks.audio.samples import as_frames, mixed

RATES = range(1000, 768_001)
MAX_SAMPLES = 2**26  # of a file that is read whole: 12 minutes of CD audio

_BLOCK_SAMPLES = 2**19


class Decoder(Protocol):
    """What a `Reader` needs of libsndfile or FFmpeg."""

    rate: int
    channels: int
    eight_bit: bool

    def blocks(self, frames: int) -> Iterator[Array]:
        """(about `frames`, channels) each. Raises ValueError if any of the audio is missing."""


@contextmanager
def _open_decoder(raw: BinaryIO) -> Iterator[Decoder]:
    pcm = None
    file = sndfile.open_file(raw)
    if file is not None:
        with file:
            pcm = headers.unfinished(file, raw)
            if pcm is None:
                headers.check_size(file)
                if sndfile.reads_all(file):
                    yield sndfile.SndfileDecoder(file)
                    return
    from tasks.audio import ffmpeg  # only now: it is slow to load, and plain files do without

    with ffmpeg.open_decoder(raw, pcm) as decoder:
        yield decoder


class Reader:
    """An open file. Raises ValueError, with the cause but not the name, where it is unreadable.

    Attributes:
        rate: frames a second.
        eight_bit: whether the file's samples have only eight bits.
    """

    def __init__(self, decoder: Decoder, raw: BinaryIO) -> None:
        if decoder.rate not in RATES:
            raise ValueError(f"its rate of {decoder.rate} Hz is not from {RATES[0]} to {RATES[-1]}")
        self._decoder = decoder
        self._raw = raw
        self.rate = decoder.rate
        self.eight_bit = decoder.eight_bit

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator["Reader"]:
        """For a `with` statement. The audio can be read once, by `blocks` or by `mono`."""
        with open(path, "rb", buffering=0) as raw:
            if not os.fstat(raw.fileno()).st_size:
                raise errors.unreadable("the file is empty")
            with _open_decoder(raw) as decoder:
                yield cls(decoder, raw)

    @property
    def fraction_read(self) -> float:
        """Of the bytes, since many files do not say how long they play."""
        return min(self._raw.tell() / os.fstat(self._raw.fileno()).st_size, 1)

    def blocks(self) -> Iterator[Array]:
        """The audio in pieces, each (frames, channels) of float32."""
        frames = max(_BLOCK_SAMPLES // self._decoder.channels, 1)
        return map(as_frames, self._decoder.blocks(frames))

    def mono(self) -> Array:
        """All the audio, mixed to one channel: (samples,) of float32."""
        blocks = []
        samples = 0
        for block in self.blocks():
            samples += block.size
            if samples > MAX_SAMPLES:
                raise ValueError(f"it has more than {MAX_SAMPLES:,} samples, too many for one clip")
            blocks.append(block)
        if not blocks:
            return np.zeros(0, np.float32)
        frames = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)  # which would copy it
        return mixed(frames)


def read(path: Path) -> tuple[Array, int]:
    """A file's audio mixed to one channel, as (samples,) of float32, and its rate."""
    try:
        with Reader.open(path) as reader:
            return reader.mono(), reader.rate
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
