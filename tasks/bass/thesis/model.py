"""The thesis's network: it hears step n, and draws the bass's note for step n + 1."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Self

import numpy as np
import torch
from torch import Tensor

import reservoir_torch as rt
from tasks.bass import scores
from tasks.bass.corpus import Corpus
from tasks.bass.song import Song
from tasks.bass.style import Style
from tasks.bass.thesis.encoding import BASS_CHANNELS, DURATIONS, Encoding
from tasks.bass.thesis.sampling import Sampling
from tasks.common import networks, trainers
from tasks.common.networks import Config
from tasks.midi import Notes

Examples = tuple[list[Tensor], list[Tensor]]


def _sizes(encoding: Encoding) -> tuple[int, int]:
    return encoding.band_channels + BASS_CHANNELS, encoding.outputs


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
        "alpha": [alpha] * (encoding.outputs - DURATIONS) + [duration_alpha] * DURATIONS,
        "feedback_size": encoding.outputs if model["feedback_scaling"] else 0,
    }


def _examples(encoding: Encoding, songs: Sequence[Song]) -> Examples:
    targets = [encoding.targets(song) for song in songs]
    pairs = zip(songs, targets, strict=True)
    return [encoding.forced(encoding.band(song), bass) for song, bass in pairs], targets


def _likelihood(esn: rt.ESN, sampling: Sampling, examples: Examples) -> dict[str, float]:
    outputs = torch.cat(esn.predict(examples[0], teacher=examples[1]))
    return {"log_likelihood": sampling.log_likelihood(outputs, torch.cat(examples[1]))}


def _lines(encoding: Encoding, songs: Sequence[Song], tokens: Sequence[Tensor]) -> list[Notes]:
    pairs = zip(songs, tokens, strict=True)
    return [encoding.line(song, drawn) for song, drawn in pairs]


@dataclass(frozen=True)
class ThesisBassist:
    esn: rt.ESN
    sampling: Sampling
    frequencies: Sequence[float]  # of each output in training

    @classmethod
    def fit(cls, config: Config, songs: Sequence[Song]) -> Self:
        encoding = Encoding.of(songs, **config["encoding"])
        settings = _settings(encoding, config["model"])
        sampling = Sampling(encoding, **config["sampler"])
        esn = networks.build(*_sizes(encoding), settings, config["device"])
        inputs, targets = _examples(encoding, songs)
        return cls(
            trainers.fit(esn, u=inputs, y=targets), sampling, torch.cat(targets).mean(0).tolist()
        )

    @staticmethod
    def search(
        configs: Sequence[Config], corpus: Corpus, progress: Callable[[int], None]
    ) -> list[networks.Row]:
        encoding = Encoding.of(corpus.train, **configs[0]["encoding"])
        songs = corpus.valid
        shared = cache(Sampling)  # equal samplers must be one, to share a batch
        samplings = [shared(encoding, **config["sampler"]) for config in configs]
        owners = {sampling.sampler: sampling for sampling in samplings}
        forced = _examples(encoding, songs)
        bands = [encoding.band(song) for song in songs]

        return networks.sweep(
            *_sizes(encoding),
            [
                _settings(encoding, config["model"]) | {"sampler": sampling.sampler}
                for config, sampling in zip(configs, samplings, strict=True)
            ],
            configs[0]["device"],
            train=_examples(encoding, corpus.train),
            valid=(bands, forced[1]),
            score=lambda tokens, _: scores.mean_scores(_lines(encoding, songs, tokens), songs),
            maximize=True,
            measure=lambda esn, sampler: _likelihood(esn, owners[sampler], forced),
            progress=progress,
        )

    def play(self, songs: Sequence[Song], style: Style) -> list[Notes]:
        style.refuse_name()
        if style.density != 1:
            raise ValueError("the thesis's model has no density to set")
        sampling = self.sampling
        power = self.sampling.power / (style.temperature or 1)
        sampler = replace(
            sampling, power=power, argmax=sampling.argmax or not style.temperature
        ).sampler
        bands = [sampling.encoding.band(song) for song in songs]
        tokens = self.esn.predict(bands, sampler=sampler, seed=style.seed)
        return _lines(sampling.encoding, songs, tokens)

    def likelihoods(self, songs: Sequence[Song]) -> dict[str, float]:
        """Teacher-forced, beside that of drawing each note as often as it came in training."""
        examples = _examples(self.sampling.encoding, songs)
        targets = torch.cat(examples[1])
        plain = replace(self.sampling, power=1)
        unigram = plain.log_likelihood(torch.tensor(self.frequencies).expand_as(targets), targets)
        return _likelihood(self.esn, self.sampling, examples) | {"unigram_log_likelihood": unigram}

    def activations(self, song: Song) -> np.ndarray:
        (inputs,), (targets,) = _examples(self.sampling.encoding, [song])
        fed = torch.nn.functional.pad(targets[:-1], (0, 0, 1, 0))
        reservoir = self.esn.reservoir
        return reservoir(inputs, feedback=fed[:, : reservoir.feedback_size])[0].cpu().numpy()

    def stored(self) -> tuple[rt.ESN, Config]:
        return self.esn, {"sampling": asdict(self.sampling), "frequencies": self.frequencies}

    @classmethod
    def restore(cls, esn: rt.ESN, settings: Config) -> Self:
        encoding = Encoding(**settings["sampling"]["encoding"])
        if not isinstance(esn, rt.ESN) or encoding.outputs != esn.readout.output_size:
            raise ValueError("its range of pitches does not match its network")
        sampling = Sampling(**settings["sampling"] | {"encoding": encoding})
        return cls(esn, sampling, settings["frequencies"])
