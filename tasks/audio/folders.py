"""Telling the audio in a folder from the strays beside it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from tasks.audio import errors, sndfile
from tasks.audio.files import Reader

# A file with one of these names that cannot be read is an error, and not a stray.
_AUDIO_SUFFIXES = {
    *(".wav", ".wave", ".w64", ".rf64", ".bwf", ".flac", ".aif", ".aiff", ".aifc", ".caf", ".au"),
    *(".ogg", ".oga", ".opus", ".mp2", ".mp3", ".m4a", ".m4b", ".m4r", ".aac", ".ac3", ".amr"),
    *(".weba", ".mka", ".wma", ".wv", ".ape", ".tta", ".3ga"),
}
_VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".webm", ".mkv", ".ogv", ".avi", ".wmv", ".flv"),
    *(".mpg", ".mpeg", ".mts", ".m2ts"),
}
# What only FFmpeg reads. To ask it about every stray would be slow.
_SIGNATURES = re.compile(
    rb"....ftyp(M4[ABV]|mp4|iso|3g|qt|dash)|\x1aE\xdf\xa3|OggS|RIFF....WAVE|ID3[\2-\4]"
    rb"|RIFF....AVI |0&\xb2u|wvpk|#!AMR|\xff[\xe2\xe3\xf1-\xf5\xf9-\xfd]",
    re.DOTALL,
)
_MPEG_TS = re.compile(rb"(G.{187}){3}G", re.DOTALL)  # .ts is also TypeScript
_PROBED_BYTES = 600


def _may_be_audio(path: Path) -> bool:
    with open(path, "rb", buffering=0) as raw:
        start = raw.read(_PROBED_BYTES)
        if _SIGNATURES.match(start) or (_MPEG_TS.match(start) and b"\0" in start):
            return True
        file = sndfile.open_file(raw)
        if file is None:
            return False
        file.close()
        return True


def _is_audio(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in _AUDIO_SUFFIXES:
        is_broken_link = not path.exists()
        return path.is_file() or is_broken_link
    try:
        if not path.is_file() or not (suffix in _VIDEO_SUFFIXES or _may_be_audio(path)):
            return False
        with Reader.open(path):
            return True
    except errors.NoSound:
        return False
    except OSError:
        return suffix in _VIDEO_SUFFIXES
    except ValueError:  # damaged: whoever reads it will name it
        return True


def find_files(path: Path) -> list[Path]:
    """The file itself, or the audio at any depth of a folder, without hidden files."""
    if not path.exists():
        raise ValueError(f"there is no file or folder {path}")
    if not path.is_dir():
        return [path]
    found = sorted(filter(_is_audio, _visible_files(path)))
    if not found:
        raise ValueError(f"there are no audio files in {path}")
    return found


def _visible_files(root: Path) -> Iterator[Path]:
    seen = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        real_folder = os.path.realpath(folder)
        if real_folder in seen:  # links may go round in a circle
            subfolders.clear()
            continue
        seen.add(real_folder)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield from (Path(folder, name) for name in names if not name.startswith("."))
