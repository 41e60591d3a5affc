"""Train a classifier, cross-validate it beside a baseline, and report."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

import reservoir_torch as rt
from tasks.common import checks, console, networks
from tasks.common.app import Experiment
from tasks.common.networks import FAILED, Config, Row, named
from tasks.drums import corpus
from tasks.drums.classifier.lessons import Lessons, prepare
from tasks.drums.classifier.model import Classifier
from tasks.drums.classifier.pooling import Pooling, pooled
from tasks.drums.classifier.report import Report
from tasks.drums.classifier.training import Folds, calibrate

_BASELINE_ALPHAS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2)


def _validated(lessons: Lessons, scores: Tensor) -> tuple[Report, float]:
    truth = lessons.truth[: len(scores)]
    sharpness = calibrate(scores, truth)
    names = [example.name for example in lessons.examples]
    return Report(lessons.labels, names, truth, (sharpness * scores).softmax(1).numpy()), sharpness


def _reservoir(config: Config, lessons: Lessons) -> rt.Reservoir:
    return networks.reservoir(lessons.frames.shape[2], config["model"], config["device"])


def search(configs: Sequence[Config], progress: Callable[[int], None]) -> list[Row]:
    """Each reservoir runs once, for all its poolings and alphas."""
    lessons, rows = prepare(configs[0]), [dict(FAILED) for _ in configs]
    plans: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, config in enumerate(configs):
        plans[json.dumps(config["model"] | {"alpha": 0})][json.dumps(config["pooling"])].append(
            place
        )
    for plan in plans.values():
        firsts = [configs[places[0]] for places in plan.values()]
        poolings = [checks.settings(Pooling, "pooling", first["pooling"]) for first in firsts]
        try:
            found = pooled(_reservoir(firsts[0], lessons), lessons.frames, poolings)
            for places, features in zip(plan.values(), found, strict=True):
                alphas = [configs[place]["model"]["alpha"] for place in places]
                held_out = Folds(lessons, features).held_out_scores(alphas)
                for place, scores in zip(places, held_out, strict=True):
                    rows[place] = networks.row_of(_validated(lessons, scores)[0].scores())
        except rt.DivergenceError:
            pass
        progress(sum(map(len, plan.values())))
    return rows


def _fit(
    lessons: Lessons, reservoir: rt.Reservoir, pooling: Pooling, alphas: Sequence[float]
) -> tuple[Classifier, Report]:
    """The classifier of all the sounds at the best alpha, and that alpha's held-out report."""
    folds = Folds(lessons, pooled(reservoir, lessons.frames, [pooling])[0])
    tried = [_validated(lessons, scores) for scores in folds.held_out_scores(alphas)]
    best = int(np.argmax([report.scores()["balanced_accuracy"] for report, _ in tried]))
    readout = rt.Ridge(*folds.sizes, alpha=alphas[best], device=folds.device)
    readout.solve(folds.statistics.without(None))
    hearing = lessons.frontend, lessons.centre, lessons.spread
    report, sharpness = tried[best]
    return Classifier(*hearing, reservoir, pooling, readout, lessons.labels, sharpness), report


def _test_set(source: object, lessons: Lessons) -> list[corpus.Example]:
    examples = corpus.load(source, lessons.frontend.seconds, lessons.skipped)
    if unknown := {example.label for example in examples} - {*lessons.labels}:
        raise ValueError(
            f"data.test has classes that data.train lacks: {', '.join(sorted(unknown))}"
        )
    return examples


def _tested(model: Classifier, examples: Sequence[corpus.Example]) -> Report:
    names, labels, _, sounds = zip(*examples, strict=True)
    truth = np.searchsorted(model.labels, np.array(labels))
    return Report(model.labels, names, truth, model.chances(sounds).numpy())


def _describe(lessons: Lessons, kind: str) -> None:
    count, examples = len(lessons.folds), lessons.examples
    console.say(f"Training on {count} {kind} in {len(lessons.labels)} classes")
    if not any(example.group for example in examples[:count]):
        console.say(
            "No groups are given, so related sounds may fall on both sides of a fold and flatter "
            "the scores. A manifest with a group column keeps them together."
        )
    for place, label in enumerate(lessons.labels):
        if not np.ptp(lessons.folds[lessons.truth[:count] == place]):
            console.say(f"All of {label} is in one fold, so validation cannot get it right.")


def run(config: Config, folder: Path) -> dict[str, Any]:
    started, data = time.perf_counter(), config["data"]
    pooling, lessons = checks.settings(Pooling, "pooling", config["pooling"]), prepare(config)
    test = [] if data["test"] is None else _test_set(data["test"], lessons)
    kind = "sounds" if data["train"] else "synthetic sounds"
    _describe(lessons, kind)
    model, valid = _fit(lessons, _reservoir(config, lessons), pooling, [config["model"]["alpha"]])
    model.save(folder / "model.safetensors")
    metrics = {
        "synthetic": not data["train"],
        "train_sounds": len(lessons.folds),
        "skipped_files": lessons.skipped.count,
        "folds": len(np.unique(lessons.folds)),
        "train_seconds": time.perf_counter() - started,
    }

    direct = networks.no_reservoir(lessons.frames.shape[2], lessons.frames.device)
    linear, linear_valid = _fit(lessons, direct, pooling, _BASELINE_ALPHAS)
    valid.write(folder, f"{kind}, held out by fold")
    reports = {"valid": (valid, linear_valid)}
    if test:
        reports["test"] = _tested(model, test), _tested(linear, test)
        reports["test"][0].write(folder / "test", "test sounds")
    summary = []
    for name, (ours, baseline) in reports.items():
        scores, simple = ours.scores(), baseline.scores()
        summary += [(name, "model", *scores.values()), (name, "no reservoir", *simple.values())]
        metrics |= named(name, scores | named("baseline", simple))
        metrics |= {f"{name}_recall_{row['label']}": row["recall"] for row in ours.classes()}
    console.show_table(["sounds", "labelled by", *scores], summary)
    if not data["train"]:
        console.say("These sounds are synthetic. For real ones, give data.train=FOLDER_OR_CSV.")
    return metrics


EXPERIMENT = Experiment("balanced_accuracy", True, run, search)
