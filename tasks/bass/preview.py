"""A song as sound."""

import io
from pathlib import Path

import numpy as np
from scipy.io import wavfile

from tasks.bass import synthesis
from tasks.bass.song import TRACK_NAME

_RATE = 22_050
_PEAK = 30_000  # of 16-bit samples


def wav(content: bytes, soundfont: Path | None) -> bytes:
    """Without a SoundFont, plain tones and no drums."""
    sound = synthesis.render(content, soundfont, _RATE)
    file = io.BytesIO()
    wavfile.write(file, _RATE, (np.nan_to_num(sound) * _PEAK).astype(np.int16))
    # A chunk that players skip, by which a later run knows that it may replace this file.
    mark = TRACK_NAME.encode().ljust(32)
    body = file.getvalue()[8:] + b"JUNK" + len(mark).to_bytes(4, "little") + mark
    return b"RIFF" + len(body).to_bytes(4, "little") + body
