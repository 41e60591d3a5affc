"""From a song to what the player's network hears of it."""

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
PROFILE_WIDTH = _OF_A_SLOT * (SLOTS + 1) + 32 + 48 + 21

_FORM_WIDTH = 19
_RHYTHM = [Cue.KICK, Cue.SNARE, Cue.HI_HAT, Cue.ONSET, Cue.LOW_ONSET, Cue.CHORD_ONSET]
_RHYTHM_AND_LEADS = [*_RHYTHM, Lead.DOUBLING, Lead.ONSET]
_KEY = tap_table([Tap(Map.ROOT, span) for span in (Span.PAST_PHRASE, Span.NEXT_PHRASE)])
_TONES_SO_FAR = tap_table(
    [Tap(Map.ALL, steps=-1)] + [Tap(Map.ROOT, s, steps=-1) for s in (Span.PAST_BAR, Span.PAST_ALL)]
)


class Activity(NamedTuple):
    """What the band does at each step, as far as it tells bars apart."""

    drums: Array  # (steps, 3)
    onsets: Array  # (steps, 5)
    struck: Array  # (steps, 12)


@dataclass(frozen=True, eq=False)
class SongAnalysis:
    """
    Attributes:
        times: (steps,) at which the band plays them.
        keys: (steps, ROLES) the pitch class of each role.
        rows: (steps, `width`) the network's inputs, but for a groove or a riff.
        may_play: (steps,) false before the band starts, and where a chart has no chord.
        profile: (PROFILE_WIDTH,) the whole song's feel. A causal model has none, nor a `texture`.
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
    texture: Activity | None = None
    charted: bool = False
    pulse: Pulse | None = None
    may_rest: bool = True

    @property
    def has_onset(self) -> Array:
        """(steps,) whether the band or the drums start a note."""
        steps = self.grid.nearest(self.song.onsets)
        return np.bincount(steps, minlength=len(self.grid) + 1)[:-1] > 0


def width(inputs: Inputs) -> int:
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
    sounding = context.signals[:, Map.ALL : Map.ALL + 12]
    key = sounding.mean(0) + _by_pitch_class(context, _KEY)
    return Chords.along(
        grid.times, scores, bars.pooled(run_means(sounding, roots) + key / 4), roots
    )


def known_chords(grid: Grid, roots: Array, tones: Array) -> Chords:
    return Chords.along(grid.times, chord.plain_scores(roots, tones), tones, roots)


def _in_hindsight(song: Song, context: Context, grid: Grid, bars: Bars) -> Chords:
    """The chart that a song's band and its real bass suggest."""
    scores = 0.3 * context.signals[:, Map.ROOT : Map.ROOT + 12]
    steps = grid.nearest(song.bass["start"])
    latest = (steps.searchsorted(np.arange(len(grid)), "right") - 1).clip(0)
    scores[np.arange(len(grid)), song.bass["pitch"][latest] % 12] += 0.3
    roots = chord.steady_roots(scores, grid, bars, context.anchors[0])
    sounding = context.signals[:, Map.ALL : Map.ALL + 12]
    return known_chords(grid, roots, run_means(sounding, roots) + sounding.mean(0) / 2)


def analyse(
    harmony: Harmony, song: Song, chart: Chart | None = None, hindsight: bool = False
) -> SongAnalysis:
    """With `hindsight`, the chords are taken from the real bass, as if a chart told them."""
    if pulse := None if harmony.causal else Pulse.of(song):
        song = pulse.straightened(song)
    grid = harmony.grid(song)
    bars = Bars.of(song, grid)
    context = harmony.context(song, grid, bars)
    steps = np.arange(len(grid))
    if harmony.causal and not chart:
        may_play = steps > grid.nearest(song.band["start"]).min(initial=len(grid))
    else:
        # From the start of the beat or bar that the band comes in on, unless that is a pickup.
        entry = int(grid.within(song.onsets[0]))
        early = bars.positions[entry] < bars.lengths[entry] / 2
        may_play = steps >= (bars.firsts[bars.of_step[entry]] if early else entry)

    parts = [song.band, song.drums]
    if chart:
        first_bar = bars.of_step[entry] + (not early)
        places = bars.of_step - first_bar + bars.positions / bars.lengths
        roots, tones, sounds = chart.at(places)
        may_play &= sounds & (places >= 0)
        parts.append(chart.notes(grid.times, places))
    if not harmony.causal:
        bars = replace(bars, twins=bars.twins_by(grid, *parts))
    is_melody = not (harmony.causal or hindsight) and melody.is_melody(song)
    if chart:
        chords = known_chords(grid, roots, tones)
    elif hindsight:
        chords = _in_hindsight(song, context, grid, bars)
    elif is_melody:
        sounding = context.signals[:, Map.ALL : Map.ALL + 12]
        chords = known_chords(grid, *melody.harmonised(song, sounding, grid, bars))
    else:
        chords = _chords(harmony, context, grid, bars)

    keys, rows = rows_of(harmony.inputs, context, chords)
    heard = SongAnalysis(song, grid, bars, grid.times[:-1], chords, keys, rows, may_play)
    heard = replace(heard, charted=bool(chart) or is_melody, pulse=pulse)
    if harmony.causal:
        return heard
    rhythm = context.signals[:, _RHYTHM_AND_LEADS]
    return replace(
        heard,
        times=grid.as_played(song.onsets),
        rows=np.concatenate([rows, _form(heard, rhythm)], 1),
        profile=_profile(heard, context),
        texture=Activity(rhythm[:, :3], rhythm[:, 3:], context.signals[:, :12].copy()),
    )


