"""From a song to the inputs of the player's network."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tasks.bass.accompanist import chords as chord
from tasks.bass.accompanist import melody
from tasks.bass.accompanist.band_frames import Cue, Map
from tasks.bass.accompanist.bars import SLOTS, Bars, slot_means
from tasks.bass.accompanist.chords import CHANGE_WIDTH, ROLES, Chords, Role
from tasks.bass.accompanist.context import (
    CLOCK_WIDTH,
    Context,
    Doubled,
    Lead,
    Span,
    Tap,
    run_means,
    tap_table,
)
from tasks.bass.accompanist.grid import Grid
from tasks.bass.accompanist.harmony import Harmony
from tasks.bass.accompanist.inputs import Inputs
from tasks.bass.chart import Chart
from tasks.bass.pulse import Pulse
from tasks.bass.song import Song

_OF_A_SLOT = 18  # columns of a profile
_KICK_GAIN = 4
_FAMILIES = 32  # of four General MIDI programs each
_DRUM_KEYS = slice(35, 83)  # General MIDI's
_BAND_AND_PACE = Cue.FLOOR - Cue.ONSET + 4  # the mean of each cue; tempo twice, swing, odd bars
PROFILE_WIDTH = (
    _OF_A_SLOT * (SLOTS + 1) + _FAMILIES + (_DRUM_KEYS.stop - _DRUM_KEYS.start) + _BAND_AND_PACE
)

_FORM_WIDTH = 19
_DRUM_HITS = [Cue.KICK, Cue.SNARE, Cue.HI_HAT]
_ONSETS = [Cue.ONSET, Cue.LOW_ONSET, Cue.CHORD_ONSET, Lead.DOUBLING, Lead.ONSET]
_RHYTHM = [*_DRUM_HITS, *_ONSETS]
_KEY = tap_table([Tap(Map.ROOT, span) for span in (Span.PAST_PHRASE, Span.NEXT_PHRASE)])
_TONES_SO_FAR = tap_table(
    [Tap(Map.ALL, steps=-1)] + [Tap(Map.ROOT, s, steps=-1) for s in (Span.PAST_BAR, Span.PAST_ALL)]
)


class Activity(NamedTuple):
    """What the band does at each step, as far as it tells bars apart."""

    drums: Array  # (steps, 3): kick, snare and hi-hat
    onsets: Array  # (steps, 5): the columns of _ONSETS
    struck: Array  # (steps, 12)


@dataclass(frozen=True, eq=False)
class SongAnalysis:
    """A song on its grid of steps, with its chords and the inputs of the player's network.

    Attributes:
        times: (steps,) at which the band plays them.
        keys: (steps, ROLES) the pitch class of each role.
        rows: (steps, `width`) the network's inputs, but for a groove or a riff.
        may_play: (steps,) false before the band starts, and where a chart has no chord.
        profile: (PROFILE_WIDTH,) the whole song's feel. A causal model has none, nor an `activity`.
        charted: whether the chords were given or made up, so that each must get its bass note.
        pulse: if the song was played without a click. Then `song` is as if there had been one.
        may_rest: for whole bars, where a real bassist would.
    """

    song: Song
    grid: Grid
    bars: Bars
    times: Array
    chords: Chords
    keys: Array
    rows: Array
    may_play: Array
    profile: Array | None = None
    activity: Activity | None = None
    charted: bool = False
    pulse: Pulse | None = None
    may_rest: bool = True

    @property
    def has_onset(self) -> Array:
        """(steps,) whether the band or the drums start a note."""
        steps = self.grid.nearest(self.song.onsets)
        return np.bincount(steps, minlength=len(self.grid) + 1)[:-1] > 0


def width(inputs: Inputs) -> int:
    """The number of columns in `SongAnalysis.rows`."""
    of_roles = ROLES * (2 + inputs.roles.shape[1]) + CHANGE_WIDTH
    return inputs.rhythm.shape[1] + CLOCK_WIDTH + of_roles + (0 if inputs.causal else _FORM_WIDTH)


def rows_of(inputs: Inputs, context: Context, chords: Chords) -> tuple[Array, Array]:
    """The roles' pitch classes, and the inputs that need no view of the whole song."""
    keys, rows = chords.roles()
    played = context.read(inputs.roles, keys, with_clock=False).reshape(len(keys), -1)
    return keys, np.concatenate([context.read(inputs.rhythm)[:, 0], rows, played], 1)


