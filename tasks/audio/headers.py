"""Whether a file holds what its headers say, where the decoders do not tell."""

import os
import re
from typing import BinaryIO, NamedTuple

import soundfile

from tasks.audio import errors


class Pcm(NamedTuple):
    """Bare samples, from a byte of the file to its end."""

    encoding: str  # as FFmpeg names it
    rate: int
    channels: int
    start: int


_ENCODINGS = {"PCM_16": "s16", "PCM_24": "s24", "PCM_32": "s32", "FLOAT": "f32", "DOUBLE": "f64"}
_BYTE_ENCODINGS = {"PCM_U8": "u8", "PCM_S8": "s8", "ULAW": "mulaw", "ALAW": "alaw"}
_LITTLE_ENDIAN = "WAV", "WAVEX", "RF64"
_BIG_ENDIAN = "AIFF", "CAF", "AU"
_PADDING = 1024  # bytes that may follow the audio and be neither more of it nor a chunk
_JUNK = 2**15  # the same in a file whose own size is right; any more is miscounted audio
_CHUNK = re.compile(rb"(?=[ -~]{4}(.{4}))", re.DOTALL)
_TAG = re.compile(rb"\0?(ID3|TAG|APETAGEX)")

# The sizes in libsndfile's log. The whole file's counts only if the log ends before the audio's.
_RIFF_SIZES = "RIFF|RIFX|data"
_SIZES = {
    "WAV": _RIFF_SIZES,
    "WAVEX": _RIFF_SIZES,
    "AIFF": "FORM|SSND",
    "RF64": "Riff size",
    "W64": "riff",
    "CAF": "data",
    "AU": "Data Size",
}
_MISCOUNT = 64  # bytes; some programs count their header as audio
# What a program that writes to a pipe puts for a size that it does not know.
_PLACEHOLDERS = range(0x7F00_0000, 0x8000_1000), range(0xFFFF_0000, 2**32)

_LONGEST_PAGE = 65_307
_PAGE_HEADER = 27  # bytes, of which the last counts the segments


def check_size(file: soundfile.SoundFile) -> None:
    """libsndfile reads a truncated file as a shorter one, and says so only in its log."""
    if "should be" not in (log := file.extra_info) or file.format not in _SIZES:
        return
    line = rf"^ *(?:{_SIZES[file.format]}) *: (\d+)(?: \(should be (\d+)\))?"
    sizes = re.findall(line, log, re.MULTILINE)
    if not sizes or not sizes[-1][1]:
        return
    declared, present = map(int, sizes[-1])
    if declared - present > _MISCOUNT and not any(declared in some for some in _PLACEHOLDERS):
        raise ValueError(
            f"it is cut short: its header says {declared:,} bytes, but it has {present:,}"
        )


def unfinished(file: soundfile.SoundFile, raw: BinaryIO) -> Pcm | None:
    """The samples of a file that goes on past its header's count, as after a recorder's crash.

    `file` is newly opened on a duplicate of `raw`'s descriptor, so both stand at the first sample.
    """
    if file.format not in _LITTLE_ENDIAN + _BIG_ENDIAN:
        return None
    if encoding := _ENCODINGS.get(file.subtype):
        width = int(encoding[1:]) // 8
        is_little = file.format in _LITTLE_ENDIAN if file.endian == "FILE" else file.endian != "BIG"
        encoding += "le" if is_little else "be"
    elif encoding := _BYTE_ENCODINGS.get(file.subtype):
        width = 1
    else:
        return None
    start = raw.tell()
    size = os.fstat(raw.fileno()).st_size
    frame = width * file.channels
    end = start + file.frames * frame
    is_closed = size - 8 in _as_sizes(_peek(raw, 4, 4))  # of RIFF or FORM
    slack = _JUNK if is_closed else _PADDING
    if size - end <= (slack if file.frames else 0):
        return None
    if _is_metadata(_peek(raw, end, frame + 12), size - end):
        return None
    return Pcm(encoding, file.samplerate, file.channels, start)


def check_last_page(raw: BinaryIO) -> None:
    """Ogg states no length but that of each page."""
    size = os.fstat(raw.fileno()).st_size
    tail = _peek(raw, max(size - _LONGEST_PAGE, 0), _LONGEST_PAGE)
    if (start := tail.rfind(b"OggS\0")) < 0:
        return
    header = tail[start : start + _PAGE_HEADER]
    rest = tail[start + _PAGE_HEADER :]
    if len(header) < _PAGE_HEADER or len(rest) < header[-1] + sum(rest[: header[-1]]):
        raise errors.damaged("its last Ogg page is incomplete")


def _peek(raw: BinaryIO, start: int, count: int) -> bytes:
    position = raw.tell()
    raw.seek(start)
    content = raw.read(count)
    raw.seek(position)
    return content


def _as_sizes(field: bytes) -> tuple[int, int]:
    return int.from_bytes(field, "little"), int.from_bytes(field, "big")


def _is_metadata(start: bytes, length: int) -> bool:
    """Whether `length` bytes begin with a tag, or with a chunk that fits in them."""
    chunk_sizes = (min(_as_sizes(field)) for field in _CHUNK.findall(start))
    return bool(_TAG.match(start)) or any(size <= length for size in chunk_sizes)