def _form(heard: SongAnalysis, rhythm: Array) -> Array:
    """(steps, _FORM_WIDTH): the band's habit at this place of a bar, and how full the bar is."""
    song = heard.song
    bars = heard.bars
    band, drums = (
        bars.of_step[heard.grid.within(notes["start"])] for notes in (song.band, song.drums)
    )
    parts = np.unique(band * len(song.file.parts) + song.band["part"]) // len(song.file.parts)
    notes = [np.bincount(some, minlength=len(bars)) for some in (band, drums, parts)]
    counts = np.stack([*notes, bars.sums(rhythm[:, 0] > 0)], 1)
    levels = (counts / (np.percentile(counts, 75, axis=0) + 0.5)).clip(0, 1.5)
    silent = counts[:, [0, 1, 3]] == 0
    of_bars = [
        levels,
        silent * (1 - silent.mean(0)),
        np.maximum.accumulate(levels),  # low in an intro
        np.maximum.accumulate(levels[::-1, 2:])[::-1],
        bars.sums(rhythm[:, -2:]) / np.diff(bars.firsts)[:, None],
    ]
    habits = slot_means(rhythm[:, [0, 4, -2, -1]], bars.slots)[bars.slots]
    return np.concatenate([habits, np.hstack(of_bars)[bars.of_step]], 1, dtype=np.float32)


def lone_kicks(profile: Array) -> Array:
    """(SLOTS,) how often the kick falls in each slot, times how still the band is."""
    return profile[: SLOTS * _OF_A_SLOT : _OF_A_SLOT] / _KICK_GAIN


def _profile(heard: SongAnalysis, context: Context) -> Array:
    """What a groove is chosen by: the band's bar on average, its instruments and its pace."""
    song = heard.song
    bars = heard.bars
    chords = heard.chords
    steps = context.rows[:, None]
    keys = heard.keys[:, [Role.ROOT, Role.RUNNER_UP, Role.FIFTH, Role.THIRD]]
    # Under a band with no rhythm of its own, the kick is all there is to go by.
    stillness = np.exp(-6 * context.signals[:, Cue.ONSET].mean())
    columns = [
        _KICK_GAIN * stillness * context.signals[:, [Cue.KICK]],
        context.signals[:, [*_RHYTHM_AND_LEADS, Cue.PERCUSSION]],
        context.signals[steps, Doubled.STRUCK + keys],
        2 * chords.scores[steps, keys[:, [0, 2, 3]]],
        chords.since[:, None] == 0,
    ]
    values = np.concatenate(columns, 1)
    programs = np.array([part.program for part in song.file.parts])[song.band["part"]]
    families = np.bincount(programs // 4, minlength=32) / max(len(song.band), 1)
    kit = np.bincount(song.drums["pitch"], minlength=128)[35:83] / max(len(song.drums), 1)
    tempo = context.clock[:, -1].mean()
    swing = heard.grid.swung.mean()
    blocks = [
        slot_means(values, bars.slots)[:SLOTS].ravel(),
        2 * values.mean(0),
        np.sqrt(families),
        np.sqrt(kit),
        context.signals[:, Cue.ONSET : Cue.FLOOR].mean(0),
        np.array([2 * tempo, 2 * tempo**2, 2 * swing, (bars.lengths % 8 != 0).mean()]),
    ]
    return np.concatenate(blocks, dtype=np.float32)
