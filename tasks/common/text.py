"""Text in files that do not say which encoding they are in."""

from math import inf
from typing import Any

_TABLE_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_NAME_ENCODINGS = ["utf_8", "latin_1", "cp932"]  # the last is Shift-JIS as Windows writes it


def _fitting(content: bytes, encodings: list[str], **sampling: Any) -> list[str]:
    """Those that can decode it, the likeliest first. None is turned down as untidy."""
    from charset_normalizer import from_bytes  # slow to import, and most commands do without

    matches = from_bytes(
        content, cp_isolation=encodings, threshold=inf, enable_fallback=False, **sampling
    )
    return [match.encoding for match in matches]


def _decoded(content: bytes, encoding: str) -> str:
    return content.decode(encoding).removeprefix("\N{BYTE ORDER MARK}")


def of_table(content: bytes) -> str | None:
    """In the first encoding that fits: scores are for prose, and misjudge short tables."""
    found = _fitting(content, _TABLE_ENCODINGS, steps=1, chunk_size=1)
    return _decoded(content, found[0]) if found else None


def of_name(name: bytes) -> str:
    """A MIDI track's name."""
    name = name.strip(b"\0")
    if name.isascii():
        return name.decode().strip()
    # One word is too little to judge by, and alone has a suspicious share of accents.
    found = _fitting(b" ".join([b"a track " + name] * 12), _NAME_ENCODINGS)
    return _decoded(name, "utf_8" if "utf_8" in found else found[0]).strip()
