"""Every source of sounds, in one folder with a manifest."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soundfile

from tasks.common import console, files
from tasks.drums import corpus
from tasks.drums.collection import drumsynth, loops, names, recordings, soundfonts
from tasks.drums.collection.sample import SECONDS, Sample

_LOOPS = 400
_WIRES_OFF = re.compile("SnareOff|Pacific--SN4")  # such a snare sounds as a tom does
_SAME = 0.995  # the cosine between the spectra of two playings of one sample


def _oneshots(manifest: Path) -> Iterator[Sample]:
    skipped = console.Skipped()
    for example in corpus.load(manifest, SECONDS, skipped):
        name = Path(example.name).stem
        _, _, instrument = name.rpartition("--")
        kind = names.kind_of(example.label, instrument)
        if not _WIRES_OFF.search(name):
            yield Sample(name, example.label, example.group, kind, example.sound)
    skipped.check()


def _distinct(samples: Iterable[Sample]) -> Iterator[Sample]:
    """A soundfont's kits share most of their samples."""
    spectra: list[np.ndarray] = []
    for sample in samples:
        if sample.sound:
            spectrum = abs(np.fft.rfft(sample.sound.samples, 8192)) ** 0.5
            spectrum /= np.linalg.norm(spectrum)
            if all(spectrum @ earlier < _SAME for earlier in spectra):
                spectra.append(spectrum)
                yield sample


def gather(oneshots: Path, share: Path) -> list[Sample]:
    rng = np.random.default_rng(0)
    samples = [*_oneshots(oneshots), *recordings.others(share), *drumsynth.patches(share)]
    samples += _distinct(drum for font in soundfonts.FONTS for drum in soundfonts.kits(share, font))
    for font in soundfonts.FONTS:
        samples += soundfonts.instruments(share, font, rng)
    return [*samples, *loops.loops(samples, _LOOPS, rng)]


def write(samples: Iterable[Sample], folder: Path) -> None:
    rows = []
    for number, (name, label, group, kind, sound) in enumerate(samples):
        if sound:
            path = Path(label, f"{number}-{re.sub(r'[^A-Za-z0-9]+', '-', name)}.flac")
            (folder / label).mkdir(parents=True, exist_ok=True)
            soundfile.write(folder / path, sound.samples, sound.rate, "PCM_24")
            rows.append({"path": path.as_posix(), "label": label, "group": group, "kind": kind})
    files.write_table(folder / "manifest.csv", rows)
    counts = Counter(row["label"] for row in rows).most_common()
    console.say(", ".join(f"{count} {label}" for label, count in counts))
