"""From what the network drew and scored to a line of notes."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tasks import midi
from tasks.bass.accompanist.analysis import SongAnalysis
from tasks.bass.accompanist.bars import Bars
from tasks.bass.accompanist.player import LENGTHS, VELOCITY_UNIT, Output
from tasks.bass.accompanist.riffs import Riff
from tasks.bass.accompanist.voice_leading import FREE, Hand, Phrasing, Register
from tasks.midi import Notes

VELOCITY = 92

_RESTS_BELOW = 0.7  # the chance that a real bassist plays in a bar
_FEWEST_BARS = 1 / 3  # of the band's, in which a bassist who was asked to play does
_FRACTION_OF_EXPECTED = 0.85  # of the notes that the network expects in a bar, the fewest played
UNLIKELY = 0.02  # no density makes a note of a step with less chance
ON_THE_CHANGE = 0.2  # the chance from which a chart's chord gets a note as it starts
_LONGEST_RELEASE = 1  # sixteenths of silence before the next note, unless it is a rest
_TOGETHER = 0.3  # sixteenths within which two times count as one
_TWO_OCTAVES = 24


class Touch(NamedTuple):
    """Where and how hard the bass plays."""

    register: Register
    velocity: float = VELOCITY

    def like(self, notes: Notes) -> "Touch":
        """With the register and the mean velocity of `notes`."""
        low, middle, high = np.percentile(notes["pitch"], [0, 50, 100]).astype(int).tolist()
        # With room to move a riff onto any root.
        low = min(low, max(low - 6, self.register.low), 127 - _TWO_OCTAVES)
        high = min(max(high + 5, low + _TWO_OCTAVES), 127)
        register = Register(low, middle, high)
        return Touch(register, float(notes["velocity"].mean()))


def means_of(scores: Array, output: Output) -> Array:
    """An output as it is expected of a note."""
    return scores[:, output] / scores[:, Output.NOTE].clip(0.2)


def velocities_of(scores: Array, phrasing: Phrasing, usual: float) -> Array:
    accents = (phrasing.accent * means_of(scores, Output.ACCENT)).clip(-2.5, 2.5)
    return (usual + VELOCITY_UNIT * accents).round().clip(min(usual, 20), 127)


def lengths_of(scores: Array) -> Array:
    return LENGTHS[scores[:, Output.LENGTH : Output.BELOW].argmax(1)]


def strengths_of(scores: Array, since: Array, positions: Array) -> Array:
    """What a line is thinned by: a note's chance, and more on a change or a strong beat."""
    stress = (since == 0) * 0.4 + (positions == 0) * 0.3 + (positions % 8 == 0) * 0.1
    return scores[:, Output.NOTE] + stress + (positions % 4 == 0) * 0.05


def _strongest(bars: Bars, strengths: Array, counts: Array) -> Array:
    """(steps,) whether each is among the `counts` strongest of its bar, and has any strength."""
    order = np.lexsort((-strengths, bars.of_step))
    ranks = np.empty(len(order), int)
    ranks[order] = np.arange(len(order)) - bars.firsts[bars.of_step]
    return (ranks < counts[bars.of_step]) & (strengths > 0)


def _onsets(
    analysis: SongAnalysis, drawn: Array, scores: Array, density: float, causal: bool
) -> Array:
    """(steps,) where notes start: those `drawn`, less the rests, and with any that are owed."""
    bars = analysis.bars
    chances = scores[:, Output.NOTE]
    played = drawn & analysis.may_play
    if not causal:
        staying = bars.sums(scores[:, Output.PLAYING]) >= _RESTS_BELOW * np.diff(bars.firsts)
        possible = bars.sums(analysis.may_play & analysis.has_onset) > 0
        plays_enough = (bars.sums(played) * staying > 0).sum() >= _FEWEST_BARS * possible.sum()
        if analysis.may_rest and plays_enough:
            played &= staying[bars.of_step]
        else:
            strengths = strengths_of(scores, analysis.chords.since, bars.positions).clip(1e-3)
            played |= _strongest(bars, strengths * analysis.may_play, possible)
    if analysis.charted:
        changes = (analysis.chords.since == 0) & analysis.may_play
        chord = (analysis.chords.since == 0).cumsum()
        is_bare = np.bincount(chord, played)[chord] == 0
        played |= changes & (is_bare | (chances > ON_THE_CHANGE))
    if density > 1:
        likely = (chances > UNLIKELY) & analysis.may_play
        counts = np.floor(min(density, 100) * bars.sums(played) + 0.5)
        played = _strongest(bars, chances * likely + 10 * played, counts)
    return played


