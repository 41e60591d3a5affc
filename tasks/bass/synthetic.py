"""Generated rock and blues songs, so that the task runs with no data. They prove no quality."""

from collections.abc import Iterable

import numpy as np

from tasks import midi
from tasks.bass.song import FINGERED_BASS, Song

_PARTS = [
    midi.Part(0, 0, 29, "Guitar"),
    midi.Part(1, 1, FINGERED_BASS, "Bass"),
    midi.Part(2, midi.DRUM_CHANNEL, 0, "Drums", midi.PartKind.DRUMS),
]
_GUITAR, _BASS, _DRUMS = range(len(_PARTS))
_KICK = 36
_SNARE = 38
_HI_HAT = 42

# Roots are semitones above the key, a bar each. A bass figure maps sixteenths to intervals.
_BLUES_ROOTS = [[0, 0, 0, 0, 5, 5, 0, 0, 7, 5, 0, 7], [0, 5, 0, 0, 5, 5, 0, 0, 7, 7, 0, 0]]
_BLUES_FIGURES = [{0: 0, 4: 4, 8: 7, 12: 9}, {0: 0, 4: 0, 8: 7, 12: 10}]
_ROCK_ROOTS = [[0, 0, 10, 5], [0, 7, 9, 5], [0, 3, 5, 5], [0, 8, 10, 0], [0, 5, 7, 5]]
_ROCK_FIGURES = [dict.fromkeys(range(0, 16, 2), 0), {0: 0, 6: 0, 8: 0, 14: 7}]
_STRUMS = [range(0, 16, 2), (0, 6, 8, 14), (0, 4, 8, 12)]


def songs(seeds: Iterable[int]) -> list[Song]:
    return [_song(seed) for seed in seeds]


def _song(seed: int) -> Song:
    rng = np.random.default_rng(seed)
    blues = seed % 2 == 1
    progressions = _BLUES_ROOTS if blues else _ROCK_ROOTS
    figures = _BLUES_FIGURES if blues else _ROCK_FIGURES
    key = rng.integers(12)
    figure = figures[rng.integers(len(figures))]
    kicks = [step for step in figure if step % 8 != 4]
    roots = np.concatenate([progressions[n] for n in rng.integers(len(progressions), size=12)])
    rows = []
    for bar, root in enumerate(28 + (key + roots[:48]) % 12):
        if not bar % 4:
            strum = _STRUMS[rng.integers(len(_STRUMS))]
        chord = (0, 7, 10) if blues else (0, 7, 12)
        hits = {_HI_HAT: range(0, 16, 4 if blues else 2), _SNARE: (4, 12), _KICK: kicks}
        voices = [(_GUITAR, dict.fromkeys(strum, root + 12 + interval)) for interval in chord]
        voices += [(_BASS, {step: root + interval for step, interval in figure.items()})]
        voices += [(_DRUMS, dict.fromkeys(steps, drum)) for drum, steps in hits.items()]
        for part, pitches in voices:
            ends = [*pitches, 16][1:]  # each note lasts until the next, or the bar line
            for (step, pitch), end in zip(pitches.items(), ends, strict=True):
                rows.append((16 * bar + step, 16 * bar + end, pitch, rng.integers(80, 110), part))
    content = midi.compose(_PARTS, midi.make_notes(*np.array(rows).T))
    return Song.of(f"synthetic {'blues' if blues else 'rock'} {seed}", midi.read(content))
