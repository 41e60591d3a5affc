"""Performances made of one-shots and drum patterns, each on another kit in another room."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from numpy import ndarray as Array
from scipy import signal

from tasks.drums import clips, corpus
from tasks.drums import general_midi as gm
from tasks.drums.augment import Augmenter
from tasks.drums.general_midi import Pattern
from tasks.drums.transcriber.model import SHORTEST_GAP

RATE = 32000
RING = 0.72  # seconds of each one-shot

_SECONDS = 5
_LEVELS = {"hihat": (-24, 0), "cymbal": (-22, -2), "clap": (-12, -2)}  # decibels; others -9 to 0
_AUGMENTER = Augmenter(cut=0, noise=0, bit_depth=0, lowpass=0.1)


class Studio:
    def __init__(
        self, oneshots: Sequence[corpus.Example], patterns: Sequence[Pattern], seed: int
    ) -> None:
        self.rng, self.generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
        self.clips = clips.stack([one.sound for one in oneshots], RATE, RING, torch.device("cpu"))
        self.patterns, self.labels = patterns, np.array([one.label for one in oneshots])
        energy = self.clips.square().numpy()
        self.rings = energy[:, RATE // 8 :].sum(1) > 0.1 * energy.sum(1)
        # A kit with many layers of one drum is not as many drums.
        sizes = Counter((one.group, one.label) for one in oneshots)
        self.weights = np.array([sizes[one.group, one.label] ** -0.5 for one in oneshots])

    def perform(self) -> tuple[Array, tuple[Array, Array]]:
        """Samples at RATE, and the times and labels of their hits."""
        pattern = self._varied(self._excerpt())
        labels = np.array([gm.LABELS[note] for note in pattern.notes], str)
        kept = np.isin(labels, self.labels) & (self.rng.random() > 0.02)  # some are only a room
        for label in np.unique(labels):
            own = np.flatnonzero(labels == label)
            kept[own[1:][np.diff(pattern.times[own]) < SHORTEST_GAP]] = False
        pattern, labels = Pattern(*(part[kept] for part in pattern)), labels[kept]
        return self._recorded(self._played(pattern, labels)), (pattern.times, labels)

    def _excerpt(self) -> Pattern:
        rng = self.rng
        times, notes, velocities = self.patterns[int(rng.integers(len(self.patterns)))]
        times = (times - rng.choice(times)) * rng.uniform(0.75, 1.5)
        wait = rng.uniform(0, 0.1 if rng.random() < 0.8 else 1.5)
        kept = (times >= 0) & (times + wait < _SECONDS - 0.2)
        return Pattern(times[kept] + wait, notes[kept], velocities[kept])

    def _varied(self, pattern: Pattern) -> Pattern:
        """As drummers play, and sequencers do not: loosely, with ghost notes, on ride or pedal."""
        rng, (times, notes, velocities) = self.rng, pattern
        hats = np.isin(notes, gm.NOTES["hihat"])
        style = rng.choice(["as it is", "ride", "open", "no hats"], p=[0.52, 0.25, 0.15, 0.08])
        if style in ("ride", "open"):
            notes = np.where(hats, gm.RIDE if style == "ride" else gm.OPEN_HIHAT, notes)
        if rng.random() < 0.1:
            notes = np.where(np.isin(notes, gm.NOTES["snare"]), gm.NOTES["clap"][0], notes)
        if rng.random() < 0.25:  # a fill, in place of what the hands played
            start = rng.uniform(0, _SECONDS - 1)
            hands = ~np.isin(notes, gm.NOTES["kick"]) & (times > start) & (times < start + 1.5)
            notes = np.where(hands, rng.choice(gm.NOTES["tom"][:3], len(notes)), notes)
        extra = rng.choice(times, rng.integers(2, 12) * (rng.random() < 0.3))
        extra += rng.uniform(0.05, 0.25, len(extra)) * (rng.random(len(extra)) < 0.5)
        times = np.append(times, extra)
        notes = np.append(notes, rng.choice([38, 38, 38, 36, gm.PEDAL_HIHAT, 45], len(extra)))
        velocities = np.append(velocities, rng.integers(25, 100, len(extra)))
        times = (times + rng.normal(0, rng.uniform(0, 0.008), len(times))).clip(0, _SECONDS - 0.1)
        order = np.argsort(times)
        if style == "no hats":
            order = order[~np.isin(notes[order], gm.NOTES["hihat"])]
        return Pattern(times[order], notes[order], velocities[order])

    def _drum_for(self, note: int) -> int:
        fitting = self.labels == gm.LABELS[note]
        if gm.LABELS[note] == "hihat":
            alike = fitting & (self.rings == (note == gm.OPEN_HIHAT))
            fitting = alike if alike.any() else fitting
        chances = self.weights * fitting
        return int(self.rng.choice(len(chances), p=chances / chances.sum()))

    def _played(self, pattern: Pattern, labels: Array) -> Array:
        rng, mix = self.rng, np.zeros((_SECONDS + 1) * RATE, np.float32)
        if not len(labels):
            return mix
        notes, drums = np.unique(pattern.notes, return_inverse=True)
        kit = _AUGMENTER(self.clips[[*map(self._drum_for, notes)]], RATE, self.generator).numpy()
        kit *= np.linspace(4, 0, kit.shape[1]).clip(max=1)
        spread, choke = rng.uniform(0, 4), np.exp(-np.arange(kit.shape[1]) / (0.02 * RATE))
        for label in np.unique(labels):
            own = np.flatnonzero(labels == label)
            decibels = rng.uniform(*_LEVELS.get(label, (-9, 0))) + rng.normal(0, spread, len(own))
            if label == "snare":
                decibels -= rng.uniform(6, 18, len(own)) * (rng.random(len(own)) < 0.15)
            gains = 10 ** (decibels / 20) * pattern.velocities[own] / pattern.velocities[own].max()
            starts = ((pattern.times[own] - clips.LEAD).clip(0) * RATE).astype(int)
            gaps = np.diff(starts, append=len(mix))
            for drum, start, gain, gap in zip(drums[own], starts, gains, gaps, strict=True):
                sound = kit[drum] * gain
                if label == "hihat":  # the next hit stops it
                    sound[gap:] *= choke[: len(sound[gap:])]
                mix[start : start + len(sound)] += sound
        return mix

    def _noise(self, length: int, darkest: float) -> Array:
        white = self.rng.standard_normal(length, np.float32)
        noise = signal.lfilter([1], [1, -self.rng.uniform(0, darkest)], white)
        return (noise / noise.std()).astype(np.float32)

    def _recorded(self, mix: Array) -> Array:
        rng, time = self.rng, np.arange(RATE, dtype=np.float32) / RATE
        if rng.random() < 0.7:
            echo = self._noise(RATE, 0.9) * np.exp(-time / rng.uniform(0.02, 0.2))
            echo *= time > rng.uniform(0.003, 0.02)
            echo *= 10 ** (rng.uniform(-22, -2) / 20) / np.sqrt(np.square(echo).sum())
            echo[0] = 1
            mix = signal.fftconvolve(mix, echo)
        mix = mix[: _SECONDS * RATE] / max(abs(mix).max(), 1e-9)
        if rng.random() < 0.3:
            mix = np.tanh((drive := rng.uniform(1, 4)) * mix) / np.tanh(drive)
        mix = mix + self._noise(len(mix), 0.99) * 10 ** (rng.uniform(-90, -42) / 20)
        if rng.random() < 0.15:  # as at a low sample rate
            corner = rng.uniform(4000, 11000)
            mix = signal.sosfilt(signal.cheby1(10, 1, corner, fs=RATE, output="sos"), mix)
        return (mix * 10 ** (rng.uniform(-24, 0) / 20)).astype(np.float32)
