"""Training and sweeping the thesis's network."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache

import torch

from tasks.bass import scores
from tasks.bass.corpus import Corpus
from tasks.bass.song import Song
from tasks.bass.style import Style
from tasks.bass.task import BassSettings, BassTask, Evaluation, announce, require_validation
from tasks.bass.thesis.encoding import BASS_CHANNELS, DURATIONS, Encoding
from tasks.bass.thesis.model import ThesisBassist, likelihood, lines_of, teacher_forced
from tasks.bass.thesis.sampling import Sampling
from tasks.common import networks
from tasks.common.networks import Arguments
from tasks.common.results import Row
from tasks.common.task import Progress, Refit, Search
from tasks.common.trainers import Trainer

_TRANSLATED = "input_scaling", "bass_scaling", "drum_scaling", "alpha", "duration_alpha"


@dataclass
class DrawSettings:
    power: float
    argmax: bool


@dataclass
class EncodingSettings:
    chords: bool
    transpose: bool
    rest_first: bool


@dataclass(kw_only=True)
class ThesisSettings(BassSettings):
    """conf/bass/model/thesis.yaml explains them."""

    sampler: DrawSettings
    encoding: EncodingSettings


def _network(encoding: Encoding, model: Arguments) -> Arguments:
    """`model` in the library's terms: a scaling for each input, and an alpha for each output."""
    for name in _TRANSLATED:
        if not isinstance(model[name], int | float):
            raise ValueError(f"model.{name} must be a number, got {model[name]!r}")
    band = [1] * encoding.band_channels
    band[1] = model["drum_scaling"]
    relative = band + [model["bass_scaling"]] * BASS_CHANNELS
    pitch_alphas = [model["alpha"]] * (encoding.outputs - DURATIONS)
    return {name: value for name, value in model.items() if name not in _TRANSLATED} | {
        "input_scaling": [model["input_scaling"] * factor for factor in relative],
        "alpha": pitch_alphas + [model["duration_alpha"]] * DURATIONS,
        "feedback_size": encoding.outputs if model["feedback_scaling"] else 0,
    }


class ThesisTask(BassTask[ThesisSettings, ThesisBassist]):
    schema = ThesisSettings

    def fit(self, data: Corpus, trainer: Trainer) -> Refit[ThesisBassist]:
        announce(data)
        settings = self.settings
        encoding = Encoding.of(data.train, **asdict(settings.encoding))
        sampling = Sampling(encoding, settings.sampler.power, settings.sampler.argmax)
        network = _network(encoding, settings.model)
        esn = networks.build(encoding.inputs, encoding.outputs, network, settings.device)
        examples = teacher_forced(encoding, data.train)
        trainer.fit(esn, examples._asdict())
        frequencies = torch.cat(examples.y).mean(0).tolist()
        bassist = ThesisBassist(esn, sampling, frequencies)
        return Refit(bassist, bassist)

    def evaluate(self, name: str, bassist: ThesisBassist, songs: Sequence[Song]) -> Evaluation:
        return Evaluation(songs, bassist.play(songs, Style()), [], bassist.likelihoods(songs))

    def search(self, data: Corpus) -> Search[ThesisSettings]:
        require_validation(data)
        encoding = Encoding.of(data.train, **asdict(self.settings.encoding))
        train = teacher_forced(encoding, data.train)
        valid = teacher_forced(encoding, data.valid)
        bands = [encoding.band(song) for song in data.valid]
        sampling_of = cache(Sampling)  # equal samplers must be one, to share a batch

        def score(tokens: Sequence[torch.Tensor], _: object) -> dict[str, float]:
            return scores.mean_scores(lines_of(encoding, data.valid, tokens), data.valid)

        def search(batch: Sequence[ThesisSettings], progress: Progress) -> list[Row]:
            samplings = {}
            grid = []
            for settings in batch:
                sampling = sampling_of(encoding, settings.sampler.power, settings.sampler.argmax)
                samplings[sampling.sampler] = sampling
                grid.append(_network(encoding, settings.model) | {"sampler": sampling.sampler})
            return networks.sweep(
                encoding.inputs,
                encoding.outputs,
                grid,
                self.settings.device,
                train=train._asdict(),
                valid=(bands, valid.y),
                score=score,
                maximize=True,
                measure=lambda esn, sampler: likelihood(esn, samplings[sampler], valid),
                progress=progress,
            )

        return search

    def steps(self, data: Corpus) -> int:
        return data.train_steps
