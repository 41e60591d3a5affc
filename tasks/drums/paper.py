"""Kiefer's experiment (NIME 2014, section 4.3), with the counts that he does not give."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray as Array
from scipy.ndimage import uniform_filter1d

from reservoir_torch import checks
from tasks import audio
from tasks.common import console, files, models, networks
from tasks.common.results import Metrics, Row, named, row_of
from tasks.common.task import Progress, Search, Settings, Task
from tasks.common.trainers import DIRECT, Trainer
from tasks.drums import synthetic
from tasks.drums.classifier.frontends import magnitudes

_RATE = 44100
_WINDOW = 64
_SLOT = 1250  # frames for each hit: eight fill his 10,000
_LONGEST = 520  # frames of a hit
_QUIET = 400  # frames of the silence that is judged before it
_TEACHER = 0.5
_SMOOTHING = 20  # frames
_RISE = 40  # frames
_SILENCE = 2


@dataclass
class RepetitionSettings:
    train: str | None
    repetitions: int
    noise: float

    def __post_init__(self) -> None:
        checks.within("data.repetitions", self.repetitions, 1, 2000)
        checks.within("data.noise", self.noise, 0.0, 1.0)


@dataclass(kw_only=True)
class PaperSettings(Settings):
    """conf/drums/model/paper.yaml explains them."""

    kind: str
    data: RepetitionSettings


class KicksAndSnares(NamedTuple):
    """The samples of each, in order of their names."""

    kicks: list[Array]
    snares: list[Array]


class _Outputs(NamedTuple):
    raw: Array
    smooth: Array  # under a moving average


class _Performance(NamedTuple):
    frames: torch.Tensor  # (slots * _SLOT, 32)
    teacher: Array  # (slots * _SLOT, 2)


def _perform(
    sounds: Sequence[Sequence[Array]], repetitions: int, noise: float, rng: np.random.Generator
) -> _Performance:
    """Each of two classes so many times, in random order, at random times that split frames."""
    order = rng.permutation(2 * repetitions)
    samples = rng.standard_normal((len(order), _SLOT * _WINDOW), np.float32) * noise
    teacher = np.zeros((len(order), _SLOT, 2))
    for slot, (turn, kind) in enumerate(zip(*np.divmod(order, 2), strict=True)):
        sound = sounds[kind][turn % len(sounds[kind])][: _LONGEST * _WINDOW]
        start = rng.integers((_QUIET + 100) * _WINDOW, (_SLOT - _LONGEST) * _WINDOW)
        samples[slot, start : start + len(sound)] = sound
        teacher[slot, start // _WINDOW : (start + len(sound)) // _WINDOW + 1, kind] = _TEACHER
    frames = magnitudes(torch.from_numpy(samples), _WINDOW, _WINDOW).flatten(0, 1)
    return _Performance(frames, teacher.reshape(-1, 2))


def _responses(smooth: Array, teacher: Array) -> tuple[Array, Array]:
    """The outputs' steepest rise in each hit and in each silence, and which of the three it is.

    At a leak of 0.001 the outputs' level remembers several hits; only their rise is of this one.
    """
    rises = (smooth - np.roll(smooth, _RISE, 0)).reshape(-1, _SLOT, 2)
    responses = []
    truth = []
    for rise, taught in zip(rises, teacher.reshape(-1, _SLOT, 2), strict=True):
        sounding = taught.any(1)
        start = sounding.argmax()
        for part in (rise[sounding], rise[start - _QUIET : start]):
            responses.append(part[part.sum(1).argmax()])
        truth += [taught[start].argmax(), _SILENCE]
    return np.array(responses), np.array(truth)


class _Recogniser:
    """A network trained on two sounds, with how its outputs rose for each of them."""

    def __init__(self, settings: PaperSettings, sounds: Sequence[Array], trainer: Trainer) -> None:
        self.sounds = sounds
        self.noise = settings.data.noise
        rng = np.random.default_rng(0)
        example = _perform([[sound] for sound in self.sounds], 4, self.noise, rng)
        self.esn = networks.build(_WINDOW // 2, 2, settings.model, settings.device)
        # The bias takes thousands of frames to soak in, so it hears the example twice beforehand.
        frames = example.frames.repeat(3, 1)
        washout = 2 * len(example.frames)
        teacher = np.tile(example.teacher, (3, 1))
        trainer.fit(self.esn, {"u": frames, "y": teacher, "washout": washout})
        self.state = self.esn.reservoir(frames[:washout])[1]
        responses, truth = _responses(self.outputs(example).smooth, example.teacher)
        self.unmix = np.linalg.pinv([responses[truth == kind].mean(0) for kind in (0, 1)])
        sizes = abs(responses.sum(1))
        self.threshold = np.sqrt(sizes[truth != _SILENCE].min() * sizes[truth == _SILENCE].max())

    @torch.no_grad()
    def outputs(self, performance: _Performance) -> _Outputs:
        raw = self.esn(performance.frames, self.state, step=0)[0].cpu().numpy()
        return _Outputs(raw, uniform_filter1d(raw, _SMOOTHING, 0, origin=(_SMOOTHING - 1) // 2))

    def errors(
        self, sounds: Sequence[Sequence[Array]], repetitions: int, seed: int
    ) -> dict[str, float]:
        performance = _perform(sounds, repetitions, self.noise, np.random.default_rng(seed))
        responses, truth = _responses(self.outputs(performance).smooth, performance.teacher)
        predicted = np.where(
            responses.sum(1) > self.threshold, (responses @ self.unmix).argmax(1), _SILENCE
        )
        wrong = predicted != truth
        return {
            "accuracy": float(1 - wrong.mean()),
            "hits": 2 * repetitions,
            "hit_errors": int(wrong[truth != _SILENCE].sum()),
            "silence_errors": int(wrong[truth == _SILENCE].sum()),
        }


def _named(word: str, paths: Sequence[Path], folder: Path) -> list[Array]:
    """The sounds that have `word` in their names."""
    sounds = []
    for path in paths:
        if word in str(path.relative_to(folder)).lower():
            samples, rate = audio.read(path)
            sounds.append(audio.resample(torch.from_numpy(samples), rate, _RATE).numpy())
    if len(sounds) < 2:
        raise ValueError(f"{folder} needs two or more files with {word} in their names")
    return sounds


class _Recognisers(NamedTuple):
    kick_snare: _Recogniser
    two_kicks: _Recogniser


class PaperTask(Task[PaperSettings, KicksAndSnares, _Recognisers]):
    schema = PaperSettings
    metric = "accuracy"
    maximize = True

    @staticmethod
    def prepare(data: RepetitionSettings) -> KicksAndSnares:
        if data.train is None:
            rng = np.random.default_rng(0)
            kicks = [synthetic.hit("kick", rng) for _ in range(3)]
            snares = [synthetic.hit("snare", rng) for _ in range(3)]
            return KicksAndSnares(kicks, snares)
        folder = Path(data.train).expanduser()
        paths = audio.find_files(folder)
        return KicksAndSnares(_named("kick", paths, folder), _named("snare", paths, folder))

    def fit(self, data: KicksAndSnares, trainer: Trainer) -> _Recognisers:
        console.say("Training two networks, each on four hits of two sounds")
        return _Recognisers(
            kick_snare=_Recogniser(self.settings, [data.kicks[0], data.snares[0]], trainer),
            two_kicks=_Recogniser(self.settings, data.kicks[:2], trainer),
        )

    def save(self, data: KicksAndSnares, model: _Recognisers, path: Path) -> None:
        models.save(model.kick_snare.esn, path, "paper's recognition", {})

    def score(self, data: KicksAndSnares, model: _Recognisers, folder: Path) -> Metrics:
        kicks, snares = data
        repetitions = self.settings.data.repetitions
        tests = {
            "kick_snare": model.kick_snare.errors([kicks[:1], snares[:1]], repetitions, seed=2),
            "two_kicks": model.two_kicks.errors([kicks[:1], kicks[1:2]], repetitions, seed=2),
            "unseen": model.kick_snare.errors([kicks[1:], snares[1:]], repetitions, seed=2),
        }
        _draw(folder / "figure7.png", model.kick_snare)
        rows = [[name, *counts.values()] for name, counts in tests.items()]
        console.show_table(["test", *tests["unseen"]], rows)
        console.say(
            "Each hit follows a silence, which is judged too: always saying silence scores 0.5."
        )
        is_synthetic = self.settings.data.train is None
        if is_synthetic:
            console.say("These drums are synthetic. For his, give data.train=FOLDER.")
        metrics: Metrics = {"synthetic": is_synthetic, "baseline_accuracy": 0.5}
        for name, counts in tests.items():
            metrics |= named(name, counts)
        return metrics

    def shared(self) -> dict[str, object]:
        return super().shared() | {"model": self.settings.model}

    def search(self, data: KicksAndSnares) -> Search[PaperSettings]:
        """Other repetitions than the test's, of the sounds that were learned."""
        recogniser = _Recogniser(self.settings, [data.kicks[0], data.snares[0]], DIRECT)
        counts = recogniser.errors([data.kicks[:1], data.snares[:1]], repetitions=20, seed=1)

        def search(batch: Sequence[PaperSettings], progress: Progress) -> list[Row]:
            progress(len(batch))
            return [row_of({"accuracy": counts["accuracy"]}) for _ in batch]

        return search


def _draw(path: Path, recogniser: _Recogniser) -> None:
    sounds = [[sound] for sound in recogniser.sounds]
    performance = _perform(sounds, 4, recogniser.noise, np.random.default_rng(3))
    raw, smooth = recogniser.outputs(performance)
    rise = (smooth - np.concatenate([smooth[:_RISE], smooth[:-_RISE]])) @ recogniser.unmix
    panels = {"teacher": performance.teacher, "output": raw, "moving average": smooth}
    with files.figure(path, 10, 8) as drawing:
        top, *rest = drawing.subplots(5, sharex=True)
        top.imshow(
            np.log1p(performance.frames.numpy().T), origin="lower", aspect="auto", cmap="Greys"
        )
        top.set(
            ylabel="FFT bin", title="Recognition of drum samples, on repetitions not trained on"
        )
        for axes, (name, lines) in zip(
            rest, (panels | {"its rise, unmixed": rise}).items(), strict=True
        ):
            axes.plot(lines, linewidth=1, label=["kick", "snare"])
            axes.set_ylabel(name)
        rest[0].legend(loc="upper left")
        rest[-1].set_xlabel("frame")