def _copies(analysis: SongAnalysis, steps: Array) -> Array:
    """For each note, the same one in the first twin, or FREE. A last beat leads to what follows."""
    bars = analysis.bars
    goals = analysis.chords.next_roots
    sources = bars.sources[steps]
    earlier = steps.searchsorted(sources)
    leads_on = bars.positions[steps] >= bars.lengths[steps] - 4
    roots_after = np.append(analysis.chords.roots, goals[-1])[bars.firsts[1:]][bars.of_step]
    differs = leads_on & (roots_after[steps] != roots_after[sources])
    has_source = (sources < steps) & (steps[earlier] == sources)
    return np.where(has_source & ~differs, earlier, FREE)


def end_of(analysis: SongAnalysis) -> float:
    """The bar line after the band's last onset, unless the band holds on well beyond it."""
    song = analysis.song
    bars = analysis.bars
    last = int(analysis.grid.within(song.onsets[-1]))
    bar_line = analysis.grid.times[last] - bars.positions[last] + bars.lengths[last]
    if song.steps >= bar_line + 4:
        return song.steps
    return min(round(bar_line, 2), song.steps)


def _resolved(
    analysis: SongAnalysis, steps: Array, pitches: Array, low: int
) -> tuple[Array, Array]:
    """With a last note on the root of the band's last chord."""
    song = analysis.song
    chords = analysis.chords
    if analysis.charted:
        last = np.flatnonzero(analysis.may_play)[-1]
    else:
        last = analysis.grid.within(song.band["start"][-1] if len(song.band) else song.onsets[-1])
    change = analysis.grid.nearest(analysis.grid.times[last] - chords.since[last])
    if steps[-1] < change:
        steps = np.append(steps, change)
        pitches = np.append(pitches, pitches[-1])
    pitch = pitches[-1] + (chords.roots[last] - pitches[-1] + 8) % 12 - 8
    if pitch < low:
        pitch += 12
    return steps, np.append(pitches[:-1], pitch)


def line(
    analysis: SongAnalysis,
    drawn: Array,
    scores: Array,
    phrasing: Phrasing,
    touch: Touch,
    density: float = 1,
    riff: Riff | None = None,
) -> Notes:
    """`drawn` (steps,) is whether the network drew a note; `scores` are its outputs.

    Twins are played alike, as most of them were drawn. A riff has its own repeats.
    """
    bars = analysis.bars
    causal = analysis.profile is None
    if not riff:
        scores = bars.pooled(scores)
        drawn = bars.pooled(drawn[:, None].astype(np.float32))[:, 0] >= 0.5
    if not (riff or causal):
        # Where it is sure of no place, it still knows about how many notes a bar has.
        chances = scores[:, Output.NOTE].clip(0)
        counts = np.floor(_FRACTION_OF_EXPECTED * bars.sums(chances) + 0.5)
        drawn = drawn | _strongest(bars, chances * analysis.may_play, counts)
    end = analysis.song.steps if causal else end_of(analysis)
    in_time = analysis.times < end - 0.25
    steps = np.flatnonzero(_onsets(analysis, drawn, scores, density, causal) & in_time)
    if not len(steps):
        return midi.make_notes([], [], [])

    pitches = _pitches(analysis, steps, scores, phrasing, touch.register, riff)
    if density < 1:
        kept = _thinned(analysis, steps, scores, density)
        steps = steps[kept]
        pitches = pitches[kept]
    if not causal:
        steps, pitches = _resolved(analysis, steps, pitches, touch.register.low)

    starts = analysis.times[steps]
    lengths = _lengths(analysis, starts, scores[steps], end)
    velocities = velocities_of(scores[steps], phrasing, touch.velocity)
    notes = midi.make_notes(starts, starts + lengths, pitches, velocities)
    return _in_its_manner(notes, riff.notes[steps], touch.register, end) if riff else notes