def _by_pitch_class(context: Context, table: Array) -> Array:
    keys = np.tile(np.arange(12), (len(context.rows), 1))
    return context.read(table, keys, with_clock=False).sum(2)


def _spread(keys: Array, scores: Array) -> Array:
    """(steps, 12), from the scores (steps, K) of the pitch classes `keys`."""
    spread = np.zeros((len(keys), 12), np.float32)
    spread[np.arange(len(keys))[:, None], keys] = scores.clip(0.01)
    return spread


def chords_so_far(harmony: Harmony, context: Context) -> tuple[Array, Array, Array]:
    """The scores, tones and roots that a causal model makes out."""
    keys, scores = harmony.rank(context)
    return _spread(keys, scores), _by_pitch_class(context, _TONES_SO_FAR), keys[:, 0].copy()


def _chords(harmony: Harmony, context: Context, grid: Grid, bars: Bars) -> Chords:
    if harmony.causal:
        return Chords.along(grid.times, *chords_so_far(harmony, context)).unforeseen()
    scores = bars.pooled(_spread(*harmony.rank(context)))
    roots = chord.steady_roots(scores, grid, bars, context.anchors[0])
    sounding = context.pitch_map(Map.ALL)
    key = sounding.mean(0) + _by_pitch_class(context, _KEY)
    tones = bars.pooled(run_means(sounding, roots) + key / 4)
    return Chords.along(grid.times, scores, tones, roots)


def known_chords(grid: Grid, roots: Array, tones: Array) -> Chords:
    return Chords.along(grid.times, chord.plain_scores(roots, tones), tones, roots)


def _in_hindsight(song: Song, context: Context, grid: Grid, bars: Bars) -> Chords:
    """The chart that a song's band and its real bass suggest."""
    scores = 0.3 * context.pitch_map(Map.ROOT)
    steps = grid.nearest(song.bass["start"])
    latest = (steps.searchsorted(np.arange(len(grid)), "right") - 1).clip(0)
    scores[np.arange(len(grid)), song.bass["pitch"][latest] % 12] += 0.3
    roots = chord.steady_roots(scores, grid, bars, context.anchors[0])
    sounding = context.pitch_map(Map.ALL)
    return known_chords(grid, roots, run_means(sounding, roots) + sounding.mean(0) / 2)


def _entry(song: Song, grid: Grid, bars: Bars) -> tuple[int, int]:
    """The step from which the bass may play, and the first bar that is no pickup."""
    step = int(grid.within(song.onsets[0]))
    bar = bars.of_step[step]
    is_pickup = bars.positions[step] >= bars.lengths[step] / 2
    if is_pickup:
        return step, bar + 1
    return bars.firsts[bar], bar


def analyse(
    harmony: Harmony, song: Song, chart: Chart | None = None, hindsight: bool = False
) -> SongAnalysis:
    """With `hindsight`, the chords are taken from the real bass, as if a chart told them."""
    pulse = None if harmony.causal else Pulse.of(song)
    if pulse:
        song = pulse.straightened(song)
    grid = harmony.grid(song)
    bars = Bars.of(song, grid)
    context = harmony.context(song, grid, bars)
    steps = np.arange(len(grid))
    if harmony.causal and not chart:
        may_play = steps > grid.nearest(song.band["start"]).min(initial=len(grid))
    else:
        first_step, first_bar = _entry(song, grid, bars)
        may_play = steps >= first_step

    parts = [song.band, song.drums]
    if chart:
        places = bars.of_step - first_bar + bars.positions / bars.lengths
        roots, tones, has_chord = chart.at(places)
        may_play &= has_chord & (places >= 0)
        parts.append(chart.notes(grid.times, places))
    if not harmony.causal:
        bars = replace(bars, twins=bars.twins_by(grid, *parts))
    is_melody = not (harmony.causal or hindsight) and melody.is_melody(song)
    if chart:
        chords = known_chords(grid, roots, tones)
    elif hindsight:
        chords = _in_hindsight(song, context, grid, bars)
    elif is_melody:
        roots, tones = melody.harmonised(song, context.pitch_map(Map.ALL), grid, bars)
        chords = known_chords(grid, roots, tones)
    else:
        chords = _chords(harmony, context, grid, bars)

    keys, rows = rows_of(harmony.inputs, context, chords)
    analysis = SongAnalysis(
        song=song,
        grid=grid,
        bars=bars,
        times=grid.times[:-1],
        chords=chords,
        keys=keys,
        rows=rows,
        may_play=may_play,
        charted=bool(chart) or is_melody,
        pulse=pulse,
    )
    return analysis if harmony.causal else _with_whole_song(analysis, context)


