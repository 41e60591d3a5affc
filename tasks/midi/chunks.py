"""The chunks that a Standard MIDI File is made of: its header, and one for each track."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

_HEAD = 8  # bytes before a chunk's content: its type, and its length
_HEADER_CONTENT = 6  # bytes


class TrackSpan(NamedTuple):
    """Where a track's events lie among a file's bytes."""

    start: int
    end: int

    def chunk_in(self, content: bytes) -> bytes:
        return content[self.start - _HEAD : self.end]


def find_tracks(content: bytes) -> tuple[int, list[TrackSpan]]:
    """The ticks in a quarter note, and where each track is."""
    header = content.find(b"MThd", 0, 256)  # RIFF and MacBinary files wrap it
    if header < 0 or len(content) < header + _HEAD + _HEADER_CONTENT:
        raise ValueError("it is not a MIDI file" if content else "the file is empty")
    _, length, file_type, count, resolution = struct.unpack_from(">4sIHHh", content, header)
    if resolution <= 0:
        raise ValueError("its times are in SMPTE frames, which tell nothing of beats")
    if file_type == 2 and count > 1:
        raise ValueError("it is of type 2: separate patterns, not one song")
    end = header + _HEAD + length
    spans = list[TrackSpan]()
    while len(spans) < count:
        start = end + _HEAD
        chunk_type = content[end : end + 4]
        end = start + int.from_bytes(content[end + 4 : start])
        if end > len(content):
            raise ValueError(f"it is truncated in track {len(spans) + 1} of {count}")
        if chunk_type == b"MTrk":
            spans.append(TrackSpan(start, end))
        elif not chunk_type.isalnum():
            raise ValueError(f"it is damaged before track {len(spans) + 1} of {count}")
    if not spans:
        raise ValueError("it has no tracks")
    return resolution, spans


def joined(tracks: Sequence[bytes], resolution: int) -> bytes:
    """A file of type 1, with these track chunks."""
    header = struct.pack(">4sIHHH", b"MThd", _HEADER_CONTENT, 1, len(tracks), resolution)
    return header + b"".join(tracks)
