"""From training songs to the examples that the closed loop is fitted to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt
from tasks.bass.accompanist import player
from tasks.bass.accompanist.context import Context
from tasks.bass.accompanist.harmony import Harmony
from tasks.bass.accompanist.inputs import PAST_ONLY, WHOLE_SONG
from tasks.bass.accompanist.listening import Heard, Register, grid_of, listen
from tasks.bass.song import Song
from tasks.common.networks import Config

_LOWEST_BASS = 28  # the open E string
_SHORT_SONG = 1024  # steps; anything shorter does not count as a whole song


def _weights(songs: Sequence[Song], balance: str) -> Array:
    """For each song, a weight for its steps; 1 on average."""
    if balance not in ("none", "song", "artist"):
        raise ValueError(f"training.balance must be none, song or artist; got {balance!r}")
    steps = np.array([song.steps for song in songs])
    weights = np.ones(len(songs)) if balance == "none" else 1 / steps.clip(_SHORT_SONG)
    if balance == "artist":
        artists = [song.name.rpartition("/")[0].partition("/")[0] for song in songs]
        counts = Counter(artists)
        weights /= [counts[artist] for artist in artists]
    return weights * steps.sum() / (weights @ steps)


def _as_trio(song: Song) -> Song:
    """With only the lowest of its busy parts, to show that a thin band needs as much bass."""
    parts, counts = np.unique(song.band["part"], return_counts=True)
    busy = [song.band[song.band["part"] == part] for part in parts[3 * counts >= counts.max()]]
    return replace(song, band=min(busy, key=lambda notes: float(np.median(notes["pitch"]))))


def _without_drums(harmony: Harmony, heard: Heard) -> Array:
    """The same rows, had there been no drums. The harmony does not listen to them."""
    song, rows = replace(heard.song, drums=heard.song.drums[:0]), heard.rows.copy()
    context = Context.of(song, heard.grid, harmony.causal)
    rhythm = context.read(harmony.inputs.rhythm)[:, 0]
    rows[:, : rhythm.shape[1]] = rhythm
    return rows


class Lessons(NamedTuple):
    """All of training that does not depend on the `model` part of the config."""

    harmony: Harmony
    register: Register
    examples: Config  # the arguments of `ESN.fit`
    parts: list[player.Played]

    @classmethod
    def of(
        cls, config: Config, songs: Sequence[Song], earlier: rt.Statistics | None = None
    ) -> Self:
        causal, training = config["causal"], config["training"]
        if not isinstance(causal, bool):
            raise ValueError(f"causal must be true or false, got {causal!r}")
        for name in ("threshold", "corruption", "without_drums"):
            if not isinstance(training[name], int | float) or not 0 <= training[name] <= 1:
                raise ValueError(f"training.{name} must be in [0, 1], got {training[name]!r}")
        if training["as_trio"]:
            songs = [
                *songs,
                *(_as_trio(song) for song in songs if len(np.unique(song.band["part"])) > 1),
            ]
        weights, grids = _weights(songs, training["balance"]), [grid_of(s, causal) for s in songs]
        parts = [player.Played.of(song.bass, grid) for song, grid in zip(songs, grids, strict=True)]
        notes = (
            (Context.of(song, grid, causal).at(part.steps), part.notes["pitch"], weight)
            for song, grid, part, weight in zip(songs, grids, parts, weights, strict=True)
            if len(part.steps)
        )
        inputs = PAST_ONLY if causal else WHOLE_SONG
        if not any(len(part.steps) for part in parts):
            raise ValueError("the bass never plays while the band does")
        harmony = Harmony.fit(inputs, notes, config["harmony"], config["device"], earlier)

        heard, rng = [listen(harmony, song) for song in songs], np.random.default_rng(0)
        pairs = zip(parts, heard, strict=True)
        targets = [part.targets(one.keys, training["threshold"]) for part, one in pairs]
        # Or it would learn that the bass rests whenever the drums do, as in most intros.
        again = np.flatnonzero(
            np.diff(np.ceil(np.arange(len(songs) + 1) * training["without_drums"]))
        )
        targets += [targets[n] for n in again]
        examples = {
            "u": [one.rows for one in heard] + [_without_drums(harmony, heard[n]) for n in again],
            "y": targets,
            "weights": np.concatenate([weights, weights[again]]),
            "feedback": [
                player.corrupted_feedback(y, training["corruption"], rng) for y in targets
            ],
        }
        pitches = np.concatenate([part.notes["pitch"] for part in parts])
        low, middle = np.percentile(pitches, [2, 50]).astype(int).tolist()
        low = min(max(low, _LOWEST_BASS), 103)
        return cls(harmony, (low, min(max(middle, low + 6), low + 18), low + 24), examples, parts)
