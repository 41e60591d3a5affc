"""Train a transcriber, score it beside a baseline, and report."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.common import console, files, networks, results
from tasks.common.networks import Arguments
from tasks.common.results import Metrics, Row, named
from tasks.common.task import Progress, Refit, Search, Settings, Task
from tasks.common.trainers import DIRECT, Trainer
from tasks.drums.transcriber import dataset, descent, frontend, training
from tasks.drums.transcriber.dataset import AnnotatedSplits, TakeSettings
from tasks.drums.transcriber.descent import HiddenSettings
from tasks.drums.transcriber.hidden import LAYERS
from tasks.drums.transcriber.model import MODES, Transcriber, checked_delays
from tasks.drums.transcriber.takes import AnnotatedTake
from tasks.drums.transcriber.targets import OutputLayout

_READOUT = "alpha", "threshold"  # the keys of `model` that are not the reservoir's
_SECONDS_DRAWN = 8
_MOST_SCORED = 500  # training takes, where none is held out


@dataclass
class Delays:
    file: list[int]
    live: list[int]


@dataclass(kw_only=True)
class TranscriberSettings(Settings):
    """conf/drums/model/transcriber.yaml explains them."""

    kind: str
    data: TakeSettings
    delays: Delays
    hidden: HiddenSettings = field(default_factory=HiddenSettings)

    def __post_init__(self) -> None:
        checks.within("model.threshold", self.model["threshold"], 0.01, 0.99)
        checked_delays(asdict(self.delays))

    def reservoir(self) -> Arguments:
        return {key: value for key, value in self.model.items() if key not in _READOUT}


class _Learner:
    """Gathers what one reservoir makes of the takes; a model follows at any alpha and threshold."""

    def __init__(
        self, reservoir: rt.Reservoir, delays: Delays, hidden: HiddenSettings, data: AnnotatedSplits
    ) -> None:
        self.reservoir = reservoir
        self.delays = asdict(delays)
        self.hidden = hidden
        self.outputs = OutputLayout.taught_by([take.truth for take in data.train + data.valid])
        if not self.outputs.labels:
            raise ValueError("the training recordings have no hits")
        self.takes: list[AnnotatedTake] = []
        self.seen: dict[str, rt.Statistics] = {}
        self.layers: dict[str, dict[str, rt.Ridge]] = {}

    def learn(self, takes: Sequence[AnnotatedTake], trainer: Trainer) -> None:
        """Statistics add up, but hidden layers start again."""
        self.takes += takes
        for mode, delays in self.delays.items():
            if self.hidden.size:
                self.layers[mode] = descent.fit(
                    self.reservoir, delays, self.outputs, self.takes, self.hidden
                )
            else:
                new = training.statistics(
                    self.reservoir, delays, self.outputs.labels, takes, trainer
                )
                self.seen[mode] = self.seen[mode].merge(new) if mode in self.seen else new

    def model(self, settings: TranscriberSettings) -> Transcriber:
        labels = self.outputs.labels
        threshold = settings.model["threshold"]
        if self.layers:
            return Transcriber(
                reservoir=self.reservoir,
                readouts={mode: layers["readout"] for mode, layers in self.layers.items()},
                delays=self.delays,
                labels=labels,
                threshold=threshold,
                hidden={
                    mode: {name: layers[name] for name in LAYERS}
                    for mode, layers in self.layers.items()
                },
                kinds=self.outputs.kinds,
                measured=self.outputs.measured,
            )
        readouts = {
            mode: rt.Ridge(seen.features, seen.outputs, alpha=settings.model["alpha"]).solve(seen)
            for mode, seen in self.seen.items()
        }
        return Transcriber(self.reservoir, readouts, self.delays, labels, threshold)


class TranscriberTask(Task[TranscriberSettings, AnnotatedSplits, Refit[Transcriber]]):
    schema = TranscriberSettings
    metric = "mean_f"
    maximize = True

    @staticmethod
    def prepare(data: TakeSettings) -> AnnotatedSplits:
        return dataset.load(data)

    def fit(self, data: AnnotatedSplits, trainer: Trainer) -> Refit[Transcriber]:
        minutes = sum(take.seconds for take in data.train) / 60
        kind = "synthetic takes" if data.synthetic else "takes"
        console.say(f"Training on {len(data.train)} {kind} ({minutes:.1f} minutes)")
        return self._refit(self._learner(data), data, trainer)

    def _learner(self, data: AnnotatedSplits) -> _Learner:
        settings = self.settings
        reservoir = networks.reservoir(frontend.WIDTH, settings.reservoir(), settings.device)
        return _Learner(reservoir, settings.delays, settings.hidden, data)

    def _refit(
        self, learner: _Learner, data: AnnotatedSplits, trainer: Trainer
    ) -> Refit[Transcriber]:
        learner.learn(data.train, trainer)
        validated = learner.model(self.settings)
        if not data.valid:
            return Refit(validated, validated)
        learner.learn(data.valid, trainer)
        return Refit(validated, learner.model(self.settings))

    def save(self, data: AnnotatedSplits, model: Refit[Transcriber], path: Path) -> None:
        model.final.save(path)

    def score(self, data: AnnotatedSplits, model: Refit[Transcriber], folder: Path) -> Metrics:
        direct = networks.no_reservoir(frontend.WIDTH, model.final.reservoir.drive.device)
        linear = _Learner(direct, self.settings.delays, HiddenSettings(), data)
        baseline = self._refit(linear, data, DIRECT)

        splits = {"valid": data.valid, "test": data.test}
        splits = {name: takes for name, takes in splits.items() if takes}
        splits = splits or {"train": data.train[:_MOST_SCORED]}
        evaluations = [
            _evaluate(name, mode, model, takes, mode)
            for name, takes in splits.items()
            for mode in MODES
        ]
        for name, takes in splits.items():
            evaluations.append(_evaluate(name, "baseline", baseline, takes, "file"))
        last = list(splits)[-1]
        _draw(folder / "hits.png", model.for_split(last), splits[last][0])

        metrics: Metrics = {"synthetic": data.synthetic, "skipped_files": data.skipped.count}
        metrics |= _report(evaluations, folder)
        if data.synthetic:
            console.say(
                "These drums are synthetic. For real ones, give data.train or data.oneshots."
            )
        if last == "train":
            console.say("Nothing was held out, so these scores are on the training takes.")
        return metrics

    def shared(self) -> dict[str, object]:
        return super().shared() | {"reservoir": self.settings.reservoir()}

    def reservoir_key(self) -> str:
        return repr(self.settings.reservoir())

    def search(self, data: AnnotatedSplits) -> Search[TranscriberSettings]:
        if not data.valid:
            raise ValueError(
                "a sweep needs two or more recordings, and data.valid_fraction above 0"
            )
        learner = self._learner(data)
        learner.learn(data.train, DIRECT)

        def search(batch: Sequence[TranscriberSettings], progress: Progress) -> list[Row]:
            rows = []
            for settings in batch:
                scores = _scored(learner.model(settings), data.valid, "file")
                rows.append(results.row_of(scores.pooled))
            progress(len(batch))
            return rows

        return search

    def steps(self, data: AnnotatedSplits) -> int:
        return len(MODES) * sum(len(take.frames) for take in data.train)


class _Scores(NamedTuple):
    pooled: dict[str, float]  # of all the hits together
    recordings: list[Row]  # of each take that has a name


class _Evaluation(NamedTuple):
    split: str
    by: str  # a mode, or "baseline"
    scores: _Scores


def _scored(model: Transcriber, takes: Sequence[AnnotatedTake], mode: str) -> _Scores:
    labels = sorted({*model.labels, *(str(label) for take in takes for label in take.truth.labels)})
    tables = []
    recordings = []
    for take, hits in zip(takes, training.hits_of(model, takes, mode), strict=True):
        table = training.counts(hits, take.truth, labels)
        tables.append(table)
        if take.name:
            recordings.append({"recording": take.name, **training.f_measures(table, labels)})
    return _Scores(training.f_measures(np.sum(tables, 0), labels), recordings)


def _evaluate(
    split: str, by: str, model: Refit[Transcriber], takes: Sequence[AnnotatedTake], mode: str
) -> _Evaluation:
    return _Evaluation(split, by, _scored(model.for_split(split), takes, mode))


def _report(evaluations: Sequence[_Evaluation], folder: Path) -> dict[str, float]:
    """Shows the pooled scores and returns them, and writes those of each recording."""
    metrics: dict[str, float] = {}
    summary = []
    recordings = []
    for split, by, scores in evaluations:
        metrics |= named(split if by == "file" else f"{split}_{by}", scores.pooled)
        title = "ridge on frames" if by == "baseline" else by
        summary.append({"takes": split, "by": title, **scores.pooled})
        recordings += [{"set": split, "by": by, **row} for row in scores.recordings]
    if recordings:
        files.write_table(folder / "recordings.csv", recordings)
    columns = list({key: None for row in summary for key in row})
    console.show_table(columns, [[row.get(key, "") for key in columns] for row in summary])
    return metrics


def _draw(path: Path, model: Transcriber, take: AnnotatedTake) -> None:
    frames = take.frames[: _SECONDS_DRAWN * frontend.FRAME_RATE, : frontend.BANDS].astype(float)
    end = len(frames) / frontend.FRAME_RATE
    (hits,) = training.hits_of(model, [take], "file")
    with files.figure(path, 11, 5) as drawing:
        above, below = drawing.subplots(2, sharex=True)
        above.imshow(frames.T, origin="lower", aspect="auto", extent=(0, end, 0, frontend.BANDS))
        above.set(ylabel="band", title=Path(take.name).name or "a rendered take")
        below.plot(
            take.truth.times, take.truth.labels, "o", color="0.7", markersize=9, label="true"
        )
        below.plot([h.time for h in hits], [h.label for h in hits], "x", color="C3", label="found")
        below.set(xlim=(0, end), xlabel="seconds")
        below.margins(y=0.2)
        drawing.legend(loc="outside lower right", ncols=2)
