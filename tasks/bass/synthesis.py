"""A MIDI file as mono samples that peak at 1."""

import io
import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy import ndarray as Array
from pretty_midi import Instrument, Note, PrettyMIDI

from tasks import midi
from tasks.bass.parts import pitched_parts

MAX_SECONDS = 1800
_TAIL = 1  # seconds after the last note
_FRAME_BYTES = 8  # two channels of float32


def render(content: bytes, soundfont: Path | None, rate: int) -> Array:
    """Without a SoundFont, plain tones and no drums."""
    file = midi.read(content)
    seconds = file.seconds_at(file.notes["end"]).max(initial=0)
    if seconds > MAX_SECONDS:
        raise ValueError(f"a WAV preview can be at most {MAX_SECONDS // 60} minutes long")
    sound = np.zeros(round((seconds + _TAIL) * rate), np.float32)
    if soundfont is None:
        layers = [_tones(file, rate)]
    elif program := shutil.which("fluidsynth"):
        # FluidSynth plays every port on the same sixteen channels.
        ports = {int(file.ports[part.track]) for part in file.parts}
        songs = [midi.tidied(file, port) for port in sorted(ports)]
        layers = [_run(program, song, soundfont, rate, len(sound)) for song in songs]
    else:
        layers = [_through_pyfluidsynth(file, soundfont, rate)]
    for layer in layers:
        sound[: len(layer)] += layer[: len(sound)]
    return sound / (abs(sound).max() or 1)


def _reedy(phase: Array) -> Array:
    return np.tanh(2.5 * np.sin(phase))  # a bass of pure sines is lost on small speakers


def _tones(file: midi.MidiFile, rate: int) -> Array:
    notes = file.notes_of(pitched_parts(file))
    starts = file.seconds_at(notes["start"])
    ends = file.seconds_at(notes["end"])
    instrument = Instrument(0)
    instrument.notes = list(map(Note, notes["velocity"], notes["pitch"], starts, ends))
    return instrument.synthesize(rate, _reedy)


def _run(program: str, song: bytes, soundfont: Path, rate: int, frames: int) -> Array:
    with TemporaryDirectory() as folder, open(Path(folder, "log"), "w+", errors="replace") as log:
        path = Path(folder, "song.mid")
        path.write_bytes(song)
        command = [program, "-niq", "-f", os.devnull, "-o", "synth.default-soundfont="]
        command += ["-r", str(rate), "-F", "-", "-T", "raw", "-O", "float"]
        command += [str(soundfont.absolute()), str(path)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process:
            assert process.stdout
            # It would go on to the file's last event, however long after the last note that is.
            raw = process.stdout.read(frames * _FRAME_BYTES)
            if len(raw) == frames * _FRAME_BYTES:
                process.kill()
        log.seek(0)
        complaints = log.read().strip()
    stereo = np.frombuffer(raw, np.float32, len(raw) // _FRAME_BYTES * 2).reshape(-1, 2)
    has_failed = len(stereo) < frames and process.returncode
    # It exits with 0 after a SoundFont that it cannot read, and plays silence.
    if has_failed or (complaints and abs(stereo).max(initial=0) < 1e-6):
        cause = complaints.partition("\n")[0] or f"exit status {process.returncode}"
        raise ValueError(f"FluidSynth could not play with the SoundFont {soundfont}: {cause}")
    return stereo.mean(1)


def _through_pyfluidsynth(file: midi.MidiFile, soundfont: Path, rate: int) -> Array:
    """For those who have FluidSynth's library without its program."""
    try:
        return PrettyMIDI(io.BytesIO(midi.tidied(file))).fluidsynth(rate, str(soundfont))
    except ImportError as error:
        raise ValueError("a SoundFont needs the program fluidsynth on the PATH") from error