def _with_whole_song(analysis: SongAnalysis, context: Context) -> SongAnalysis:
    """With what a causal model cannot know."""
    return replace(
        analysis,
        times=analysis.grid.as_played(analysis.song.onsets),
        rows=np.concatenate([analysis.rows, _form(analysis, context.signals)], 1),
        profile=_profile(analysis, context),
        activity=Activity(
            drums=context.signals[:, _DRUM_HITS],
            onsets=context.signals[:, _ONSETS],
            struck=context.pitch_map(Map.STRUCK).copy(),
        ),
    )


def _form(analysis: SongAnalysis, signals: Array) -> Array:
    """(steps, _FORM_WIDTH): the band's habit at this place of a bar, and how full the bar is."""
    song = analysis.song
    bars = analysis.bars
    band_bars = bars.of_step[analysis.grid.within(song.band["start"])]
    drum_bars = bars.of_step[analysis.grid.within(song.drums["start"])]
    part_count = len(song.file.parts)
    part_bars = np.unique(band_bars * part_count + song.band["part"]) // part_count

    # For each bar:
    notes = np.bincount(band_bars, minlength=len(bars))
    hits = np.bincount(drum_bars, minlength=len(bars))
    parts = np.bincount(part_bars, minlength=len(bars))
    kicks = bars.sums(signals[:, Cue.KICK] > 0)
    counts = np.stack([notes, hits, parts, kicks], 1)
    levels = (counts / (np.percentile(counts, 75, axis=0) + 0.5)).clip(0, 1.5)
    silent = np.stack([notes, hits, kicks], 1) == 0
    of_bars = [
        levels,
        silent * (1 - silent.mean(0)),
        np.maximum.accumulate(levels),  # low in an intro
        np.maximum.accumulate(levels[::-1, 2:])[::-1],  # parts and kicks; low in an outro
        bars.sums(signals[:, [Lead.DOUBLING, Lead.ONSET]]) / np.diff(bars.firsts)[:, None],
    ]
    rhythm = signals[:, [Cue.KICK, Cue.LOW_ONSET, Lead.DOUBLING, Lead.ONSET]]
    habits = slot_means(rhythm, bars.slots)[bars.slots]
    return np.concatenate([habits, np.hstack(of_bars)[bars.of_step]], 1, dtype=np.float32)


def lone_kicks(profile: Array) -> Array:
    """(SLOTS,) how often the kick falls in each slot, times how still the band is."""
    return profile[: SLOTS * _OF_A_SLOT : _OF_A_SLOT] / _KICK_GAIN


def _profile(analysis: SongAnalysis, context: Context) -> Array:
    """What a groove is chosen by: the band's bar on average, its instruments and its pace."""
    song = analysis.song
    bars = analysis.bars
    chords = analysis.chords
    steps = context.rows[:, None]
    keys = analysis.keys[:, [Role.ROOT, Role.RUNNER_UP, Role.FIFTH, Role.THIRD]]
    triad = analysis.keys[:, [Role.ROOT, Role.FIFTH, Role.THIRD]]
    # Under a band with no rhythm of its own, the kick is all there is to go by.
    stillness = np.exp(-6 * context.signals[:, Cue.ONSET].mean())
    columns = [
        _KICK_GAIN * stillness * context.signals[:, [Cue.KICK]],
        context.signals[:, [*_RHYTHM, Cue.PERCUSSION]],
        context.signals[steps, Doubled.STRUCK + keys],
        2 * chords.scores[steps, triad],
        chords.since[:, None] == 0,
    ]
    values = np.concatenate(columns, 1)
    programs = np.array([part.program for part in song.file.parts])[song.band["part"]]
    families = np.bincount(programs // 4, minlength=_FAMILIES) / max(len(song.band), 1)
    kit = np.bincount(song.drums["pitch"], minlength=128)[_DRUM_KEYS] / max(len(song.drums), 1)
    tempo = context.clock[:, -1].mean()
    swing = analysis.grid.swung.mean()
    blocks = [
        slot_means(values, bars.slots)[:SLOTS].ravel(),
        2 * values.mean(0),
        np.sqrt(families),
        np.sqrt(kit),
        context.signals[:, Cue.ONSET : Cue.FLOOR].mean(0),
        np.array([2 * tempo, 2 * tempo**2, 2 * swing, (bars.lengths % 8 != 0).mean()]),
    ]
    return np.concatenate(blocks, dtype=np.float32)
