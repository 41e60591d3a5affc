"""Which of the band's notes a bass would double: a left hand's, say, and not a singer's.

A network without memory judges each note by its part and its surroundings. All pitches are
relative, so the judgement is the same in every key.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray as Array

import reservoir_torch as rt
from tasks.bass.accompanist.band_frames import rolls_of
from tasks.bass.accompanist.bars import Bars
from tasks.bass.accompanist.context import run_means, traces
from tasks.bass.accompanist.grid import Grid
from tasks.bass.song import Song

INPUTS = 93
OUTPUTS = 3
_STRIKES_IT = 0  # the output for whether the bass strikes this note's pitch class here
_IS_ON_IT = 1
_STRIKES_ANY = 2

_FAMILIES = np.eye(32, dtype=np.float32)  # of four General MIDI programs each
_FORGOTTEN = 16  # steps after its last note, at which a bass has stopped playing
_KICK_KEYS = slice(35, 37)


class _InPart(NamedTuple):
    """For each note, how it stands in its own part. Intervals are in semitones."""

    is_lowest: Array  # of the part's chord
    chord_size: Array
    spacing: Array  # to the next note of that chord
    arrival: Array  # the move by which the part's lowest line comes to it
    departure: Array


class _BandNotes(NamedTuple):
    """For each of the band's notes, what its features are made from."""

    step: Array
    pitch: Array
    position: Array  # sixteenths into its bar
    length: Array  # on a logarithmic scale
    on_kick: Array
    height: Array  # semitones above the lowest note that sounds
    gap: Array  # semitones to the next one up
    voices: Array
    chord: Array  # (notes, 12) what sounds at each interval above it
    in_part: _InPart


def steps_of(song: Song, grid: Grid) -> Array:
    return grid.within(song.band["start"])


