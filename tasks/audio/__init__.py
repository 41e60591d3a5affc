"""Audio files: finding them, and reading them whole or a block at a time."""

from tasks.audio.files import RATES, Reader, read
from tasks.audio.folders import find_files
from tasks.audio.samples import as_frames, mixed, resample

__all__ = ["RATES", "Reader", "as_frames", "find_files", "mixed", "read", "resample"]
