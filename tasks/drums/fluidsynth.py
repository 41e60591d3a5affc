"""MIDI files played by the program fluidsynth, for training and test sounds."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

RATE = 44100


@contextmanager
def played(
    song: bytes, soundfont: Path, reverb: bool = False, load_on_demand: bool = False
) -> Iterator[Path]:
    """A WAV file of `song` at RATE, which lasts as long as the block.

    With `load_on_demand`, only the samples that are played are read. That also changes the sound.
    """
    if not soundfont.is_file():  # or FluidSynth would play its default
        raise ValueError(f"there is no soundfont {soundfont}")
    with TemporaryDirectory() as folder:
        source = Path(folder, "song.mid")
        take = Path(folder, "song.wav")
        source.write_bytes(song)
        command = ["fluidsynth", "-niq", "-f", os.devnull]
        command += ["-C", "0", "-R", "1" if reverb else "0", "-r", str(RATE), "-O", "float"]
        if load_on_demand:
            command += ["-o", "synth.dynamic-sample-loading=1"]
        command += ["-F", str(take), str(soundfont), str(source)]
        subprocess.run(command, check=True, capture_output=True)
        yield take
