"""From training songs to the examples of each network, a few songs at a time.

Many songs teach more than many bars of each, so of a large corpus only excerpts are learned.
"""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy import ndarray as Array

from reservoir_torch import checks
from tasks.bass.accompanist import doubling, grooves, player, riffs
from tasks.bass.accompanist.analysis import SongAnalysis, analyse, width
from tasks.bass.accompanist.bars import Bars
from tasks.bass.accompanist.grid import Grid
from tasks.bass.accompanist.harmony import CANDIDATES, Harmony, candidates
from tasks.bass.accompanist.inputs import Inputs
from tasks.bass.accompanist.player import Output, Played
from tasks.bass.accompanist.riffs import Riff
from tasks.bass.accompanist.voice_leading import Register
from tasks.bass.song import Song
from tasks.common import console
from tasks.common.networks import Arguments

GIVEN_BARS = 8

_LOWEST_BASS = 28  # the open E string
_SHORT_SONG = 1024  # steps; anything shorter does not count as a whole song
_EXCERPT = 64  # steps
_BATCH = 8192  # rows
_MOST_THREADS = 4  # more would only wait for the interpreter
_THINNED = 0.3  # of the songs
_CHARTED = 0.35  # of a causal model's songs
_WITHOUT_GROOVE = 0.5


@dataclass
class Training:
    """The `training` part of a config; conf/bass/model/accompanist.yaml explains it."""

    balance: str
    steps: int
    corruption: float
    without_drums: float
    as_trio: bool
    threshold: float
    groove_songs: int
    fewest_songs: int
    learn_validation: bool

    def __post_init__(self) -> None:
        checks.choice("training.balance", self.balance, ("none", "song", "artist"))
        for name in ("threshold", "corruption", "without_drums"):
            checks.within(f"training.{name}", getattr(self, name), 0.0, 1.0)
        for name in ("steps", "groove_songs", "fewest_songs"):
            checks.within(f"training.{name}", getattr(self, name), 1, 10**12)


def song_weights(songs: Sequence[Song], balance: str) -> Array:
    """For each song, a weight for its steps; 1 on average."""
    steps = np.array([song.steps for song in songs])
    weights = np.ones(len(songs)) if balance == "none" else 1 / steps.clip(_SHORT_SONG)
    if balance == "artist":
        artists = [song.name.rpartition("/")[0].partition("/")[0] for song in songs]
        counts = Counter(artists)
        weights /= [counts[artist] for artist in artists]
    return weights * steps.sum() / (weights @ steps)


def register_of(songs: Sequence[Song]) -> Register:
    pitches = np.concatenate([song.bass["pitch"] for song in songs])
    low, middle = np.percentile(pitches, [2, 50]).astype(int).tolist()
    low = min(max(low, _LOWEST_BASS), 103)
    return Register(low, min(max(middle, low + 6), low + 18), low + 24)


def _thinned(song: Song, rng: np.random.Generator) -> Song:
    """With only one of its busy parts, to show that a sketch needs as much bass."""
    parts, counts = np.unique(song.band["part"], return_counts=True)
    busy = [song.band[song.band["part"] == part] for part in parts[8 * counts >= counts.max()]]
    return replace(song, band=busy[rng.integers(len(busy))])


class Version(NamedTuple):
    """A song, or a variant of it, and how much of it to learn."""

    song: Song
    is_whole: bool
    weight: float  # what each of its rows would count for, if all were learned
    rng: np.random.Generator

    def draw(self, count: int, boost: float = 1) -> tuple[Array, float]:
        """Some of `count` things, in order, and the weight that makes up for the others."""
        wanted = count * self.weight * boost
        taken = min(max(round(wanted), 1), count)
        return np.sort(self.rng.choice(count, taken, replace=False)), wanted / max(taken, 1)


class TrainingSet(NamedTuple):
    songs: Sequence[Song]
    training: Training
    rate: float  # the share of all steps that is learned

    @classmethod
    def of(cls, songs: Sequence[Song], training: Training) -> Self:
        steps = sum(song.steps for song in songs)
        return cls(songs, training, min(training.steps / steps, 1))

    def examples[Result](
        self, label: str, of: Callable[[Version], list[Result]]
    ) -> Iterator[Result]:
        """What `of` makes of each version, in order. The next are made while these are learned."""
        workers = min(torch.get_num_threads(), _MOST_THREADS)
        with ThreadPoolExecutor(workers) as pool:
            waiting = deque[Future[list[Result]]]()
            for version in self._versions(label):
                waiting.append(pool.submit(of, version))
                if len(waiting) > 2 * workers:
                    yield from waiting.popleft().result()
            for future in waiting:
                yield from future.result()

    def _versions(self, label: str) -> Iterator[Version]:
        """The same ones in every pass."""
        rng = np.random.default_rng(0)
        weights = self.rate * song_weights(self.songs, self.training.balance)
        with console.progress(label, len(self.songs)) as advance:
            for song, weight in zip(self.songs, weights, strict=True):
                yield Version(song, True, weight, *rng.spawn(1))
                has_several_parts = len(np.unique(song.band["part"])) > 1
                thin = rng.random() < _THINNED and self.training.as_trio and has_several_parts
                variant = _thinned(song, rng) if thin else song
                # Or it would learn that the bass rests whenever the drums do, as in most intros.
                drumless = rng.random() < (0.5 if thin else self.training.without_drums)
                if drumless and len(song.band):
                    variant = replace(variant, drums=song.drums[:0])
                if variant is not song:
                    yield Version(variant, False, weight, *rng.spawn(1))
                advance(1)


