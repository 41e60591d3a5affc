"""The General MIDI patches of Debian's `freepats`, on which no model is trained or chosen."""

import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tasks.drums import clips, general_midi
from tasks.drums.collection.sample import OTHER, SECONDS
from tasks.drums.collection.soundfonts import DRUM_PROGRAMS
from tasks.drums.corpus import Example

# The layout of a Gravis Ultrasound patch.
_WAVE_COUNT = 198  # offsets in the file
_FIRST_WAVE = 239
_WAVE_HEADER = struct.Struct("<8xI8xH33xB40x")  # bytes of samples, rate, modes
_SIXTEEN_BITS = 1  # flags among the modes
_UNSIGNED = 2

_SNARE_ROLL = 25  # a key


def _middle_wave(path: Path) -> clips.Sound | None:
    """A patch has a wave for each range of keys."""
    content = path.read_bytes()
    end = _FIRST_WAVE
    for _ in range(content[_WAVE_COUNT] // 2 + 1):
        size, rate, modes = _WAVE_HEADER.unpack_from(content, end)
        end += _WAVE_HEADER.size + size
    width = 2 if modes & _SIXTEEN_BITS else 1
    kind = "u" if modes & _UNSIGNED else "i"
    samples = np.frombuffer(content[end - size : end], f"<{kind}{width}") / 2 ** (8 * width - 1)
    if modes & _UNSIGNED:
        samples -= 1
    return clips.cut(samples.astype(np.float32), rate, SECONDS)


def examples(folder: Path) -> Iterator[Example]:
    """A file's name begins with its key, or with its program."""
    for path in sorted(folder.glob("Drum_000/*.pat")):
        key = int(path.name[:3])
        if key == _SNARE_ROLL:
            continue
        if sound := _middle_wave(path):
            label = general_midi.LABELS.get(key, OTHER)
            yield Example(path.name, label, "", sound, "percussion" if label == OTHER else "")
    for path in sorted(folder.glob("Tone_000/*.pat")):
        if int(path.name[:3]) in DRUM_PROGRAMS:
            continue
        if sound := _middle_wave(path):
            yield Example(path.name, OTHER, "", sound, "instrument")
