"""The thesis's inputs and outputs, on a grid of sixteenths.

Inputs: bias, drums, guitar (pitch code and duration), [a second chord note], bass (likewise).
Outputs: a rest, [any note], a unit for each bass pitch, and one for each of 16 durations.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

from reservoir_torch import checks
from tasks import midi
from tasks.bass.song import Song
from tasks.bass.thesis.download import is_from_thesis
from tasks.midi import Notes

DURATIONS = 16
BASS_CHANNELS = 6

_G = 55
# Krumhansl and Kessler's ratings of the twelve degrees in a major and in a minor key.
_MAJOR = [6.35, 2.23, 3.48, 2.33, 4.38, 4.09, 2.52, 5.19, 2.39, 3.66, 2.29, 2.88]
_MINOR = [6.33, 2.68, 3.52, 5.38, 2.60, 3.53, 2.54, 4.75, 3.98, 2.69, 3.34, 3.17]


def pitch_code(pitch: Array) -> Array:
    """(..., 5): a height of 2 an octave, and points on the circles of chroma and of fifths."""
    note = pitch - _G
    chroma = 2 * np.pi * note / 12
    fifths = 2 * np.pi * (7 * note) / 12
    return np.stack([note / 6, np.sin(chroma), np.cos(chroma), np.sin(fifths), np.cos(fifths)], -1)


def shift_to_g(song: Song) -> int:
    """The semitones, -6 to 5, that bring the band to G major or E minor."""
    if not len(song.band) or is_from_thesis(song.file.content):
        return 0
    lengths = (song.band["end"] - song.band["start"]).clip(1, DURATIONS)
    profile = np.bincount(song.band["pitch"] % 12, lengths, 12)
    keys = np.array([np.roll(_MAJOR, 7), np.roll(_MINOR, 4)])
    keys = (keys - keys.mean(1, keepdims=True)) / keys.std(1, keepdims=True)
    return max(range(-6, 6), key=lambda shift: (keys @ np.roll(profile, shift)).max())


class _Voice(NamedTuple):
    steps: Array
    pitches: Array
    durations: Array


def _voice(notes: Notes, rank: int = 0) -> _Voice:
    """The lowest note of each chord, or of the one `rank` above."""
    steps = midi.steps_of(notes)
    chosen = np.unique(steps * 128 + notes["pitch"], return_index=True)[1]
    chosen = chosen[np.arange(len(chosen)) - steps[chosen].searchsorted(steps[chosen]) == rank]
    durations = np.rint(notes["end"] - notes["start"]).clip(1, DURATIONS).astype(int)
    return _Voice(steps[chosen], notes["pitch"][chosen], durations[chosen])


def _pitch_range(parts: Sequence[Notes], shifts: Sequence[int]) -> tuple[int, int]:
    pairs = zip(parts, shifts, strict=True)
    pitches = np.concatenate([_voice(notes).pitches + shift for notes, shift in pairs])
    return (int(pitches.min()), int(pitches.max())) if len(pitches) else (0, 127)


def _scaled_pitch(pitch: Array, span: Sequence[int]) -> Array:
    code = pitch_code(pitch)
    code[:, 0] = ((2 * pitch - span[0] - span[1]) / max(span[1] - span[0], 1)).clip(-1, 1)
    return code


def _scaled_duration(durations: Array) -> Array:
    return 2 * np.log(durations) / np.log(DURATIONS) - 1


@dataclass(frozen=True)
class Encoding:
    """The ranges come from the training songs and are saved, so play scales as training did."""

    guitar_range: Sequence[int]
    bass_range: Sequence[int]
    chords: bool
    transpose: bool
    rest_first: bool  # whether to play is a choice of its own, before what to play

    def __post_init__(self) -> None:
        for low, high in (self.guitar_range, self.bass_range):
            checks.within("the highest pitch", high, checks.within("the lowest", low, -6, 133), 133)
        for name in ("chords", "transpose", "rest_first"):
            if not isinstance(getattr(self, name), bool):
                raise ValueError(f"encoding.{name} must be true or false")

    @classmethod
    def of(cls, songs: Sequence[Song], *, chords: bool, transpose: bool, rest_first: bool) -> Self:
        shifts = [shift_to_g(song) if transpose else 0 for song in songs]
        guitar_range = _pitch_range([song.band for song in songs], shifts)
        bass_range = _pitch_range([song.bass for song in songs], shifts)
        return cls(guitar_range, bass_range, chords, transpose, rest_first)

    @property
    def band_channels(self) -> int:
        return 13 if self.chords else 8

    @property
    def inputs(self) -> int:
        return self.band_channels + BASS_CHANNELS

    @property
    def pitches(self) -> int:
        return self.bass_range[1] - self.bass_range[0] + 1

    @property
    def outputs(self) -> int:
        return self.first_pitch + self.pitches + DURATIONS

    @property
    def first_pitch(self) -> int:
        return 2 if self.rest_first else 1

    def shift(self, song: Song) -> int:
        return shift_to_g(song) if self.transpose else 0

    def band(self, song: Song) -> Tensor:
        """Row n holds what the band did at step n - 1."""
        rows = np.zeros((song.steps + 1, self.band_channels), np.float32)
        shift = self.shift(song)
        rows[:, :2] = 1, -1
        rows[midi.steps_of(song.drums) + 1, 1] = 1
        steps, pitch, durations = _voice(song.band)
        rows[steps + 1, 2:7] = _scaled_pitch(pitch + shift, self.guitar_range)
        rows[steps + 1, 7] = _scaled_duration(durations)
        if self.chords:
            steps, pitch, _ = _voice(song.band, 1)
            rows[steps + 1, 8:] = _scaled_pitch(pitch + shift, self.guitar_range)
        return torch.from_numpy(rows[:-1])

    def targets(self, song: Song) -> Tensor:
        """One-hot rows. A pitch outside the range moves into it by octaves."""
        steps, pitch, durations = _voice(song.bass[midi.steps_of(song.bass) < song.steps])
        token = pitch + self.shift(song) - self.bass_range[0]
        token = np.where(token < 0, token % 12, token)
        token -= np.ceil((token - self.pitches + 1).clip(0) / 12).astype(int) * 12
        rows = np.zeros((song.steps, self.outputs), np.float32)
        rows[:, 0] = 1
        rows[steps, : self.first_pitch] = np.arange(self.first_pitch)
        rows[steps, self.first_pitch + token.clip(0)] = 1
        rows[steps, durations - 1 - DURATIONS] = 1
        return torch.from_numpy(rows)

    def embeddings(self) -> Tensor:
        """What each output puts on the bass channels at the next step."""
        table = np.zeros((self.outputs, BASS_CHANNELS), np.float32)
        pitches = self.bass_range[0] + np.arange(self.pitches)
        table[self.first_pitch : -DURATIONS, :5] = _scaled_pitch(pitches, self.bass_range)
        table[-DURATIONS:, 5] = _scaled_duration(np.arange(1, DURATIONS + 1))
        return torch.from_numpy(table)

    def forced(self, band: Tensor, targets: Tensor) -> Tensor:
        """All the inputs, when the bass is `targets`."""
        bass = torch.nn.functional.pad(targets[:-1] @ self.embeddings(), (0, 0, 1, 0))
        return torch.cat([band, bass], 1)

    def line(self, song: Song, tokens: Tensor) -> Notes:
        """The notes of drawn tokens, in the song's own key. Each cuts off the one before."""
        pitch, duration = tokens.cpu().numpy().T[-2:]
        if not self.rest_first:
            pitch = pitch - 1  # the rest is the first of the pitches
        steps = np.flatnonzero(pitch >= 0)
        ends = np.minimum(steps + duration[steps] + 1, np.append(steps[1:], np.inf)[: len(steps)])
        pitch = pitch[steps] + self.bass_range[0] - self.shift(song)
        return midi.make_notes(steps, ends, pitch.clip(0, 127))
