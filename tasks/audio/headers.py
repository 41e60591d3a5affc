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


class _SampleFormat(NamedTuple):
    name: str  # as FFmpeg has it, without the byte order
    width: int  # in bytes


_SAMPLE_FORMATS = {
    "PCM_U8": _SampleFormat("u8", 1),
    "PCM_S8": _SampleFormat("s8", 1),
    "ULAW": _SampleFormat("mulaw", 1),
    "ALAW": _SampleFormat("alaw", 1),
    "PCM_16": _SampleFormat("s16", 2),
    "PCM_24": _SampleFormat("s24", 3),
    "PCM_32": _SampleFormat("s32", 4),
    "FLOAT": _SampleFormat("f32", 4),
    "DOUBLE": _SampleFormat("f64", 8),
}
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
    log = file.extra_info
    if "should be" not in log or file.format not in _SIZES:
        return
    line = rf"^ *(?:{_SIZES[file.format]}) *: (?P<declared>\d+)(?: \(should be (?P<present>\d+)\))?"
    sizes = list(re.finditer(line, log, re.MULTILINE))
    if not sizes or not sizes[-1]["present"]:
        return
    declared = int(sizes[-1]["declared"])
    present = int(sizes[-1]["present"])
    is_placeholder = any(declared in placeholders for placeholders in _PLACEHOLDERS)
    if declared - present > _MISCOUNT and not is_placeholder:
        raise ValueError(
            f"it is cut short: its header says {declared:,} bytes, but it has {present:,}"
        )


def unfinished(file: soundfile.SoundFile, raw: BinaryIO) -> Pcm | None:
    """The samples of a file that goes on past its header's count, as after a recorder's crash.

    `file` is newly opened on a duplicate of `raw`'s descriptor, so both stand at the first sample.
    """
    if file.format not in _LITTLE_ENDIAN + _BIG_ENDIAN or file.subtype not in _SAMPLE_FORMATS:
        return None
    sample_format = _SAMPLE_FORMATS[file.subtype]
    start = raw.tell()
    size = os.fstat(raw.fileno()).st_size
    frame_bytes = sample_format.width * file.channels
    end = start + file.frames * frame_bytes
    if not file.frames:
        slack = 0
    elif size - 8 in _as_sizes(_peek(raw, 4, 4)):  # RIFF or FORM has the right size
        slack = _JUNK
    else:
        slack = _PADDING
    if size - end <= slack or _is_metadata(_peek(raw, end, frame_bytes + 12), size - end):
        return None
    encoding = sample_format.name
    if sample_format.width > 1:
        encoding += "le" if _is_little_endian(file) else "be"
    return Pcm(encoding, file.samplerate, file.channels, start)


def _is_little_endian(file: soundfile.SoundFile) -> bool:
    if file.endian == "FILE":  # the format's usual order
        return file.format in _LITTLE_ENDIAN
    return file.endian != "BIG"


def check_last_page(raw: BinaryIO) -> None:
    """Ogg states no length but that of each page."""
    size = os.fstat(raw.fileno()).st_size
    tail = _peek(raw, max(size - _LONGEST_PAGE, 0), _LONGEST_PAGE)
    start = tail.rfind(b"OggS\0")
    if start < 0:
        return
    header = tail[start : start + _PAGE_HEADER]
    rest = tail[start + _PAGE_HEADER :]  # a byte with each segment's size, and then the segments
    segments = header[-1]
    if len(header) < _PAGE_HEADER or len(rest) < segments + sum(rest[:segments]):
        raise errors.damaged("its last Ogg page is incomplete")


def _peek(raw: BinaryIO, start: int, count: int) -> bytes:
    position = raw.tell()
    raw.seek(start)
    content = raw.read(count)
    raw.seek(position)
    return content


def _as_sizes(field: bytes) -> tuple[int, int]:
    """What a size field says, in either byte order."""
    return int.from_bytes(field, "little"), int.from_bytes(field, "big")


def _is_metadata(start: bytes, length: int) -> bool:
    """Whether `length` bytes begin with a tag, or with a chunk that fits in them."""
    chunk_sizes = (min(_as_sizes(field)) for field in _CHUNK.findall(start))
    return bool(_TAG.match(start)) or any(size <= length for size in chunk_sizes)
