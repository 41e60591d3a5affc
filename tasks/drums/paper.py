"""Kiefer's experiment (NIME 2014, section 4.3), with the counts that he does not give."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy import ndarray as Array
from scipy.ndimage import uniform_filter1d

from reservoir_torch import checks
from tasks import audio
from tasks.common import console, files, models, networks, trainers
from tasks.common.app import Experiment, one_by_one
from tasks.common.networks import Config, named
from tasks.drums import synthetic
from tasks.drums.classifier.frontends import magnitudes

_RATE = 44100
_WINDOW = 64
_SLOT = 1250  # frames for each hit: eight fill his 10,000
_LONGEST, _QUIET = 520, 400  # frames of a hit, and of the silence that is judged before it
_TEACHER = 0.5
_SMOOTHING, _RISE = 20, 40  # frames
_SILENCE = 2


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
        start = (sounding := taught.any(1)).argmax()
        for part in (rise[sounding], rise[start - _QUIET : start]):
            responses.append(part[part.sum(1).argmax()])
        truth += [taught[start].argmax(), _SILENCE]
    return np.array(responses), np.array(truth)


@dataclass
class _Recogniser:
    """A network trained on two sounds, with how its outputs rose for each of them."""

    config: Config
    sounds: Sequence[Array]

    def __post_init__(self) -> None:
        self.noise = checks.within("data.noise", self.config["data"]["noise"], 0.0, 1.0)
        rng = np.random.default_rng(0)
        lesson = _perform([[sound] for sound in self.sounds], 4, self.noise, rng)
        self.esn = networks.build(_WINDOW // 2, 2, self.config["model"], self.config["device"])
        # The bias takes thousands of frames to soak in, so it hears the lesson twice beforehand.
        frames = lesson.frames.repeat(3, 1)
        washout = 2 * len(lesson.frames)
        trainers.fit(self.esn, u=frames, y=np.tile(lesson.teacher, (3, 1)), washout=washout)
        self.state = self.esn.reservoir(frames[:washout])[1]
        responses, truth = _responses(self.outputs(lesson)[1], lesson.teacher)
        self.unmix = np.linalg.pinv([responses[truth == kind].mean(0) for kind in (0, 1)])
        sizes = abs(responses.sum(1))
        self.threshold = np.sqrt(sizes[truth != _SILENCE].min() * sizes[truth == _SILENCE].max())

    @torch.no_grad()
    def outputs(self, performance: _Performance) -> tuple[Array, Array]:
        """As they are, and under a moving average."""
        raw = self.esn(performance.frames, self.state, step=0)[0].cpu().numpy()
        return raw, uniform_filter1d(raw, _SMOOTHING, 0, origin=(_SMOOTHING - 1) // 2)

    def errors(
        self, sounds: Sequence[Sequence[Array]], repetitions: int, seed: int
    ) -> dict[str, Any]:
        performance = _perform(sounds, repetitions, self.noise, np.random.default_rng(seed))
        responses, truth = _responses(self.outputs(performance)[1], performance.teacher)
        said = np.where(
            responses.sum(1) > self.threshold, (responses @ self.unmix).argmax(1), _SILENCE
        )
        wrong = said != truth
        return {
            "accuracy": float(1 - wrong.mean()),
            "hits": 2 * repetitions,
            "hit_errors": int(wrong[truth != _SILENCE].sum()),
            "silence_errors": int(wrong[truth == _SILENCE].sum()),
        }


def _sounds(source: object) -> list[list[Array]]:
    """The kicks and the snares, in order of their names."""
    if source is None:
        rng = np.random.default_rng(0)
        return [[synthetic.hit(label, rng) for _ in range(3)] for label in ("kick", "snare")]
    folder = Path(str(source)).expanduser()
    paths = audio.find_files(folder)
    found = []
    for word in ("kick", "snare"):
        own = [path for path in paths if word in str(path.relative_to(folder)).lower()]
        if len(own) < 2:
            raise ValueError(f"{folder} needs two or more files with {word} in their names")
        read = [(torch.from_numpy(samples), rate) for samples, rate in map(audio.read, own)]
        found.append([audio.resample(samples, rate, _RATE).numpy() for samples, rate in read])
    return found


def _validate(config: Config) -> dict[str, float]:
    """Other repetitions than the test's, of the sounds that were learned."""
    kicks, snares = _sounds(config["data"]["train"])
    found = _Recogniser(config, [kicks[0], snares[0]]).errors([kicks[:1], snares[:1]], 20, 1)
    return {"accuracy": found["accuracy"]}


def run(config: Config, folder: Path) -> dict[str, Any]:
    kicks, snares = _sounds(config["data"]["train"])
    repetitions = checks.within("data.repetitions", config["data"]["repetitions"], 1, 2000)
    different, similar = (_Recogniser(config, [kicks[0], other]) for other in (snares[0], kicks[1]))
    results = {
        "kick_snare": different.errors([kicks[:1], snares[:1]], repetitions, 2),
        "two_kicks": similar.errors([kicks[:1], kicks[1:2]], repetitions, 2),
        "unseen": different.errors([kicks[1:], snares[1:]], repetitions, 2),
    }
    models.save(different.esn, folder / "model.safetensors", "paper's recognition", {})
    _draw(folder / "figure7.png", different)
    console.show_table(["test", *results["unseen"]], ([k, *v.values()] for k, v in results.items()))
    console.say(
        "Each hit follows a silence, which is judged too: always saying silence scores 0.5."
    )
    metrics = {"synthetic": config["data"]["train"] is None, "baseline_accuracy": 0.5}
    if metrics["synthetic"]:
        console.say("These drums are synthetic. For his, give data.train=FOLDER.")
    for name, counts in results.items():
        metrics |= named(name, counts)
    return metrics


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


EXPERIMENT = Experiment("accuracy", True, run, one_by_one(_validate))
