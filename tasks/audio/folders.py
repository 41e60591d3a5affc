"""Telling the audio in a folder from the strays beside it."""

import os
import re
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
        if (file := sndfile.open_file(raw)) is not None:
            file.close()
        return file is not None


def _is_audio(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in _AUDIO_SUFFIXES:
        return not path.is_dir() and (path.is_file() or not path.exists())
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
    found = []
    seen = set()
    for folder, folders, names in os.walk(path, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:  # links may go round in a circle
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    if not (found := sorted(filter(_is_audio, found))):
        raise ValueError(f"there are no audio files in {path}")
    return found
