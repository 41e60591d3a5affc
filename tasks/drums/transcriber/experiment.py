"""Train a transcriber, score it beside a baseline, and report."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.common import console, files, networks, sections
from tasks.common.app import Experiment
from tasks.common.networks import FAILED, Config, Row, named
from tasks.drums.transcriber import dataset, descent, frontend, training
from tasks.drums.transcriber.hidden import LAYERS
from tasks.drums.transcriber.model import MODES, Transcriber, checked_delays
from tasks.drums.transcriber.takes import AnnotatedTake
from tasks.drums.transcriber.targets import OutputLayout

_SECONDS_DRAWN = 8
_MOST_SCORED = 500  # training takes, where none is held out


class _Learner:
    """Gathers what one reservoir makes of the takes; a model follows at any alpha and threshold."""

    def __init__(self, config: Config, data: dataset.Sets, baseline: bool = False) -> None:
        self.delays = checked_delays(config["delays"])
        checks.within("model.threshold", config["model"]["threshold"], 0.01, 0.99)
        self.hidden = sections.settings(descent.Settings, "hidden", config.get("hidden", {}))
        self.outputs = OutputLayout.taught_by([take.truth for take in data.train + data.valid])
        if not self.outputs.labels:
            raise ValueError("the training recordings have no hits")
        self.reservoir = networks.reservoir(frontend.WIDTH, _shared(config), config["device"])
        if baseline:
            self.reservoir = networks.no_reservoir(frontend.WIDTH, self.reservoir.drive.device)
            self.hidden = descent.Settings()
        self.takes: list[AnnotatedTake] = []
        self.seen: dict[str, rt.Statistics] = {}
        self.layers: dict[str, dict[str, rt.Ridge]] = {}
        self.learn(data.train)

    def learn(self, takes: Sequence[AnnotatedTake]) -> None:
        """Statistics add up, but hidden layers start again."""
        self.takes += takes
        for mode, delays in self.delays.items() if takes else ():
            if self.hidden.size:
                self.layers[mode] = descent.fit(
                    self.reservoir, delays, self.outputs, self.takes, self.hidden
                )
            else:
                new = training.statistics(self.reservoir, delays, self.outputs.labels, takes)
                self.seen[mode] = self.seen[mode].merge(new) if mode in self.seen else new

    def model(self, settings: Mapping[str, Any]) -> Transcriber:
        labels = self.outputs.labels
        threshold = settings["threshold"]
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
            mode: rt.Ridge(seen.features, seen.outputs, alpha=settings["alpha"]).solve(seen)
            for mode, seen in self.seen.items()
        }
        return Transcriber(self.reservoir, readouts, self.delays, labels, threshold)


def _shared(config: Config) -> dict[str, Any]:
    return {k: v for k, v in config["model"].items() if k not in ("alpha", "threshold")}


def _scored(
    model: Transcriber, takes: Sequence[AnnotatedTake], mode: str
) -> tuple[dict[str, float], list[Row]]:
    """The scores of all the hits together, and of each take."""
    labels = sorted({*model.labels, *(str(label) for take in takes for label in take.truth.labels)})
    found = training.hits_of(model, takes, mode)
    tables = [
        training.counts(hits, take.truth, labels) for hits, take in zip(found, takes, strict=True)
    ]
    each = [
        {"recording": take.name, **training.f_measures(table, labels)}
        for take, table in zip(takes, tables, strict=True)
        if take.name
    ]
    return training.f_measures(np.sum(tables, 0), labels), each


def search(configs: Sequence[Config], progress: Callable[[int], None]) -> list[Row]:
    data = dataset.load(configs[0])
    rows = [dict(FAILED) for _ in configs]
    if not data.valid:
        raise ValueError("a sweep needs two or more recordings, and data.valid_fraction above 0")
    plans = defaultdict(list)
    for place, config in enumerate(configs):
        plans[json.dumps(_shared(config))].append(place)
    for places in plans.values():
        try:
            learner = _Learner(configs[places[0]], data)
            for place in places:
                model = learner.model(configs[place]["model"])
                rows[place] = networks.row_of(_scored(model, data.valid, "file")[0])
        except rt.DivergenceError:
            pass
        progress(len(places))
    return rows


def run(config: Config, folder: Path) -> dict[str, Any]:
    started = time.perf_counter()
    data = dataset.load(config)
    minutes = sum(take.seconds for take in data.train) / 60
    kind = "synthetic takes" if data.synthetic else "takes"
    console.say(f"Training on {len(data.train)} {kind} ({minutes:.1f} minutes)")
    metrics: dict[str, Any] = {"synthetic": data.synthetic, "skipped_files": data.skipped.count}
    summary = []
    recordings = []
    held_out = {name: takes for name in ("valid", "test") if (takes := getattr(data, name))}
    for baseline in (False, True):
        learner = _Learner(config, data, baseline)
        models = {}
        models["valid"] = learner.model(config["model"])
        learner.learn(data.valid)  # once they are scored, they join the training
        models["train"] = models["test"] = learner.model(config["model"])
        if not baseline:
            models["test"].save(folder / "model.safetensors")
            metrics["train_seconds"] = time.perf_counter() - started
        for name, takes in (held_out or {"train": data.train[:_MOST_SCORED]}).items():
            for mode in MODES[: 2 - baseline]:
                scores, each = _scored(models[name], takes, mode)
                who = "baseline" if baseline else mode
                metrics |= named(name if who == "file" else f"{name}_{who}", scores)
                recordings += [{"set": name, "by": who, **row} for row in each]
                summary.append(
                    {"takes": name, "by": "ridge on frames" if baseline else who, **scores}
                )
        if not baseline:
            _draw(folder / "hits.png", models[name], takes[0])
    if recordings:
        files.write_table(folder / "recordings.csv", recordings)
    columns = list({key: None for row in summary for key in row})
    console.show_table(columns, [[row.get(key, "") for key in columns] for row in summary])
    if data.synthetic:
        console.say("These drums are synthetic. For real ones, give data.train or data.oneshots.")
    if not held_out:
        console.say("Nothing was held out, so these scores are on the training takes.")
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


def _steps(config: Config) -> int:
    return len(MODES) * sum(len(take.frames) for take in dataset.load(config).train)


EXPERIMENT = Experiment("mean_f", True, run, search, _steps)
