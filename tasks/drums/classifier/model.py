"""A trained classifier, and its file."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

import reservoir_torch as rt
from tasks import audio
from tasks.common import checks, models, networks
from tasks.drums import clips
from tasks.drums.classifier.frontends import Frontend
from tasks.drums.classifier.pooling import Pooling, pooled

SHIPPED = Path(__file__).parents[1] / "models" / "classifier.safetensors"

_TASK = "sound classifier"


class Verdict(NamedTuple):
    label: str  # empty for silence
    confidence: float  # the chance that it is right, were all classes equally common


SILENCE = Verdict("", 0.0)


@dataclass(frozen=True)
class Classifier:
    frontend: Frontend
    centre: Tensor  # frames are fed as (frames - centre) / spread
    spread: float
    reservoir: rt.Reservoir
    pooling: Pooling
    readout: rt.Ridge
    labels: Sequence[str]
    sharpness: float  # of the softmax that turns scores into chances

    def __call__(self, samples: Any, rate: int) -> Verdict:
        """The label of one sound: (samples,) or (samples, channels)."""
        rate = checks.within("the rate", int(rate), audio.RATES[0], audio.RATES[-1])
        sound = clips.cut(audio.mixed(audio.as_frames(samples)), rate, self.frontend.seconds)
        return self.judge([sound])[0] if sound else SILENCE

    def files(self, paths: Sequence[models.PathLike]) -> Iterator[Verdict | Exception]:
        """For each file its label, or why it cannot be read."""
        for batch in clips.read([*map(Path, paths)], self.frontend.seconds):
            verdicts = iter(self.judge([one for one in batch if isinstance(one, clips.Sound)]))
            for one in batch:
                yield next(verdicts) if isinstance(one, clips.Sound) else one or SILENCE

    def judge(self, sounds: Sequence[clips.Sound]) -> list[Verdict]:
        if not sounds:
            return []
        confidences, winners = (part.tolist() for part in self.chances(sounds).max(1))
        return [Verdict(self.labels[w], c) for w, c in zip(winners, confidences, strict=True)]

    @torch.no_grad()
    def chances(self, sounds: Sequence[clips.Sound]) -> Tensor:
        """(sounds, labels)."""
        frontend, scores = self.frontend, []
        for start in range(0, len(sounds), clips.BATCH):
            some = sounds[start : start + clips.BATCH]
            frames = frontend(
                clips.stack(some, frontend.rate, frontend.seconds, self.centre.device)
            )
            (rows,) = pooled(self.reservoir, (frames - self.centre) / self.spread, [self.pooling])
            scores.append(self.readout(rows))
        return (self.sharpness * torch.cat(scores)).softmax(1).cpu()

    def save(self, path: models.PathLike) -> None:
        about = {
            "frontend": asdict(self.frontend),
            "pooling": asdict(self.pooling),
            "centre": self.centre.tolist(),
            **{name: getattr(self, name) for name in ("spread", "labels", "sharpness")},
        }
        models.save({"reservoir": self.reservoir, "readout": self.readout}, path, _TASK, about)

    @classmethod
    def load(cls, path: models.PathLike | None = None, device: str = "cpu") -> Self:
        """A file from `python -m tasks.drums`; the shipped model by default."""
        place = networks.find_device(device)
        with models.opened(path or SHIPPED, _TASK) as (modules, about):
            modules.to(place)
            model = cls(
                Frontend(**about["frontend"]),
                torch.tensor(about["centre"], dtype=torch.float32, device=place),
                checks.within("the spread", about["spread"], 1e-9, 1e9),
                modules["reservoir"],
                Pooling(**about["pooling"]),
                modules["readout"],
                [*map(str, about["labels"])],
                checks.within("the sharpness", about["sharpness"], 0.0, 1e6),
            )
            click = clips.Sound(np.ones(1, np.float32), model.frontend.rate)
            if model.chances([click]).shape != (1, len(model.labels)):
                raise ValueError("the labels do not match the readout")
            return model
