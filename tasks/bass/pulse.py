"""The beat of a take that was played without a click, so that the file's own bars say nothing."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray as Array
from scipy.ndimage import gaussian_filter1d

from tasks.bass.song import Song
from tasks.midi import Notes, Outline
from tasks.midi.beats import track

_FRAME = 0.01  # seconds
_BEATS = np.arange(30, 121)  # in frames: 200 to 50 a minute
_USUAL_BEAT = 60
_TIGHTNESS = 30.0
_GRIDS = np.array([4, 2, 1, 4 / 3, 2 / 3, 0.5])  # in sixteenths
_FEWEST_ONSETS = 12
_LONGEST = 3600  # seconds; nobody plays longer in one take


def _is_on_grid(onsets: Array) -> bool:
    """Whether the onsets gather at one place of a grid, more than random times would."""
    chords = onsets[np.diff(onsets, prepend=-1) > 0.4]
    gathering = abs(np.exp(2j * np.pi * chords[:, None] / _GRIDS).mean(0)).max()
    return len(chords) < _FEWEST_ONSETS or gathering > min(0.15 + 2 / np.sqrt(len(chords)), 0.65)


def _beats(seconds: Array, weights: Array) -> Array:
    """The seconds of the beats, from those of the notes."""
    strengths = np.bincount(np.rint(seconds / _FRAME).astype(int), weights)
    strengths = np.sqrt(gaussian_filter1d(np.pad(strengths, (0, 10)), 2.5, mode="constant"))
    strengths /= np.percentile(strengths[strengths > 0], 95)
    centred = strengths - strengths.mean()
    spectrum = np.fft.rfft(centred, 2 * len(centred) + 8 * _BEATS[-1])
    autocorrelation = np.fft.irfft(abs(spectrum) ** 2)
    fits = autocorrelation[_BEATS] + (autocorrelation[2 * _BEATS] + autocorrelation[4 * _BEATS]) / 2
    prior = np.exp(-(np.log2(_BEATS / _USUAL_BEAT) ** 2))
    period = _BEATS[(fits * prior).argmax()]
    return track(strengths, period, _TIGHTNESS) * _FRAME


def _downbeat(song: Song, beats: Array, count: int) -> int:
    """The first beat of those, a bar apart, on which chords change and long or low notes start."""
    band = song.band if len(song.band) else song.drums
    beat = np.rint(np.interp(band["start"], beats, np.arange(len(beats)))).astype(int)
    weights = (band["end"] - band["start"]).clip(1, 16) * 2 ** ((60 - band["pitch"]) / 24)
    chroma = np.zeros((len(beats), 12))
    np.add.at(chroma, (beat, band["pitch"] % 12), weights)
    novelty = np.diff(chroma, axis=0, prepend=0).clip(0).sum(1)
    return int(np.bincount(np.arange(len(beats)) % count, novelty).argmax())


class Pulse(NamedTuple):
    """The same moments in the file's sixteenths, and in those that were felt."""

    written: Array
    felt: Array

    @classmethod
    def of(cls, song: Song) -> Self | None:
        """None if the song keeps to its file's grid, or has no beat to find."""
        file = song.file
        origin = song.origin or 0
        if _is_on_grid(song.onsets):
            return None
        notes = np.concatenate([song.band, song.drums])
        tempo_changes, _ = file.tempos.T
        times = np.array([0, *np.unique(tempo_changes - origin).clip(0), 2 * song.steps + 64])
        clock = file.seconds_at(times + origin)
        clock = clock - clock[0]
        seconds = np.interp(notes["start"], times, clock)
        if seconds.max() > _LONGEST:
            return None
        weights = notes["velocity"] * np.sqrt((notes["end"] - notes["start"]).clip(1, 8))
        beats = np.interp(_beats(seconds, weights), clock, times)
        if len(beats) < _FEWEST_ONSETS / 2:
            return None
        _, bar, _ = file.bars_at(song.onsets[:1] + origin)
        count = max(round(bar[0] / 4), 1)  # beats in a bar
        felt = 4.0 * (np.arange(len(beats)) - _downbeat(song, beats, count))
        # Before the first beat and after the last, the tempo holds.
        pace = 4 / np.median(np.diff(beats))
        written = np.array([beats[0] - song.steps, *beats, beats[-1] + 2 * song.steps + 64])
        felt_start = felt[0] - song.steps * pace
        felt_end = felt[-1] + (written[-1] - written[-2]) * pace
        felt = np.array([felt_start, *felt, felt_end])
        first_onset = np.interp(song.onsets[0], written, felt)
        first_bar = (first_onset + 0.5) // (4 * count)
        return cls(written, felt - first_bar * 4 * count)

    def straightened(self, song: Song) -> Song:
        """As if it had been played to a click."""
        file = song.file
        start = song.onsets[:1] + (song.origin or 0)
        _, bar, beat = file.bars_at(start)
        seconds = file.tempo_at(start)[0] * np.median(np.diff(self.written) / np.diff(self.felt))
        outline = Outline(
            parts=file.parts,
            metres=np.array([[0, max(round(bar[0] / 4), 1) * 4, max(beat[0], 4)]]),
            tempos=np.array([[0, seconds]]),
            content=b"",
        )
        return replace(
            song,
            file=outline,
            band=self.to_felt(song.band),
            drums=self.to_felt(song.drums),
            bass=self.to_felt(song.bass),
            origin=None,
        )

    def to_felt(self, notes: Notes) -> Notes:
        return _warped(notes, self.written, self.felt)

    def to_written(self, notes: Notes) -> Notes:
        return _warped(notes, self.felt, self.written)


def _warped(notes: Notes, old: Array, new: Array) -> Notes:
    notes = notes.copy()
    for edge in ("start", "end"):
        notes[edge] = np.interp(notes[edge], old, new).clip(0)
    return notes
