"""The thesis's network: it hears step n, and draws the bass's note for step n + 1."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

import reservoir_torch as rt
from tasks.bass.song import Song
from tasks.bass.style import Style
from tasks.bass.thesis.encoding import Encoding
from tasks.bass.thesis.sampling import Sampling
from tasks.common.models import About
from tasks.midi import Notes


class ForcedSongs(NamedTuple):
    """The inputs and targets of each song, with the real bass among the inputs."""

    u: list[Tensor]
    y: list[Tensor]


def teacher_forced(encoding: Encoding, songs: Sequence[Song]) -> ForcedSongs:
    targets = [encoding.targets(song) for song in songs]
    pairs = zip(songs, targets, strict=True)
    inputs = [encoding.forced(encoding.band(song), bass) for song, bass in pairs]
    return ForcedSongs(inputs, targets)


def likelihood(esn: rt.ESN, sampling: Sampling, songs: ForcedSongs) -> dict[str, float]:
    outputs = torch.cat(esn.predict(songs.u, teacher=songs.y))
    return {"log_likelihood": sampling.log_likelihood(outputs, torch.cat(songs.y))}


def lines_of(encoding: Encoding, songs: Sequence[Song], tokens: Sequence[Tensor]) -> list[Notes]:
    pairs = zip(songs, tokens, strict=True)
    return [encoding.line(song, drawn) for song, drawn in pairs]


@dataclass(frozen=True)
class ThesisBassist:
    esn: rt.ESN
    sampling: Sampling
    frequencies: Sequence[float]  # of each output in training

    def play(self, songs: Sequence[Song], style: Style) -> list[Notes]:
        style.refuse_name()
        if style.density != 1:
            raise ValueError("the thesis's model has no density to set")
        sampling = self.sampling
        power = self.sampling.power / (style.temperature or 1)
        argmax = sampling.argmax or style.temperature == 0
        sampler = replace(sampling, power=power, argmax=argmax).sampler
        bands = [sampling.encoding.band(song) for song in songs]
        tokens = self.esn.predict(bands, sampler=sampler, seed=style.seed)
        return lines_of(sampling.encoding, songs, tokens)

    def likelihoods(self, songs: Sequence[Song]) -> dict[str, float]:
        """Teacher-forced, beside that of drawing each note as often as it came in training."""
        examples = teacher_forced(self.sampling.encoding, songs)
        targets = torch.cat(examples.y)
        plain = replace(self.sampling, power=1)
        unigram = plain.log_likelihood(torch.tensor(self.frequencies).expand_as(targets), targets)
        return likelihood(self.esn, self.sampling, examples) | {"unigram_log_likelihood": unigram}

    def activations(self, song: Song) -> np.ndarray:
        (inputs,), (targets,) = teacher_forced(self.sampling.encoding, [song])
        fed = torch.nn.functional.pad(targets[:-1], (0, 0, 1, 0))
        reservoir = self.esn.reservoir
        return reservoir(inputs, feedback=fed[:, : reservoir.feedback_size])[0].cpu().numpy()

    def stored(self) -> tuple[rt.ESN, About]:
        return self.esn, {"sampling": asdict(self.sampling), "frequencies": self.frequencies}

    @classmethod
    def restore(cls, esn: rt.ESN, settings: About) -> Self:
        encoding = Encoding(**settings["sampling"]["encoding"])
        if not isinstance(esn, rt.ESN) or encoding.outputs != esn.readout.output_size:
            raise ValueError("its range of pitches does not match its network")
        sampling = Sampling(**settings["sampling"] | {"encoding": encoding})
        return cls(esn, sampling, settings["frequencies"])
