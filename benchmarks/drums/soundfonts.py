"""Drum patterns played by FluidSynth, which must be installed."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from numpy import ndarray as Array

from tasks import audio, midi
from tasks.drums.general_midi import Pattern

RATE = 44100

_SIXTEENTH = 0.125  # seconds
_HELD = 4.0  # seconds; some kits stop a cymbal when its key is released


def play(pattern: Pattern, soundfont: Path, program: int, reverb: bool = False) -> Array:
    """Mono samples at RATE, from the kit with this program number."""
    if not soundfont.is_file():  # or FluidSynth would play its default
        raise ValueError(f"there is no soundfont {soundfont}")
    starts = pattern.times / _SIXTEENTH
    ends = starts + _HELD / _SIXTEENTH
    for note in set(pattern.notes):
        (own,) = (pattern.notes == note).nonzero()
        ends[own[:-1]] = ends[own[:-1]].clip(max=starts[own[1:]])
    notes = midi.make_notes(starts, ends, pattern.notes, pattern.velocities)
    # A soundfont that is only a kit has it in the melodic bank.
    channel = 0 if soundfont.stem.endswith("LV2") else midi.DRUM_CHANNEL
    with TemporaryDirectory() as folder:
        song, sound = Path(folder, "song.mid"), Path(folder, "song.wav")
        song.write_bytes(midi.compose([midi.Part(0, channel, program, "")], notes, _SIXTEENTH))
        options = f"-niq -C0 -R{reverb:d} -r{RATE} -Ofloat -o synth.dynamic-sample-loading=1"
        command = [
            "fluidsynth",
            *options.split(),
            "-f",
            os.devnull,
            "-F",
            *map(str, (sound, soundfont, song)),
        ]
        subprocess.run(command, check=True, capture_output=True)
        return audio.read(sound)[0]