def inputs(song: Song, grid: Grid, bars: Bars) -> Array:
    """(the band's notes, INPUTS)."""
    if not len(song.band):
        return np.zeros((0, INPUTS), np.float32)
    parts, part = np.unique(song.band["part"], return_inverse=True)
    notes = _described(song, grid, bars, part)
    columns = np.array(_columns(notes, part, len(grid)), np.float32).T.clip(-2, 2)
    programs = np.array([song.file.parts[number].program for number in parts])
    return np.concatenate([columns, notes.chord, _FAMILIES[programs[part] // 4]], 1)


def _described(song: Song, grid: Grid, bars: Bars, part: Array) -> _BandNotes:
    step = steps_of(song, grid)
    pitch = song.band["pitch"].copy()
    struck, sounding, drums = rolls_of(song, grid)
    height, gap, voices, chord = _surroundings((struck > 0) | (sounding > 0), step, pitch)
    return _BandNotes(
        step=step,
        pitch=pitch,
        position=bars.positions[step],
        length=np.log2((song.band["end"] - song.band["start"]).clip(0.25, 32)) / 3,
        on_kick=drums[step, _KICK_KEYS].max(1) > 0,
        height=height,
        gap=gap,
        voices=voices,
        chord=chord,
        in_part=_within_parts(part, step, pitch),
    )


def _columns(notes: _BandNotes, part: Array, steps: int) -> list[Array]:
    """Features (notes,) of about unit size: of each note, and then of its whole part."""
    pitch = notes.pitch
    is_lowest = notes.in_part.is_lowest
    counts = np.bincount(part)

    def of_part(values: Array) -> Array:
        return (np.bincount(part, values) / counts)[part]

    def of_line(values: Array) -> Array:
        """Over the lowest notes of the part's chords."""
        return (np.bincount(part, values * is_lowest) / np.bincount(part, is_lowest))[part]

    low, middle, high = np.sort(pitch)[(np.array([0.03, 0.5, 0.95]) * len(pitch)).astype(int)]
    above_low = pitch - low
    line = of_line(above_low)
    centre = of_part(above_low)
    register = [
        above_low / 12,
        (pitch - middle) / 12,
        (pitch - high) / 18,
        (above_low - centre) / 8,
        (above_low - line) / 8,
    ]
    whole_part = [
        line / 12,
        (line - line.min()) / 12,
        (centre + low - middle) / 12,
        np.sqrt(of_part((above_low - centre) ** 2)) / 8,
        of_part(is_lowest),
        of_part(notes.length),
        *map(of_line, _habits(notes)),
        np.bincount(part, is_lowest)[part] / steps * 3,
        np.full(len(pitch), np.log(len(counts)) / 2),
    ]
    return register + _circumstances(notes) + whole_part


def _circumstances(notes: _BandNotes) -> list[Array]:
    """The features of each note that depend only on what happens around it."""
    in_part = notes.in_part
    step_class = 12 * notes.step + notes.pitch % 12
    unisons = np.bincount(step_class)[step_class]
    return [
        notes.height / 12,
        notes.height == 0,
        notes.gap / 8,
        in_part.is_lowest,
        in_part.chord_size == 1,
        in_part.chord_size / 4,
        *(in_part.spacing == interval for interval in (5, 7, 12)),
        (in_part.spacing == 3) | (in_part.spacing == 4),
        in_part.spacing > 7,
        in_part.arrival == 0,
        abs(in_part.arrival) / 7,
        in_part.arrival / 7,
        in_part.departure / 7,
        notes.on_kick,
        *(notes.position % period == 0 for period in (64, 8, 4, 2)),
        notes.length,
        unisons / 3,
        np.bincount(notes.step)[notes.step] / 6,
        notes.voices / 8,
    ]


def _habits(notes: _BandNotes) -> list[Array]:
    """The features of each note that, averaged over a part, tell a bass line from others."""
    in_part = notes.in_part
    return [
        notes.height == 0,
        notes.on_kick,
        notes.position == 0,
        notes.position % 2 == 0,
        notes.gap / 8,
        in_part.arrival == 0,
        np.isin(abs(in_part.arrival), (1, 2)),
        abs(in_part.arrival) > 4,
        in_part.spacing == 7,
        in_part.spacing == 12,
        notes.chord[:, 5],
        notes.chord[:, 7],
    ]


@rt.compiled(nogil=True)
def _surroundings(roll: Array, steps: Array, pitches: Array) -> tuple[Array, Array, Array, Array]:
    """Semitones from the lowest note and to the next one up; voices; the chord above each note."""
    height = np.zeros(len(steps))
    gap = np.full(len(steps), 13.0)
    voices = np.zeros(len(steps))
    chord = np.zeros((len(steps), 12), np.float32)
    for n in range(len(steps)):
        for other in range(128):
            if roll[steps[n], other]:
                interval = other - pitches[n]
                height[n] = max(height[n], -interval)
                if interval > 0:
                    gap[n] = min(gap[n], interval)
                voices[n] += 1
                chord[n, interval % 12] = min(chord[n, interval % 12] + 0.5, 1)
    return height, gap, voices, chord


def _within_parts(part: Array, step: Array, pitch: Array) -> _InPart:
    order = np.lexsort((pitch, step, part))
    first = (np.diff(part[order], prepend=-1) != 0) | (np.diff(step[order], prepend=-1) != 0)
    chord = first.cumsum() - 1
    size, spacing, arrival, departure = np.zeros((4, len(pitch)))
    is_lowest = np.zeros(len(pitch), bool)
    is_lowest[order] = first
    size[order] = np.bincount(chord)[chord]
    spacing[order[:-1]] = np.where(first[1:], 0, np.diff(pitch[order]))
    line = order[first]
    moves = np.diff(pitch[line])
    arrival[line[1:]] = moves
    departure[line[:-1]] = moves
    return _InPart(is_lowest, size, spacing, arrival, departure)


def targets(song: Song, grid: Grid, steps: Array, pitches: Array) -> tuple[Array, Array]:
    """(the band's notes, OUTPUTS), and whether the bass, with these notes, was playing by then."""
    band_steps = steps_of(song, grid)
    latest = steps.searchsorted(band_steps, "right") - 1
    together = steps[latest] == band_steps
    alike = (pitches[latest] - song.band["pitch"]) % 12 == 0
    playing = (latest >= 0) & (band_steps - steps[latest] < _FORGOTTEN)
    return np.stack([together & alike, alike, together], 1).astype(np.float32), playing


@rt.compiled(nogil=True)
def _maps(
    count: int, starts: Array, ends: Array, pitches: Array, chances: Array
) -> tuple[Array, Array, Array, Array]:
    """From the notes' `chances` (notes, OUTPUTS), three maps (count, 12) and onsets (count,)."""
    struck = np.zeros((count, 12), np.float32)
    sounding = np.zeros((count, 12), np.float32)
    onset = np.zeros(count, np.float32)
    for n in range(len(starts)):
        start = starts[n]
        key = pitches[n] % 12
        struck[start, key] = max(struck[start, key], chances[n, _STRIKES_IT])
        onset[start] = max(onset[start], chances[n, _STRIKES_ANY])
        for t in range(start, min(max(ends[n], start + 1), count)):
            sounding[t, key] = max(sounding[t, key], chances[n, _IS_ON_IT])
    ringing = sounding.copy()
    for t in range(1, count):
        fade = 0.8 if sounding[t].max() > 0 else 1.0
        for key in range(12):
            faded = ringing[t - 1, key] * fade
            ringing[t, key] = max(ringing[t, key], faded if faded > 1e-6 else 0)
    return struck, sounding, ringing, onset


def _relative(values: Array) -> Array:
    return values / (values.max(1, keepdims=True) + 0.1)


def signals(network: rt.ESN, song: Song, grid: Grid, bars: Bars) -> Array:
    """The columns of `Doubled` and `Lead`, in their order."""
    chances = np.zeros((0, OUTPUTS), np.float32)
    if len(song.band):
        chances = network.predict(torch.from_numpy(inputs(song, grid, bars))).numpy(force=True)
    struck, sounding, ringing, onset = _maps(
        len(grid),
        steps_of(song, grid),
        grid.nearest(song.band["end"]),
        song.band["pitch"].copy(),
        2 * chances.clip(0, 1),
    )
    halves = bars.halves
    half_bar = run_means(sounding, halves)
    bar = run_means(sounding, bars.of_step)
    whole_song = run_means(sounding**2, np.zeros_like(halves))
    blocks = [
        struck,
        sounding,
        ringing,
        traces(sounding, np.zeros(24, np.float32)),
        traces(sounding[::-1].copy(), np.zeros(24, np.float32))[::-1],
        half_bar,
        bar,
        ringing[halves.searchsorted(halves)],
        ringing[bars.firsts[bars.of_step]],
        *map(_relative, (struck, ringing, half_bar, bar, whole_song)),
        np.stack([struck.max(1), sounding.max(1), onset], 1),
    ]
    return np.concatenate(blocks, 1)
