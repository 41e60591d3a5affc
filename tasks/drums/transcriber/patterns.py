"""What is played: songs' drum parts, varied as drummers vary them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy import ndarray as Array

from tasks import midi
from tasks.common import console
from tasks.drums import general_midi as gm
from tasks.drums.general_midi import Pattern

_FEWEST_HITS = 32
_SHORTEST_GAP = 0.045  # seconds between two hits of one drum
# The chance of each way to play a song's hi-hat part.
_HIHAT_STYLES = {
    "as it is": 0.42,
    "sparse": 0.16,
    "ride": 0.18,
    "open": 0.07,
    "floor tom": 0.03,
    "no hats": 0.14,
}
_STAND_INS = {"ride": gm.RIDE, "open": gm.OPEN_HIHAT, "floor tom": gm.FLOOR_TOM}


def in_songs(source: object, skipped: console.Skipped) -> list[Pattern]:
    patterns = []
    for path in midi.find_files(Path(str(source)).expanduser()):
        try:
            patterns.append(gm.pattern_of(midi.read(path)))
        except (ValueError, OSError) as error:
            skipped.add(path, error)
    patterns = [pattern for pattern in patterns if len(pattern.times) >= _FEWEST_HITS]
    if not patterns:
        raise ValueError(f"no song in {source} has {_FEWEST_HITS} drum hits or more")
    return patterns


def invented(count: int) -> Iterator[Pattern]:
    """Sixteen bars each of a backbeat, with chance variations."""
    rng = np.random.default_rng(0)
    steps = np.arange(256)
    for _ in range(count):
        chances = {
            gm.KICK: np.where(steps % 8 == 0, 0.9, 0.1),
            gm.SNARE: np.where(steps % 8 == 4, 0.9, 0.05),
            gm.CLOSED_HIHAT: (steps % rng.choice([1, 2, 4]) == 0) * 0.9,
            gm.TOM: (steps % 32 >= 28) * 0.5,
            gm.CRASH: (steps % 32 == 0) * 0.7,
            gm.CLAP: (steps % 16 == 10) * 0.3,
        }
        table = np.column_stack(list(chances.values()))
        when, which = np.nonzero(rng.random(table.shape) < table)
        times = when * 15 / rng.uniform(80, 140)
        yield Pattern(times, np.array(list(chances))[which], rng.integers(70, 128, len(when)))


def playable(pattern: Pattern) -> Pattern:
    """In order, and without the hits that double another of the same label."""
    pattern = pattern.select(np.argsort(pattern.times, kind="stable"))
    kept = np.ones(len(pattern.times), bool)
    for notes in gm.NOTES.values():
        hits = np.flatnonzero(np.isin(pattern.notes, notes))
        is_too_soon = np.diff(pattern.times[hits]) < _SHORTEST_GAP
        kept[hits[1:][is_too_soon]] = False
    return pattern.select(kept)


def performed(song: Pattern, seconds: float, rng: np.random.Generator) -> Pattern:
    """An excerpt as drummers play, and sequencers do not: loosely, with fills and ghost notes."""
    times = (song.times - rng.choice(song.times)) * rng.uniform(0.8, 1.3)
    wait = rng.uniform(0, 0.1 if rng.random() < 0.8 else 1.5)
    pattern = song._replace(times=times + wait).select((times >= 0) & (times + wait < seconds))
    pattern = pattern._replace(velocities=110 * pattern.velocities / pattern.velocities.max())
    pattern = _restyled(playable(pattern), seconds, rng)
    pattern = _embellished(pattern, rng)
    times = pattern.times + rng.normal(0, rng.uniform(0, 0.008), len(pattern.times))
    pattern = pattern._replace(times=times.clip(0))
    return playable(pattern.select(times < seconds - 0.1))


def _is(notes: Array, label: str) -> Array:
    return np.isin(notes, gm.NOTES[label])


def _restyled(pattern: Pattern, seconds: float, rng: np.random.Generator) -> Pattern:
    """The same rhythm on other drums."""
    times = pattern.times
    notes = pattern.notes.copy()
    hats = _is(notes, "hihat")
    style = str(rng.choice(list(_HIHAT_STYLES), p=list(_HIHAT_STYLES.values())))
    kept = ~hats | (style != "no hats")
    if style in _STAND_INS:
        notes[hats] = _STAND_INS[style]
    if style == "sparse":  # or it would learn that every kick and snare hides a hi-hat
        kept = ~hats | (rng.random(len(notes)) < 0.55)
    if rng.random() < 0.12:
        notes[_is(notes, "snare")] = gm.CLAP
    if rng.random() < 0.35:  # a fill, in place of what the hands played
        start = rng.uniform(0, seconds - 1)
        hands = ~_is(notes, "kick") & (times > start) & (times < start + 1.5)
        notes[hands] = rng.choice(rng.choice(gm.NOTES["tom"], 3), hands.sum())
    return pattern._replace(notes=notes).select(kept)


def _embellished(pattern: Pattern, rng: np.random.Generator) -> Pattern:
    parts = [pattern]
    times = pattern.times

    def add(note: int, among: Array, chance: float, most: int, velocity: tuple[int, int]) -> None:
        if len(among) and rng.random() < chance:
            when = rng.choice(among, rng.integers(1, most + 1))
            velocities = rng.uniform(*velocity, len(when))
            parts.append(Pattern(when, np.full(len(when), note), velocities))

    between = times + rng.uniform(0.07, 0.2, len(times))
    backbeats = times[_is(pattern.notes, "snare")]
    kicks = times[_is(pattern.notes, "kick")]
    hats = times[_is(pattern.notes, "hihat")]
    add(gm.SNARE, np.append(between, hats), chance=0.35, most=10, velocity=(25, 60))
    add(gm.KICK, between, chance=0.1, most=4, velocity=(50, 100))
    add(gm.PEDAL_HIHAT, times, chance=0.1, most=6, velocity=(50, 100))
    add(gm.TOM, times, chance=0.1, most=3, velocity=(60, 110))
    add(gm.CLAP, backbeats, chance=0.05, most=8, velocity=(80, 110))
    if rng.random() < 0.16:  # as dance music doubles its snare
        doubled = pattern.select(_is(pattern.notes, "snare"))
        parts.append(doubled._replace(notes=np.full_like(doubled.notes, gm.CLAP)))
    add(gm.CRASH, kicks, chance=0.3, most=2, velocity=(90, 120))
    return Pattern(
        times=np.concatenate([part.times for part in parts]),
        notes=np.concatenate([part.notes for part in parts]),
        velocities=np.concatenate([part.velocities for part in parts]),
    )
