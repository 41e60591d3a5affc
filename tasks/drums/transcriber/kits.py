"""The one-shots that performances are played on."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray as Array
from scipy.fft import rfft, rfftfreq

from tasks import audio
from tasks.drums import corpus
from tasks.drums import general_midi as gm

RATE = 32000
RING = 4.0  # the most seconds of a one-shot; a cymbal must be heard to ring under later hits

_INAUDIBLE = 1e-3  # of the peak


class Drum(NamedTuple):
    samples: Array  # at RATE
    label: str
    kind: str  # empty if it is not known


def _drum(example: corpus.Example) -> Drum:
    samples = audio.resample(torch.from_numpy(example.sound.samples), example.sound.rate, RATE)
    sound = samples.float().numpy()
    sound = sound[: np.flatnonzero(abs(sound) > _INAUDIBLE * abs(sound).max())[-1] + 2]
    # A sample that was cut short would end in a click.
    sound = sound * np.linspace(4, 0, len(sound), dtype=np.float32).clip(max=1)
    label = gm.KIND_LABELS.get(example.label, example.label)
    kind = example.label if example.label != label else ""
    if example.label == "hihat":
        rings = np.square(sound[RATE // 8 :]).sum() > 0.1 * np.square(sound).sum()
        kind = "open hihat" if rings else "closed hihat"
    return Drum(sound, label, kind)


def pitch_of(sound: Array) -> float:
    """A tom's frequency in hertz: the centre of its strongest low partials."""
    hertz = rfftfreq(RATE // 4, 1 / RATE)
    low = (hertz > 40) & (hertz < 500)
    weights = abs(rfft(sound[: RATE // 8], RATE // 4))[low].astype(float) ** 4 + 1e-30
    return float(np.exp(np.average(np.log(hertz[low]), weights=weights)))


class Kits:
    """Draws drums so that a kit with many layers of one drum is not as many drums."""

    def __init__(self, oneshots: Sequence[corpus.Example]) -> None:
        self._kits: dict[str, list[Drum]] = defaultdict(list)
        for example in oneshots:
            self._kits[example.group].append(_drum(example))
        self.names = list(self._kits)
        self.labels = {drum.label for drums in self._kits.values() for drum in drums}
        self._fitting = {note: self._fit(note) for note in gm.LABELS}

    def _fit(self, note: int) -> dict[str, list[Drum]]:
        """By kit, the drums of the note's kind; failing any, those of its label."""
        label = gm.LABELS[note]
        kind = gm.KINDS.get(note, "")
        for kinds in ((kind, ""), (*gm.KIND_NOTES, "")):
            found = {}
            for name, drums in self._kits.items():
                fitting = [drum for drum in drums if drum.label == label and drum.kind in kinds]
                if fitting:
                    found[name] = fitting
            if found:
                break
        return found

    def layers(self, note: int, kit: str, rng: np.random.Generator) -> list[Drum]:
        """One or two neighbouring samples for a note, from `kit` if that has any."""
        fitting = self._fitting[note]
        drums = fitting.get(kit)
        if not drums:
            options = list(fitting.values())
            chances = np.sqrt([len(option) for option in options])
            drums = options[rng.choice(len(chances), p=chances / chances.sum())]
        first = rng.integers(len(drums))
        return drums[first : first + rng.integers(1, 3)]
