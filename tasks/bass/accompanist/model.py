"""The accompanist: a harmony network proposes pitches, and an ESN plays in a closed loop."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy import ndarray as Array
from torch import Tensor

import reservoir_torch as rt
from tasks import midi
from tasks.bass import scores
from tasks.bass.accompanist import player
from tasks.bass.accompanist.context import Context
from tasks.bass.accompanist.grid import Grid
from tasks.bass.accompanist.harmony import Harmony
from tasks.bass.accompanist.inputs import PAST_ONLY, WHOLE_SONG
from tasks.bass.corpus import Corpus
from tasks.bass.song import Song
from tasks.bass.style import Style
from tasks.common import networks
from tasks.common.grid import Config
from tasks.midi import Notes

Register = tuple[int, int, int]

_LOWEST_BASS = 28  # the open E string
_SHORT_SONG = 1024  # steps; anything shorter does not count as a whole song
_VELOCITY = 96
_SPARSEST = 32  # sixteenths to a note
_MOST_DENSITY = 10


class Heard(NamedTuple):
    """A song as the closed loop gets it."""

    song: Song
    grid: Grid
    times: Array  # at which the steps are played
    keys: Array  # the candidates
    rows: Array
    may_play: Array

    def line(self, tokens: Tensor, register: Register, velocities: Array | None = None) -> Notes:
        _, candidate, length = tokens.numpy(force=True).T
        steps = np.flatnonzero((candidate >= 0) & self.may_play)
        pitches = [register[1]]
        for key in self.keys[steps, candidate[steps]].tolist():
            pitches.append(player.place(key, pitches[-1], register))
        starts = self.times[steps]
        limits = np.append(starts[1:], self.song.steps + 1)[: len(starts)]
        ends = np.minimum(starts + player.LENGTHS[length[steps]], limits)
        loudness = _VELOCITY if velocities is None else velocities[steps]
        return midi.make_notes(starts, ends, pitches[1:], loudness)


def _grid(song: Song, causal: bool) -> Grid:
    return Grid.straight(song) if causal else Grid.following(song)


def _listen(harmony: Harmony, song: Song) -> Heard:
    causal = harmony.inputs is PAST_ONLY
    context = Context.of(song, grid := _grid(song, causal), causal)
    keys, chances = harmony.rank(context)
    moved = np.diff(keys[:, 0], prepend=keys[0, 0]) != 0
    rows = player.input_rows(harmony.inputs, context, chances, moved)
    if causal:
        entry = grid.nearest(song.band["start"]).min(initial=len(grid))
        return Heard(song, grid, grid.times[:-1], keys, rows, context.rows > entry)
    may_play = context.rows >= grid.nearest(song.onsets[0])
    return Heard(song, grid, grid.as_played(song.onsets), keys, rows, may_play)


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
    context = Context.of(song, heard.grid, harmony.inputs is PAST_ONLY)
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
        weights, grids = _weights(songs, training["balance"]), [_grid(s, causal) for s in songs]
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

        heard, rng = [_listen(harmony, song) for song in songs], np.random.default_rng(0)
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


def _network(harmony: Harmony, config: Config) -> tuple[int, int, Config]:
    settings = config["model"] | {"feedback_size": player.FED}
    return player.input_size(harmony.inputs), player.OUTPUTS, settings


@dataclass(frozen=True)
class Accompanist:
    harmony: Harmony
    esn: rt.ESN
    touch: rt.Ridge  # how far a note's velocity is from the usual
    register: Register
    power: float
    learned: tuple[rt.Statistics | None, ...] = (None, None, None)  # by each network; not saved

    @property
    def causal(self) -> bool:
        return self.harmony.inputs is PAST_ONLY

    @classmethod
    def fit(cls, config: Config, songs: Sequence[Song], earlier: Self | None = None) -> Self:
        """Learn `songs`, on top of what `earlier` has just learned."""
        player.sampler(power := config["sampler"]["power"])  # if refused, then before the work
        known = earlier.learned if earlier else cls.learned
        harmony, register, examples, parts = Lessons.of(config, songs, known[0])
        esn = networks.build(*_network(harmony, config), config["device"])
        touch = rt.Ridge(esn.reservoir.input_size, 1, alpha=100)
        played = [pair for pair in zip(examples["u"], parts, strict=False) if len(pair[1].steps)]
        accents = touch.statistics(
            [rows[part.steps] for rows, part in played],
            [part.notes["velocity"] - part.notes["velocity"].mean() for _, part in played],
        )
        learned = (
            harmony.learned,
            networks.learn(esn.readout, esn.statistics(**examples), known[1]),
            networks.learn(touch, accents, known[2]),
        )
        return cls(harmony, esn, touch, earlier.register if earlier else register, power, learned)

    @staticmethod
    def search(
        configs: Sequence[Config], corpus: Corpus, progress: Callable[[int], None]
    ) -> list[networks.Row]:
        harmony, register, examples, _ = Lessons.of(configs[0], corpus.train)
        heard = [_listen(harmony, song) for song in corpus.valid]

        def score(tokens: Sequence[Tensor], _: object) -> dict[str, float]:
            lines = [one.line(drawn, register) for one, drawn in zip(heard, tokens, strict=True)]
            return scores.mean_scores(lines, corpus.valid)

        return networks.sweep(
            *_network(harmony, configs[0])[:2],
            [
                _network(harmony, c)[2] | {"sampler": player.sampler(**c["sampler"])}
                for c in configs
            ],
            configs[0]["device"],
            train=examples,
            valid=([one.rows for one in heard], [one.keys for one in heard]),
            score=score,
            maximize=True,
            progress=progress,
        )

    def styled(self, style: Style) -> tuple[rt.ESN, rt.Sampler]:
        esn = self.esn if style.density == 1 else player.with_density(self.esn, style.density)
        # Cubed, so that 2 is audibly freer, and 4 draws each note about as often as it is right.
        heat = min(style.temperature, 100) ** 3
        return esn, player.sampler(self.power / heat if heat else np.inf)

    def velocities(self, rows: Array) -> Array:
        weight, bias = (part.numpy(force=True) for part in (self.touch.weight, self.touch.bias))
        return (_VELOCITY + np.einsum("ij,j->i", rows, weight[0]) + bias).round().clip(40, 127)

    def play(self, songs: Sequence[Song], style: Style) -> list[Notes]:
        heard, (esn, sampler) = [_listen(self.harmony, song) for song in songs], self.styled(style)
        tokens = esn.predict([one.rows for one in heard], sampler=sampler, seed=style.seed)
        lines = []
        for one, drawn in zip(heard, tokens, strict=True):
            line = one.line(drawn, self.register, self.velocities(one.rows))
            # Under some bands a real bassist would stay out, but this one was asked to play.
            too_few = len(line) < min(one.song.steps / _SPARSEST, len(one.song.onsets))
            if too_few and 1 <= style.density < _MOST_DENSITY and not self.causal:
                (line,) = self.play([one.song], replace(style, density=style.density * 1.2))
            lines.append(line)
        return lines

    def activations(self, song: Song) -> Array:
        heard = _listen(self.harmony, song)
        targets = player.Played.of(song.bass, heard.grid).targets(heard.keys, 0)
        fed = player.corrupted_feedback(targets, 0, np.random.default_rng(0))
        states = self.esn.reservoir(heard.rows, feedback=fed)[0].numpy(force=True)
        return states[heard.grid.nearest(np.arange(song.steps)).clip(0, len(states) - 1)]

    def stored(self) -> tuple[dict[str, Any], Config]:
        modules = {"harmony": self.harmony.esn, "player": self.esn, "touch": self.touch}
        return modules, {"causal": self.causal, "register": self.register, "power": self.power}

    @classmethod
    def restore(cls, modules: Mapping[str, Any], settings: Config) -> Self:
        harmony = Harmony(modules["harmony"], PAST_ONLY if settings["causal"] else WHOLE_SONG)
        low, middle, high = map(int, settings["register"])
        if not 0 <= low <= high - 11 <= 116:
            raise ValueError("its register is not an octave or more of MIDI pitches")
        power = float(settings["power"])
        return cls(harmony, modules["player"], modules["touch"], (low, middle, high), power)
