"""The accompanist: a harmony network proposes pitches, and an ESN plays in a closed loop."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy import ndarray as Array
from torch import Tensor

import reservoir_torch as rt
from tasks.bass import scores
from tasks.bass.accompanist import player
from tasks.bass.accompanist.harmony import Harmony
from tasks.bass.accompanist.inputs import PAST_ONLY, WHOLE_SONG
from tasks.bass.accompanist.lessons import Lessons
from tasks.bass.accompanist.listening import VELOCITY, Heard, Register, listen
from tasks.bass.corpus import Corpus, load
from tasks.bass.song import Song
from tasks.bass.style import Style
from tasks.common import networks, trainers
from tasks.common.networks import Config
from tasks.midi import Notes

_SPARSEST = 32  # sixteenths to a note
_MOST_DENSITY = 10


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
    learned: tuple[rt.Statistics | None, ...] = (None, None)  # by `esn` and `touch`; not saved

    @classmethod
    def fit(cls, config: Config, songs: Sequence[Song], earlier: Self | None = None) -> Self:
        """Learn `songs`, on top of what `earlier` has just learned."""
        player.sampler(power := config["sampler"]["power"])  # if refused, then before the work
        _prepared.cache_clear()  # the sweep is over
        known = earlier.learned if earlier else cls.learned
        lessons = Lessons.of(config, songs, earlier.harmony.learned if earlier else None)
        harmony, register, examples, parts = lessons
        esn = networks.build(*_network(harmony, config), config["device"])
        touch = rt.Ridge(esn.reservoir.input_size, 1, alpha=100)
        played = [pair for pair in zip(examples["u"], parts, strict=False) if len(pair[1].steps)]
        accents = touch.statistics(
            [rows[part.steps] for rows, part in played],
            [part.notes["velocity"] - part.notes["velocity"].mean() for _, part in played],
        )
        learned = (
            networks.learn(esn.readout, trainers.statistics(esn, [examples]), known[0]),
            networks.learn(touch, accents, known[1]),
        )
        return cls(harmony, esn, touch, earlier.register if earlier else register, power, learned)

    @staticmethod
    def search(
        configs: Sequence[Config], corpus: Corpus, progress: Callable[[int], None]
    ) -> list[networks.Row]:
        shared = {
            key: configs[0][key] for key in ("data", "causal", "training", "harmony", "device")
        }
        (harmony, register, examples, _), heard = _prepared(json.dumps(shared))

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
        # Cubed, because the power is so high that halving it changes hardly a note.
        heat = min(style.temperature, 100) ** 3
        return esn, player.sampler(self.power / heat if heat else np.inf)

    def velocities(self, rows: Array) -> Array:
        weight, bias = (part.numpy(force=True) for part in (self.touch.weight, self.touch.bias))
        return (VELOCITY + np.einsum("ij,j->i", rows, weight[0]) + bias).round().clip(40, 127)

    def play(self, songs: Sequence[Song], style: Style) -> list[Notes]:
        return self._lines([listen(self.harmony, song) for song in songs], style)

    def _lines(self, heard: Sequence[Heard], style: Style) -> list[Notes]:
        esn, sampler = self.styled(style)
        tokens = esn.predict([one.rows for one in heard], sampler=sampler, seed=style.seed)
        lines = []
        for one, drawn in zip(heard, tokens, strict=True):
            line = one.line(drawn, self.register, self.velocities(one.rows))
            # Under some bands a real bassist would stay out, but this one was asked to play.
            too_few = len(line) < min(one.song.steps / _SPARSEST, len(one.song.onsets))
            if too_few and 1 <= style.density < _MOST_DENSITY and not self.harmony.causal:
                (line,) = self._lines([one], replace(style, density=style.density * 1.2))
            lines.append(line)
        return lines

    def activations(self, song: Song) -> Array:
        heard = listen(self.harmony, song)
        targets = player.Played.of(song.bass, heard.grid).targets(heard.keys, 0)
        fed = player.corrupted_feedback(targets, 0, np.random.default_rng(0))
        states = self.esn.reservoir(heard.rows, feedback=fed)[0].numpy(force=True)
        return states[heard.grid.nearest(np.arange(song.steps)).clip(0, len(states) - 1)]

    def stored(self) -> tuple[dict[str, Any], Config]:
        modules = {"harmony": self.harmony.esn, "player": self.esn, "touch": self.touch}
        return modules, {
            "causal": self.harmony.causal,
            "register": self.register,
            "power": self.power,
        }

    @classmethod
    def restore(cls, modules: Mapping[str, Any], settings: Config) -> Self:
        harmony = Harmony(modules["harmony"], PAST_ONLY if settings["causal"] else WHOLE_SONG)
        low, middle, high = map(int, settings["register"])
        if not 0 <= low <= high - 11 <= 116:
            raise ValueError("its register is not an octave or more of MIDI pitches")
        power = float(settings["power"])
        return cls(harmony, modules["player"], modules["touch"], (low, middle, high), power)


@lru_cache(maxsize=1)
def _prepared(text: str) -> tuple[Lessons, list[Heard]]:
    """What the batches of a sweep share: the lessons, and the validation songs as heard."""
    config = json.loads(text)
    songs = load(config["data"])
    lessons = Lessons.of(config, songs.train)
    return lessons, [listen(lessons.harmony, song) for song in songs.valid]
