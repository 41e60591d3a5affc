"""The thesis's network: it hears step n, and draws the bass's pitch and duration for step n + 1."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

import reservoir_torch as rt
from tasks.bass import scores
from tasks.bass.corpus import Corpus
from tasks.bass.song import Song
from tasks.bass.thesis.encoding import BASS_CHANNELS, DURATIONS, Encoding
from tasks.common import networks
from tasks.common.grid import Config
from tasks.midi import Notes

# Clipped scores call some real notes impossible, so the likelihood mixes in this much of chance.
_FLOOR = 1e-3


def _sizes(encoding: Encoding) -> tuple[int, int]:
    return encoding.band_channels + BASS_CHANNELS, encoding.pitches + DURATIONS


def _settings(encoding: Encoding, model: Config) -> Config:
    """The `model` of a config in the library's terms."""
    settings = dict(model)
    own = ("input_scaling", "bass_scaling", "drum_scaling", "alpha", "duration_alpha")
    for name in own:
        if not isinstance(model[name], int | float):
            raise ValueError(f"model.{name} must be a number, got {model[name]!r}")
    scale, bass, drums, alpha, duration_alpha = map(settings.pop, own)
    shares = [1, drums] + [1] * (encoding.band_channels - 2) + [bass] * BASS_CHANNELS
    return settings | {
        "input_scaling": [scale * share for share in shares],
        "alpha": [alpha] * encoding.pitches + [duration_alpha] * DURATIONS,
        "feedback_size": _sizes(encoding)[1] if model["feedback_scaling"] else 0,
    }


def _sampler(encoding: Encoding, power: float, argmax: bool) -> rt.Sampler:
    pitch, duration = encoding.embeddings().split([encoding.pitches, DURATIONS])
    rule: Config = {"temperature": 0} if argmax else {"power": power}
    return rt.Sampler(
        [rt.Head(len(pitch), pitch, rest=0, **rule), rt.Head(DURATIONS, duration, **rule)]
    )


def _examples(encoding: Encoding, songs: Sequence[Song]) -> tuple[list[Tensor], list[Tensor]]:
    targets = [encoding.targets(song) for song in songs]
    pairs = zip(songs, targets, strict=True)
    return [encoding.forced(encoding.band(song), bass) for song, bass in pairs], targets


def _log_likelihood(outputs: Tensor, targets: Tensor, sampler: rt.Sampler) -> float:
    """Nats a step, for the real pitch or rest and, with a pitch, its duration."""
    total = 0.0
    truths = targets.split([head.size for head in sampler.heads], 1)
    for chances, truth in zip(sampler.probabilities(outputs.cpu()), truths, strict=True):
        real = (chances * truth).sum(1)[truth.any(1)]
        total += float(((1 - _FLOOR) * real + _FLOOR / truth.shape[1]).double().log().sum())
    return total / len(targets)


def _forced_likelihood(esn: rt.ESN, sampler: Any, examples: Any) -> dict[str, float]:
    outputs = torch.cat(esn.predict(examples[0], teacher=examples[1]))
    return {"log_likelihood": _log_likelihood(outputs, torch.cat(examples[1]), sampler)}


@dataclass(frozen=True)
class ThesisBassist:
    esn: rt.ESN
    encoding: Encoding
    sampling: Config
    frequencies: Sequence[float]  # of each output in training

    @classmethod
    def fit(cls, config: Config, songs: Sequence[Song]) -> Self:
        encoding = Encoding.of(songs, **config["encoding"])
        _sampler(encoding, **config["sampler"])  # refused before the work, if it is wrong
        inputs, targets = _examples(encoding, songs)
        esn = networks.build(
            *_sizes(encoding), _settings(encoding, config["model"]), config["device"]
        )
        frequencies = torch.cat(targets).mean(0).tolist()
        return cls(esn.fit(inputs, targets), encoding, config["sampler"], frequencies)

    @staticmethod
    def search(
        configs: Sequence[Config], corpus: Corpus, progress: Callable[[int], None]
    ) -> list[networks.Row]:
        encoding = Encoding.of(corpus.train, **configs[0]["encoding"])
        sampler = cache(lambda **options: _sampler(encoding, **options))
        forced = _examples(encoding, corpus.valid)

        def score(tokens: Sequence[Tensor], _: object) -> dict[str, float]:
            lines = [encoding.line(*pair) for pair in zip(corpus.valid, tokens, strict=True)]
            return scores.mean_scores(lines, corpus.valid)

        return networks.sweep(
            *_sizes(encoding),
            [
                _settings(encoding, c["model"]) | {"sampler": sampler(**c["sampler"])}
                for c in configs
            ],
            configs[0]["device"],
            train=_examples(encoding, corpus.train),
            valid=([encoding.band(song) for song in corpus.valid], forced[1]),
            score=score,
            maximize=True,
            measure=lambda esn, sampler: _forced_likelihood(esn, sampler, forced),
            progress=progress,
        )

    @property
    def sampler(self) -> rt.Sampler:
        return _sampler(self.encoding, **self.sampling)

    def play(self, songs: Sequence[Song]) -> list[Notes]:
        tokens = self.esn.predict(
            [self.encoding.band(song) for song in songs], sampler=self.sampler
        )
        return [self.encoding.line(*pair) for pair in zip(songs, tokens, strict=True)]

    def likelihoods(self, songs: Sequence[Song]) -> dict[str, float]:
        """Teacher-forced, beside that of drawing each note as often as it came in training."""
        examples = _examples(self.encoding, songs)
        targets = torch.cat(examples[1])
        unigram = torch.tensor(self.frequencies).expand_as(targets)
        baseline = _log_likelihood(unigram, targets, _sampler(self.encoding, 1, False))
        found = _forced_likelihood(self.esn, self.sampler, examples)
        return found | {"unigram_log_likelihood": baseline}

    def activations(self, song: Song) -> np.ndarray:
        (inputs,), (targets,) = _examples(self.encoding, [song])
        fed = torch.nn.functional.pad(targets[:-1], (0, 0, 1, 0))
        reservoir = self.esn.reservoir
        return reservoir(inputs, feedback=fed[:, : reservoir.feedback_size])[0].cpu().numpy()

    def metadata(self) -> Config:
        return {
            "encoding": asdict(self.encoding),
            "sampling": self.sampling,
            "frequencies": self.frequencies,
        }
