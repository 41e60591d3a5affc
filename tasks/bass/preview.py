"""A song as sound."""

import io
from pathlib import Path

import numpy as np
from scipy.io import wavfile

from tasks.bass.arranging import as_pretty_midi
from tasks.bass.song import TRACK_NAME

MAX_SECONDS = 1800
_RATE = 22_050


def _reedy(phase: np.ndarray) -> np.ndarray:
    return np.tanh(2.5 * np.sin(phase))  # a bass of pure sines is lost on small speakers


def wav(content: bytes, soundfont: Path | None) -> bytes:
    """Without a SoundFont, plain tones and no drums."""
    song = as_pretty_midi(content)
    if song.get_end_time() > MAX_SECONDS:
        raise ValueError(f"a WAV preview can be at most {MAX_SECONDS // 60} minutes long")
    if soundfont:
        try:
            sound = song.fluidsynth(_RATE, str(soundfont))
        except ImportError as error:
            raise ValueError(
                "a SoundFont needs FluidSynth, and `pip install pyfluidsynth`"
            ) from error
    else:
        with np.errstate(invalid="ignore"):  # pretty_midi divides silence by its peak
            sound = song.synthesize(_RATE, _reedy)
    wavfile.write(file := io.BytesIO(), _RATE, (np.nan_to_num(sound) * 30_000).astype(np.int16))
    # A chunk that players skip, by which a later run knows that it may replace this file.
    mark = TRACK_NAME.encode().ljust(32)
    body = file.getvalue()[8:] + b"JUNK" + len(mark).to_bytes(4, "little") + mark
    return b"RIFF" + len(body).to_bytes(4, "little") + body
