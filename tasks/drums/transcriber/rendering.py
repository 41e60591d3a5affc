"""Performances made of one-shots and drum patterns, each on another kit in another room."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray as Array

from tasks.drums import clips, corpus
from tasks.drums import general_midi as gm
from tasks.drums.general_midi import Pattern
from tasks.drums.transcriber import patterns, rooms
from tasks.drums.transcriber.alterations import altered, blended
from tasks.drums.transcriber.annotations import Truth
from tasks.drums.transcriber.kits import RATE, Drum, Kits, pitch_of

SECONDS = 8

# Decibels, of a drum's first 50 ms at full velocity.
_LEVELS = {
    "kick": (-6, 3),
    "snare": (-9, 0),
    "tom": (-9, 0),
    "clap": (-15, -2),
    "hihat": (-30, -8),
    "cymbal": (-26, -8),
}
_BLENDED = 0.25  # the chance that a drum is a blend of two
_CHOKE = np.exp(-np.arange(RATE // 8, dtype=np.float32) / (0.015 * RATE))
_RELEASE = 1.0  # decibels a second, by which an earlier hit counts less as the loudest


class Studio:
    """Makes one performance after another; the same ones for the same seed."""

    def __init__(
        self, oneshots: Sequence[corpus.Example], songs: Sequence[Pattern], seed: int
    ) -> None:
        self.rng = np.random.default_rng(seed)
        self.kits = Kits(oneshots)
        self.songs = songs
        self._notes = [note for note, label in gm.LABELS.items() if label in self.kits.labels]

    def perform(self) -> tuple[Array, int, Truth]:
        """SECONDS of samples, their rate, and their hits."""
        rng = self.rng
        song = self.songs[int(rng.integers(len(self.songs)))]
        pattern = patterns.performed(song, SECONDS, rng)
        is_played = rng.random() > 0.02  # some are only a room
        pattern = pattern.select(np.isin(pattern.notes, self._notes) & is_played)
        mix, truth = self._played(pattern)
        samples, rate = rooms.recorded(mix, rng)
        return samples, rate, truth

    def _retuned(self, layers: list[Drum]) -> list[Drum]:
        """Another drum that these samples might have been of, at a level of 0 dB."""
        seed = self.rng.integers(2**32)
        return [
            drum._replace(samples=altered(drum, np.random.default_rng(seed))) for drum in layers
        ]

    def _layers(self, note: int, kit: str) -> list[Drum]:
        """Some drums are blends of two, which makes many more than there are samples."""
        layers = self._retuned(self.kits.layers(note, kit, self.rng))
        if gm.LABELS[note] == "tom" or self.rng.random() > _BLENDED:
            return layers
        (other,) = self._retuned(self.kits.layers(note, "", self.rng)[:1])
        return [drum._replace(samples=blended(drum.samples, other.samples)) for drum in layers]

    def _drums(self, notes: Array) -> list[Drum]:
        """The sound of each hit. A kit's drums tend to stay together, and its hi-hats do."""
        rng = self.rng
        names = self.kits.names
        home = names[rng.integers(len(names))]
        kits = {label: home if rng.random() < 0.5 else "" for label in gm.NOTES}
        kits["hihat"] = kits["hihat"] or names[rng.integers(len(names))]
        layers = {note: self._layers(note, kits[gm.LABELS[note]]) for note in np.unique(notes)}
        return [layers[note][rng.integers(len(layers[note]))] for note in notes]

    def _played(self, pattern: Pattern) -> tuple[Array, Truth]:
        rng = self.rng
        mix = np.zeros(SECONDS * RATE, np.float32)
        drums = self._drums(pattern.notes)
        labels = np.array([drum.label for drum in drums], str)
        starts = ((pattern.times - clips.LEAD).clip(0) * RATE).astype(int)
        decibels = rng.uniform(20, 36) * np.log10(pattern.velocities.clip(20) / 110)
        decibels += rng.normal(0, rng.uniform(0, 3), len(drums))
        accents = decibels.copy()  # beside the level that such a drum has in most mixes
        for label in np.unique(labels):
            hits = np.flatnonzero(labels == label)
            decibels[hits] -= decibels[hits].max() / 2
            decibels[hits] += rng.uniform(*_LEVELS[label])
            accents[hits] = decibels[hits] - np.mean(_LEVELS[label])
            for hit, gap in zip(hits, np.diff(starts[hits], append=len(mix)), strict=True):
                sound = drums[hit].samples[: len(mix) - starts[hit]]
                if label == "hihat":  # the next hit stops it
                    end = sound[gap : gap + len(_CHOKE)]
                    sound = np.concatenate([sound[:gap], end * _CHOKE[: len(end)]])
                gain = np.float32(10 ** (decibels[hit] / 20))
                mix[starts[hit] : starts[hit] + len(sound)] += gain * sound
        fall = _RELEASE * pattern.times
        loudest = np.maximum.accumulate(accents + fall) - fall
        truth = Truth(
            times=pattern.times,
            labels=labels,
            kinds=np.array([drum.kind for drum in drums], str),
            pitches=np.array([pitch_of(d.samples) if d.label == "tom" else np.nan for d in drums]),
            levels=accents - loudest,
        )
        return mix, truth