def _pitches(
    analysis: SongAnalysis,
    steps: Array,
    scores: Array,
    phrasing: Phrasing,
    register: Register,
    riff: Riff | None,
) -> Array:
    """Of the notes at `steps`. Each chord of a chart opens with its root."""
    chords = analysis.chords
    keys = analysis.keys[steps]
    opens_chord = np.diff((chords.since == 0).cumsum()[steps], prepend=-1) != 0
    fixed = np.where(opens_chord & analysis.charted, chords.roots[steps], FREE)
    if riff:
        keys = np.column_stack([keys, riff.notes["pitch"][steps] % 12])
        phrasing = phrasing.at(0)  # the riff tells when to move
        copies = None
    else:
        copies = np.where(fixed == FREE, _copies(analysis, steps), FREE)
    positions = analysis.bars.positions[steps]
    hand = Hand(register)
    return hand.pitches(
        scores[steps], keys, phrasing, positions, chords.since[steps], fixed, copies
    )


def _thinned(analysis: SongAnalysis, steps: Array, scores: Array, density: float) -> Array:
    """Whether each note at `steps` is kept: the strongest of each bar, and one at least."""
    bars = analysis.bars
    played = np.isin(np.arange(len(scores)), steps)
    strengths = strengths_of(scores, analysis.chords.since, bars.positions).clip(1e-3)
    counts = np.floor(density * bars.sums(played) + 0.5).clip(1)
    return _strongest(bars, strengths * played, counts)[steps]


def _lengths(analysis: SongAnalysis, starts: Array, scores: Array, end: float) -> Array:
    """Of notes with these `scores` (notes, OUTPUTS). Each ends before the next note or stop."""
    stops = np.append(analysis.grid.times[:-1][~analysis.may_play], end)
    next_stops = stops[stops.searchsorted(starts + _TOGETHER) % len(stops)]
    limits = np.minimum(np.append(starts[1:], end), next_stops)
    gaps = (limits - starts).clip(0.1)
    releases = gaps * (1 - means_of(scores, Output.GATE).clip(0.5, 1))
    return np.minimum(lengths_of(scores), gaps - releases.clip(max=_LONGEST_RELEASE))


def _in_its_manner(notes: Notes, recalled: Notes, register: Register, end: float) -> Notes:
    """With the timing and touch of the riff's notes, and their octaves if the pitch is theirs."""
    known = recalled["velocity"] > 0
    same = known & ((recalled["pitch"] - notes["pitch"]) % 12 == 0)
    pitches = recalled["pitch"]
    pitches = pitches + 12 * (pitches < register.low) - 12 * (pitches > register.high)
    starts = np.where(known, recalled["start"], notes["start"]).clip(0)
    ends = np.where(known, recalled["end"], notes["end"])
    return midi.make_notes(
        starts,
        np.minimum(ends, np.append(starts[1:], end)).clip(starts + 0.05),
        np.where(same, pitches, notes["pitch"]),
        np.where(known, recalled["velocity"], notes["velocity"]),
    )


def with_copies(notes: Notes, analysis: SongAnalysis, riff: Riff, given: Notes) -> Notes:
    """The given bass itself, wherever the band repeats a bar that it was given for."""
    bars = analysis.bars
    bar_lines = analysis.grid.times[bars.firsts]
    note_bars = bars.of_step[analysis.grid.within(notes["start"])]
    given_bars = bars.of_step[analysis.grid.within(given["start"])]
    pieces = [notes[riff.copies[note_bars] < 0]]
    for bar in np.flatnonzero(riff.copies >= 0):
        source = riff.copies[bar]
        first, last = given_bars.searchsorted([source, source + 1])
        pieces.append(midi.moved(given[first:last], bar_lines[bar] - bar_lines[source]))
    end = end_of(analysis)
    joined = np.concatenate(pieces)
    joined = joined[joined["start"].argsort(kind="stable")]
    joined = joined[(joined["start"] >= 0) & (joined["start"] < end)]
    later = np.append(joined["start"], end)
    limits = later[later.searchsorted(joined["start"] + _TOGETHER).clip(max=len(joined))]
    return midi.make_notes(
        joined["start"], np.minimum(joined["end"], limits), joined["pitch"], joined["velocity"]
    )
