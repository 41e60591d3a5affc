"""Audio files are known by their content, whatever their names say."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
from numpy import ndarray as Array

from tasks.audio.samples import as_frames, mixed

RATES = range(1000, 768_001)
MAX_SAMPLES = 2**26  # of a file that is read whole: 12 minutes of CD audio

# A file with one of these names that cannot be read is an error, and not a stray.
_SUFFIXES = {
    *(".wav", ".wave", ".w64", ".rf64", ".bwf", ".flac", ".aif", ".aiff", ".aifc", ".caf", ".au"),
    *(".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".wma", ".wv"),
}
_BLOCK_SAMPLES = 2**19


class Reader:
    """An open file. Raises ValueError, with the cause but not the name, where it is unreadable."""

    def __init__(self, file: soundfile.SoundFile) -> None:
        self._file, self.rate = file, int(file.samplerate)
        if self.rate not in RATES:
            raise ValueError(f"its rate of {self.rate} Hz is not from {RATES[0]} to {RATES[-1]}")
        self.seconds = file.frames / self.rate
        self.eight_bit = file.subtype in ("PCM_U8", "PCM_S8")

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator["Reader"]:
        try:
            # By descriptor: given a name, libsndfile would guess from the extension.
            with open(path, "rb") as raw, soundfile.SoundFile(os.dup(raw.fileno())) as file:
                yield cls(file)
        except soundfile.LibsndfileError as error:
            cause = error.error_string if path.stat().st_size else "the file is empty"
            raise ValueError(f"it cannot be read as audio: {cause}") from error

    def blocks(self) -> Iterator[Array]:
        """(frames, channels) of float32."""
        frames = max(_BLOCK_SAMPLES // self._file.channels, 1)
        while len(block := self._file.read(frames, "float32", always_2d=True)):
            yield as_frames(block)

    def mono(self) -> Array:
        blocks, samples = [np.zeros((0, self._file.channels), np.float32)], 0
        for block in self.blocks():
            if (samples := samples + block.size) > MAX_SAMPLES:
                raise ValueError(f"it has more than {MAX_SAMPLES:,} samples, too many for one clip")
            blocks.append(block)
        return mixed(blocks[1] if len(blocks) == 2 else np.concatenate(blocks))


def read(path: Path) -> tuple[Array, int]:
    """The samples in one channel, and their rate."""
    try:
        with Reader.open(path) as reader:
            return reader.mono(), reader.rate
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _is_audio(path: Path) -> bool:
    if path.suffix.lower() in _SUFFIXES:
        return not path.is_dir() and (path.is_file() or not path.exists())
    try:
        if not path.is_file():
            return False
        with Reader.open(path):
            return True
    except (ValueError, OSError):
        return False


def find_files(path: Path) -> list[Path]:
    """The file itself, or the audio at any depth of a folder, without hidden files."""
    if not path.exists():
        raise ValueError(f"there is no file or folder {path}")
    if not path.is_dir():
        return [path]
    found, seen = [], set()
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
