"""Renders excerpts of songs' drum parts on kits that the transcriber has not heard.

Nothing of the training's renderer is used: FluidSynth plays a soundfont, and a plain sampler a
manifest of `path`, `group` and `kind`. Each NAME.flac gets a NAME.mid, with the song's bars.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile
from numpy import ndarray as Array
from scipy.signal import resample_poly

from benchmarks.drums import soundfonts
from tasks import audio, midi
from tasks.drums import clips
from tasks.drums import general_midi as gm
from tasks.drums.fluidsynth import RATE
from tasks.drums.transcriber import patterns

BARS = 8

_TOMS = {43: "low", 47: "mid", 50: "high"}
_THREE_TOMS = {41: 43, 45: 47, 48: 50}
_SECOND_CRASH = 57
_DECIBELS = {"hihat": -10, "cymbal": -8, "clap": -3}
# Its kits have one kick and two toms, and other sounds or none on these keys.
_AVL_NOTES = {35: 36, 43: 41, 47: 45, 48: 45, 50: 45, 52: 57}

Player = Callable[[gm.Pattern], tuple[Array, gm.Pattern]]


def excerpts(folder: Path) -> Iterator[tuple[gm.Pattern, float]]:
    """Bars of 4/4 at one tempo, and their seconds a sixteenth. A third seek toms, a third claps."""
    rng = np.random.default_rng(0)
    for path, sought in zip(midi.find_files(folder), cycle(["kick", "tom", "clap"])):
        file = midi.read(path)
        song = patterns.playable(gm.pattern_of(file))
        times = song.times[np.isin(song.notes, gm.NOTES[sought])]
        if not len(times):
            continue
        bars = file.bar_lines(file.notes["end"].max())
        first = max(file.seconds_at(bars).searchsorted(rng.choice(times)) - BARS // 2, 0)
        lines = bars[first : first + BARS + 1]
        clock = file.seconds_at(lines)
        if len(lines) <= BARS or (np.diff(lines) != 16).any() or np.ptp(np.diff(clock)) > 0.01:
            continue
        part = song.select((song.times > clock[0] - 0.01) & (song.times < clock[-1] - 0.03))
        if len(part.times) >= 6 * BARS:
            times = (part.times - clock[0]).clip(0)
            yield part._replace(times=times), (clock[1] - clock[0]) / 16


def _moved(pattern: gm.Pattern, notes: dict[int, int]) -> gm.Pattern:
    return pattern._replace(notes=np.array([notes.get(note, note) for note in pattern.notes]))


def _synthesised(soundfont: Path, program: int, pattern: gm.Pattern) -> tuple[Array, gm.Pattern]:
    if "LV2" in soundfont.name:
        pattern = _moved(pattern, _AVL_NOTES)
    elif program == gm.ELECTRONIC_KIT:
        pattern = _moved(pattern, {gm.CHINA: _SECOND_CRASH})
    return soundfonts.play(pattern, soundfont, program, reverb=True), pattern


def _sampled(kit: dict[str, list[Path]], pattern: gm.Pattern) -> tuple[Array, gm.Pattern]:
    """Notes that the kit has no drum for are left out."""
    pattern = _moved(pattern, _THREE_TOMS)
    sounds = {}
    for note in set(pattern.notes):
        kind = gm.KINDS.get(note, gm.LABELS[note]).replace("pedal", "closed")
        paths = kit.get(f"{_TOMS[note]} tom" if note in _TOMS else kind)
        if paths:
            sound = clips.cut(*audio.read(paths[len(pattern.notes) % len(paths)]), 4.0)
            samples = resample_poly(sound.samples, RATE, sound.rate)
            sounds[note] = samples * np.linspace(8, 0, len(samples)).clip(max=1)
    pattern = pattern.select(np.isin(pattern.notes, list(sounds)))
    mix = np.zeros(round((pattern.times.max(initial=0) + 5) * RATE))
    for time, note, velocity in zip(*pattern, strict=True):
        start = round(max(time - clips.LEAD, 0) * RATE)
        gain = 10 ** (_DECIBELS.get(gm.LABELS[note], 0) / 20) * (velocity / 127) ** 1.5
        mix[start : start + len(sounds[note])] += gain * sounds[note]
    return mix, pattern


def players(source: Path) -> list[Player]:
    if source.suffix != ".csv":
        programs = gm.GS_KITS[:1] if "LV2" in source.name else gm.GS_KITS
        return [partial(_synthesised, source, program) for program in programs]
    kits: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    with source.open() as file:
        for row in csv.DictReader(file):
            kits[row["group"]][row["kind"]].append(source.parent / row["path"])
    return [partial(_sampled, kit) for kit in kits.values()]


def render(kits: Path, songs: Path, folder: Path, half: int) -> None:
    folder.mkdir(parents=True)
    chosen = players(kits)[half::2] if kits.suffix == ".csv" else players(kits)
    parts = list(excerpts(songs))[half::2]
    for number, ((pattern, sixteenth), play) in enumerate(zip(parts, cycle(chosen))):
        samples, pattern = play(pattern)
        if len(pattern.times):
            samples = samples[: round((16 * BARS * sixteenth + 1) * RATE)]
            soundfile.write(folder / f"{number}.flac", 0.9 * samples / abs(samples).max(), RATE)
            starts = pattern.times / sixteenth
            notes = midi.make_notes(starts, starts + 0.2, pattern.notes, pattern.velocities)
            part = midi.Part(0, midi.DRUM_CHANNEL, 0, "Drums")
            (folder / f"{number}.mid").write_bytes(midi.compose([part], notes, sixteenth))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kits", type=Path, help="a soundfont, or a CSV of samples")
    parser.add_argument("songs", type=Path, help="a folder of MIDI files")
    parser.add_argument("folder", type=Path, help="a new folder to write into")
    halves = "of the songs and of a CSV's kits: 0 to validate on, 1 to test on"
    parser.add_argument("--half", type=int, choices=(0, 1), default=1, help=halves)
    render(**vars(parser.parse_args()))
