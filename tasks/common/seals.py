"""A chunk at the end of a MIDI or WAV result, which says whose it is and whether it was edited.

Players skip it. It travels with the file, so a folder of results needs no index.
"""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple, Self

_MARK = b"reservoir_torch1"
_DIGEST_SIZE = 16
_SIZE = len(_MARK) + 2 * _DIGEST_SIZE
_CHUNK_HEADER_SIZE = 8
_MIDI = b"MThd"
_WAV = b"RIFF"


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:_DIGEST_SIZE]


def digest_of(path: Path | None) -> bytes:
    if not (path and path.is_file()):
        return b""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


class Origin(NamedTuple):
    """Digests of what a result is made from."""

    place: bytes  # the source's path
    ingredients: bytes  # the source's content, and the model

    @classmethod
    def of(cls, source: Path, model: bytes) -> Self:
        return cls(_digest(os.fsencode(source.resolve())), digest_of(source) + model)

    def check(self, content: bytes) -> bytes:
        return _digest(self.ingredients + content)


class Seal(NamedTuple):
    content: bytes  # the file without its seal
    place: bytes = b""
    check: bytes = b""

    @classmethod
    def read(cls, file: bytes) -> Self:
        body = file[-_SIZE:]
        if not body.startswith(_MARK):
            return cls(file)
        digests = body.removeprefix(_MARK)
        content = _resized(file[: -_CHUNK_HEADER_SIZE - _SIZE])
        return cls(content, digests[:_DIGEST_SIZE], digests[_DIGEST_SIZE:])

    def is_intact(self, origin: Origin | None) -> bool:
        """Whether the file is as it was made, and from the ingredients of `origin`."""
        return origin is not None and self.check == origin.check(self.content)


def sealed(content: bytes, origin: Origin | None) -> bytes:
    """Other formats have no room for a seal, and stay as they are."""
    if origin is None or not content.startswith((_MIDI, _WAV)):
        return content
    size = _SIZE.to_bytes(4, "big" if content.startswith(_MIDI) else "little")
    return _resized(content + b"JUNK" + size + _MARK + origin.place + origin.check(content))


def _resized(content: bytes) -> bytes:
    """A WAV file starts with its own length."""
    if not content.startswith(_WAV):
        return content
    body = content[_CHUNK_HEADER_SIZE:]
    return _WAV + len(body).to_bytes(4, "little") + body