def batched(examples: Iterator[Arguments]) -> Iterator[Arguments]:
    """From single sequences."""
    waiting: list[Arguments] = []
    rows = 0
    for example in examples:
        waiting.append(example)
        rows += len(example["u"])
        if rows >= _BATCH:
            yield joined(waiting)
            waiting = []
            rows = 0
    if waiting:
        yield joined(waiting)


def joined(examples: Sequence[Arguments]) -> Arguments:
    batch = {key: [example[key] for example in examples] for key in examples[0]}
    return batch | {"weights": np.array(batch["weights"])}


def doubling_example(version: Version) -> list[Arguments]:
    song = version.song
    grid = Grid.following(song)
    played = Played.of(song.bass, grid)
    if not len(played.steps):
        return []
    targets, playing = doubling.targets(song, grid, played.steps, played.notes["pitch"])
    if not playing.any():
        return []
    chosen, weight = version.draw(playing.sum(), song.steps / playing.sum() / 2)
    notes = np.flatnonzero(playing)[chosen]
    rows = doubling.inputs(song, grid, Bars.of(song, grid))
    return [{"u": rows[notes], "y": targets[notes], "weights": weight}]


def harmony_example(harmony: Harmony, version: Version) -> list[Arguments]:
    song = version.song
    grid = harmony.grid(song)
    played = Played.of(song.bass, grid)
    if not len(played.steps):
        return []
    chosen, weight = version.draw(len(played.steps), song.steps / len(played.steps) / 3)
    context = harmony.context(song, grid, Bars.of(song, grid)).at(played.steps[chosen])
    keys, rows = candidates(harmony.inputs, context)
    right = keys == played.notes["pitch"][chosen, None] % 12
    rows = rows.reshape(CANDIDATES * len(keys), -1)
    return [{"u": rows, "y": right.reshape(-1, 1), "weights": weight}]


def input_size(inputs: Inputs) -> int:
    return width(inputs) + grooves.WIDTH + (0 if inputs.causal else riffs.WIDTH)


def input_rows(
    analysis: SongAnalysis, guide: Array | Riff, steps: Array | slice = slice(None)
) -> Array:
    """With a groove's table or a riff; the channels of the other are zero."""
    band = analysis.rows[steps]
    start = band.shape[1]
    riff_width = 0 if analysis.profile is None else riffs.WIDTH
    size = start + grooves.WIDTH + riff_width
    rows = np.zeros((len(band), size), np.float32)
    rows[:, :start] = band
    if isinstance(guide, Riff):
        rows[:, start + grooves.WIDTH :] = guide.rows[steps]
    else:
        rows[:, start : start + grooves.WIDTH] = grooves.inputs(guide)[analysis.bars.slots[steps]]
    return rows


def _some_bars(
    analysis: SongAnalysis, played: Played, rng: np.random.Generator
) -> tuple[Played, Array]:
    """A few bars of a line, as a user might give them, and (steps,) whether each is in those."""
    bars = analysis.bars.of_step
    first = bars[played.steps[0] if rng.random() < 0.5 else rng.choice(played.steps)]
    within = (bars >= first) & (bars < first + rng.choice([GIVEN_BARS // 2, GIVEN_BARS, 16]))
    given = within[played.steps]
    return Played(played.steps[given], played.notes[given]), within


def _player_examples(
    harmony: Harmony, training: Training, version: Version
) -> list[Arguments | grooves.SongGroove]:
    rng = version.rng
    analysis = analyse(harmony, version.song, hindsight=harmony.causal and rng.random() < _CHARTED)
    played = Played.of(analysis.song.bass, analysis.grid)
    if not len(played.steps):
        return []
    targets = played.targets(analysis)
    table = grooves.measured(targets, analysis)
    song_groove = grooves.SongGroove.of(table, analysis, version.is_whole)
    targets[:, Output.REST] = training.threshold

    def excerpts(guide: Array | Riff, steps: Array, boost: float) -> Arguments:
        """As one sequence: where it jumps, the state is no stranger than after corruption."""
        feedback = player.corrupted_feedback(targets, training.corruption, rng)
        chosen, weight = version.draw(math.ceil(len(steps) / _EXCERPT), boost)
        steps = steps[np.isin(np.arange(len(steps)) // _EXCERPT, chosen)]
        rows = input_rows(analysis, guide, steps)
        return {"u": rows, "y": targets[steps], "feedback": feedback[steps], "weights": weight}

    if harmony.causal and rng.random() < _WITHOUT_GROOVE:
        table = np.zeros_like(table)  # as a live player has, unless it is told a style
    found: list[Arguments | grooves.SongGroove] = [
        song_groove,
        excerpts(table, np.arange(len(targets)), 1),
    ]
    given, is_given = _some_bars(analysis, played, rng)
    if harmony.causal or is_given.all():
        return found
    riff = Riff.of(analysis, given)
    echoes = riff.notes[played.steps]
    right = ((echoes["pitch"] - played.notes["pitch"]) % 12 == 0) & (echoes["velocity"] > 0)
    targets[played.steps, Output.ECHO] = right
    return [*found, excerpts(riff, np.flatnonzero(~is_given), 0.5)]


def player_examples(
    harmony: Harmony, training_set: TrainingSet, song_grooves: list[grooves.SongGroove]
) -> Iterator[Arguments]:
    """Single sequences, teacher-forced. It adds to `song_grooves` on the way."""
    for found in training_set.examples(
        "player", partial(_player_examples, harmony, training_set.training)
    ):
        if isinstance(found, grooves.SongGroove):
            song_grooves.append(found)
        else:
            yield found
