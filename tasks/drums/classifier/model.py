"""A trained classifier, and its file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

import reservoir_torch as rt
from reservoir_torch import checks
from tasks import audio
from tasks.common import models, networks
from tasks.drums import clips
from tasks.drums.classifier.frontends import Frontend
from tasks.drums.classifier.pooling import Pooling

SHIPPED = Path(__file__).parents[1] / "models" / "classifier.safetensors"

_TASK = "sound classifier"


class _Labelled(NamedTuple):
    label: str  # empty for silence
    confidence: float  # the chance that it is right, were all classes equally common


class Verdict(_Labelled):
    """Unpacks as `label, confidence`.

    Attributes:
        label: such as "kick"; empty for silence.
        confidence: the chance that it is right, were all classes equally common.
        kind: finer than the label, such as "open hihat", or else empty.
    """

    kind: str = ""

    def __new__(cls, label: str, confidence: float, kind: str = "") -> Self:
        verdict = super().__new__(cls, label, confidence)
        verdict.kind = kind
        return verdict

    def __repr__(self) -> str:
        return f"Verdict(label={self.label!r}, confidence={self.confidence}, kind={self.kind!r})"


SILENCE = Verdict("", 0.0)


class Kinds(NamedTuple):
    """The finer kinds of one label. Their readout sees the same pooled states as the labels'."""

    names: Sequence[str]
    readout: rt.Ridge


@dataclass(frozen=True)
class Classifier:
    """A front end, and a `network` that takes its frames and scores the `labels`."""

    frontend: Frontend
    network: rt.SequenceClassifier
    labels: Sequence[str]
    kinds: Mapping[str, Kinds] = field(default_factory=dict)

    @property
    def device(self) -> torch.device:
        """Where the network runs."""
        return self.network.readout.weight.device

    def __call__(self, samples: ArrayLike | Tensor, rate: int) -> Verdict:
        """The label of one sound: (samples,) or (samples, channels)."""
        rate = checks.within("the rate", int(rate), audio.RATES[0], audio.RATES[-1])
        sound = clips.cut(audio.mixed(audio.as_frames(samples)), rate, self.frontend.seconds)
        return self.judge([sound])[0] if sound else SILENCE

    def files(self, paths: Sequence[models.PathLike]) -> Iterator[Verdict | Exception]:
        """For each file its label, or why it cannot be read."""
        size = clips.batch_size(self.device)
        for batch in clips.read([Path(path) for path in paths], self.frontend.seconds, size):
            sounds = [content for content in batch if isinstance(content, clips.Sound)]
            verdicts = iter(self.judge(sounds))
            for content in batch:
                if isinstance(content, clips.Sound):
                    yield next(verdicts)
                elif content is None:
                    yield SILENCE
                else:
                    yield content

    def frames(self, sounds: Sequence[clips.Sound]) -> tuple[Tensor, Tensor | None]:
        """What `network` takes: (sounds, frames, channels), and the lengths (sounds,) or None."""
        batch = clips.stack(sounds, self.frontend.rate, self.frontend.seconds, self.device)
        lengths = self.frontend.lengths(batch)
        return self.frontend(batch), None if lengths is None else lengths.cpu()

    def judge(self, sounds: Sequence[clips.Sound]) -> list[Verdict]:
        """A verdict for each sound, as `clips.cut` and `clips.read` make them."""
        if not sounds:
            return []
        chances, kind_scores = self._outputs(sounds)
        confidences, winners = chances.max(1)
        best_kinds = {label: scores.argmax(1).tolist() for label, scores in kind_scores.items()}
        verdicts = []
        best = zip(winners.tolist(), confidences.tolist(), strict=True)
        for n, (winner, confidence) in enumerate(best):
            label = self.labels[winner]
            kind = self.kinds[label].names[best_kinds[label][n]] if label in self.kinds else ""
            verdicts.append(Verdict(label, confidence, kind))
        return verdicts

    def chances(self, sounds: Sequence[clips.Sound]) -> Tensor:
        """(sounds, labels) on the CPU. Each row sums to 1."""
        chances, _ = self._outputs(sounds)
        return chances

    @torch.no_grad()
    def _outputs(self, sounds: Sequence[clips.Sound]) -> tuple[Tensor, dict[str, Tensor]]:
        """On the CPU: the labels' chances, and by label the scores (sounds, kinds)."""
        network = self.network
        size = clips.batch_size(self.device)
        batches = []
        assert network.sharpness is not None
        for start in range(0, len(sounds), size):
            rows = network.pooled(*self.frames(sounds[start : start + size]))
            chances = (network.sharpness * network.readout(rows)).softmax(1)
            scores = [kinds.readout(rows) for kinds in self.kinds.values()]
            batches.append(torch.cat([chances, *scores], 1))
        # Joined, so that a GPU is waited for once.
        widths = [len(self.labels), *(len(kinds.names) for kinds in self.kinds.values())]
        chances, *scores = torch.cat(batches).cpu().split(widths, 1)
        return chances, dict(zip(self.kinds, scores, strict=True))

    def save(self, path: models.PathLike) -> None:
        """Write a safetensors file that `load` reads."""
        modules: dict[str, nn.Module] = {"network": self.network}
        modules |= {f"kinds{n}": kinds.readout for n, kinds in enumerate(self.kinds.values())}
        about = {
            "frontend": asdict(self.frontend),
            "labels": self.labels,
            "kinds": [[label, kinds.names] for label, kinds in self.kinds.items()],
        }
        models.save(modules, path, _TASK, about)

    @classmethod
    def load(cls, path: models.PathLike | None = None, device: str = "cpu") -> Self:
        """A file from `python -m tasks.drums`; the shipped model by default."""
        place = networks.find_device(device)
        with models.opened(path or SHIPPED, _TASK) as (modules, about):
            modules.to(place)
            network = modules["network"] if "network" in modules else _assembled(modules, about)
            checks.within("the sharpness", network.sharpness, 0.0, 1e6)
            kinds = {
                str(label): Kinds([str(name) for name in names], modules[f"kinds{n}"])
                for n, (label, names) in enumerate(about.get("kinds", []))
            }
            labels = [str(label) for label in about["labels"]]
            for names, readout in (Kinds(labels, network.readout), *kinds.values()):
                if len(names) != readout.output_size:
                    raise ValueError("the labels do not match the readout")
            model = cls(Frontend(**about["frontend"]), network, labels, kinds)
            # So that parts that do not fit each other fail here, where the file is named.
            model.judge([clips.Sound(np.ones(1, np.float32), model.frontend.rate)])
            return model


def _assembled(modules: nn.ModuleDict, about: Mapping[str, Any]) -> rt.SequenceClassifier:
    """Files of version 0.1 hold the network's parts one by one."""
    pooling = Pooling(**about["pooling"])
    centre = np.array(about["centre"], np.float32)
    spread = checks.within("the spread", about["spread"], 1e-9, 1e9)
    reservoir = cast(rt.Reservoir, modules["reservoir"])
    readout = cast(rt.Ridge, modules["readout"])
    scale = rt.Scale(centre, np.full_like(centre, spread))
    network = rt.SequenceClassifier(reservoir, readout, **asdict(pooling), normalise=scale)
    network.sharpness = about["sharpness"]
    return network
