"""Recorded sounds that are none of our drums."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from tasks.common import console
from tasks.drums import clips
from tasks.drums.collection import names
from tasks.drums.collection.sample import OTHER, SECONDS, Sample, installed

_SONIC_PI = "sonic-pi/samples"
_LMMS = "lmms/samples"
_HYDROGEN = "hydrogen/data/drumkits"
# Each pattern under /usr/share, with its family and kind, and how many files to take at most.
_FILES = (
    (f"{_SONIC_PI}/bass_*", "bass", "instrument", 20),
    (f"{_LMMS}/basses/*", "bass", "instrument", 20),
    (f"{_SONIC_PI}/guit_*", "guitar", "instrument", 20),
    (f"{_HYDROGEN}/belofilms*/*.flac", "guitar", "instrument", 15),
    (f"{_LMMS}/instruments/*", "sampled instrument", "instrument", 30),
    (f"{_LMMS}/latin/*", "sampled instrument", "instrument", 20),
    (f"{_LMMS}/stringsnpads/*", "synth pad", "instrument", 20),
    (f"{_SONIC_PI}/ambi_*", "effect", "effect", 20),
    (f"{_SONIC_PI}/mehackit_*", "effect", "effect", 20),
    (f"{_SONIC_PI}/misc_[bc][ur]*", "effect", "effect", 20),
    (f"{_SONIC_PI}/vinyl_*", "effect", "effect", 20),
    (f"{_SONIC_PI}/glitch_*", "effect", "effect", 20),
    (f"{_SONIC_PI}/elec_*[ip]p*", "effect", "effect", 20),
    (f"{_LMMS}/effects/*", "effect", "effect", 20),
    (f"{_SONIC_PI}/loop_*", "recorded loop", "loop", 20),
    (f"{_LMMS}/beats/*", "recorded loop", "loop", 20),
    (f"{_LMMS}/bassloops/*", "recorded loop", "loop", 20),
    ("klettres/*/*/*.ogg", "voice", "voice", 160),
)
_PERCUSSION = (
    f"{_HYDROGEN}/*/*.wav",
    f"{_HYDROGEN}/*/*.flac",
    f"{_SONIC_PI}/*.flac",
    f"{_LMMS}/drums/*",
    f"{_LMMS}/misc/*",
)


def _samples(paths: Sequence[Path], family: str, kind: str) -> Iterator[Sample]:
    for path, sound in zip(paths, chain.from_iterable(clips.read(paths, SECONDS)), strict=True):
        if isinstance(sound, Exception):
            console.warn(f"left out {path}: {sound}")
        else:
            yield Sample("-".join((*path.parts[-3:-1], path.stem)), OTHER, family, kind, sound)


def others(share: Path) -> Iterator[Sample]:
    for pattern, family, kind, most in _FILES:
        paths = installed(share, pattern)
        stride = math.ceil(len(paths) / most)
        yield from _samples(paths[::stride], family, kind)
    for path in chain.from_iterable(installed(share, pattern) for pattern in _PERCUSSION):
        family = names.percussion_of(path.stem)
        # A kit's "Bell" is its ride's.
        is_misnamed = path.stem.startswith(("Bell", "Paiste", "loop", "ambi"))
        if family and not is_misnamed and not names.drum_of(path.stem):
            yield from _samples([path], family, "percussion")
