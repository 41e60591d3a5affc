"""Decoding with libsndfile, which is quickest for WAV, AIFF and FLAC."""

import os
import re
from collections.abc import Iterator
from typing import BinaryIO

import soundfile
from numpy import ndarray as Array

from tasks.audio import errors

_UNKNOWN_LENGTH = 2**63 - 1
# Merely to open an MP3, or UTF-16 text that starts like one, has libsndfile print warnings.
_MPEG = re.compile(rb"ID3|\xff[\xe0-\xff]")


def open_file(raw: BinaryIO) -> soundfile.SoundFile | None:
    """None unless libsndfile knows the content, and for MP3."""
    raw.seek(0)
    if _MPEG.match(raw.read(3)):
        return None
    raw.seek(0)
    try:
        # By descriptor: given a name, libsndfile would guess from the extension.
        return soundfile.SoundFile(os.dup(raw.fileno()))
    except soundfile.LibsndfileError:
        return None


def reads_all(file: soundfile.SoundFile) -> bool:
    """It stops where it guesses that an MP3 ends, and at a gap or a second stream in Ogg."""
    stops_early = file.format == "OGG" or file.subtype.startswith("MPEG")
    is_uncounted = file.frames == _UNKNOWN_LENGTH or (not file.frames and "ADPCM" in file.subtype)
    return not (stops_early or is_uncounted)


class SndfileDecoder:
    """A `Decoder` of a file that `reads_all` allows."""

    def __init__(self, file: soundfile.SoundFile) -> None:
        self._file = file
        self.rate = int(file.samplerate)
        self.channels = int(file.channels)
        self.eight_bit = file.subtype in ("PCM_U8", "PCM_S8")

    def blocks(self, frames: int) -> Iterator[Array]:
        done = 0
        try:
            while done < self._file.frames:
                block = self._file.read(frames, "float32", always_2d=True)
                if not len(block):
                    raise errors.cut_short(done / self.rate, self._file.frames / self.rate)
                done += len(block)
                yield block
        except soundfile.LibsndfileError as error:
            raise errors.damaged(error.error_string.removeprefix("Error : ")) from error
