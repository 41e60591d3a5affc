"""Train a classifier, cross-validate it beside a baseline, and report."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

import reservoir_torch as rt
from tasks.common import console, files, networks
from tasks.common.app import Experiment
from tasks.common.networks import FAILED, Config, Row, named
from tasks.drums import corpus
from tasks.drums.classifier import dataset, selection
from tasks.drums.classifier.dataset import Dataset, Extent
from tasks.drums.classifier.features import MARGIN
from tasks.drums.classifier.model import Classifier, Kinds
from tasks.drums.classifier.pooling import pooled
from tasks.drums.classifier.recipes import Recipe, candidates
from tasks.drums.classifier.report import Report
from tasks.drums.classifier.selection import Fitted, Validated
from tasks.drums.classifier.training import FoldReadouts

_BASELINE_ALPHAS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2)


def _source(config: Config) -> str | None:
    source = config["data"]["train"]
    return None if source is None else str(source)


def _load(config: Config, recipes: Sequence[Recipe]) -> Dataset:
    seconds = MARGIN * max(recipe.frontend.seconds for recipe in recipes)
    weights = dataset.weights_of(config["data"]["weights"])
    return dataset.load(_source(config), seconds, config["data"]["folds"], weights)


def search(configs: Sequence[Config], progress: Callable[[int], None]) -> list[Row]:
    """Each reservoir runs once, for all its poolings and alphas."""
    extent = dataset.survey(_source(configs[0]))
    wanted = [candidates(config, extent) for config in configs]
    recipes = [*{repr(recipe): recipe for some in wanted for recipe in some}.values()]
    data = _load(configs[0], recipes)
    device = networks.find_device(configs[0]["device"])
    nested = any(len(some) > 1 for some in wanted)
    trials: dict[str, Validated] = {}
    for group in selection.by_reservoir(recipes):
        with suppress(rt.DivergenceError):
            for fitted in selection.fit(group, data, device, nested):
                trials |= {repr(trial.recipe): trial for trial in fitted.trials}
    rows = []
    for some in wanted:
        own = [trials[key] for key in map(repr, some) if key in trials]
        rows.append(networks.row_of(selection.report(own, data).scores()) if own else dict(FAILED))
    progress(len(configs))
    return rows


def _choose(
    recipes: Sequence[Recipe], data: Dataset, device: torch.device
) -> tuple[Fitted, list[Validated]]:
    """The fit that has the best trial, and the trials of all the recipes that did not diverge."""
    winner = None
    trials = []
    for group in selection.by_reservoir(recipes):
        with suppress(rt.DivergenceError):
            for fitted in selection.fit(group, data, device, nested=len(recipes) > 1):
                trials += fitted.trials
                if any(trial is selection.best(trials, data) for trial in fitted.trials):
                    winner = fitted
    if winner is None:
        raise rt.DivergenceError
    return winner, trials


def _classifier(fitted: Fitted, kinds: dict[str, Kinds]) -> Classifier:
    """Of all the sounds, at the best alpha."""
    features = fitted.folds.features
    trial = selection.best(fitted.trials, features.data)
    recipe = trial.recipe
    network = rt.SequenceClassifier(
        fitted.reservoir,
        fitted.folds.readout(recipe.alpha),
        summary=recipe.pooling.summary,
        splits=recipe.pooling.splits,
        normalise=features.scale,
    )
    network.sharpness = trial.sharpness
    return Classifier(recipe.frontend, network, features.data.labels, kinds)


def _baseline(recipe: Recipe, folds: FoldReadouts) -> Fitted:
    """The same readout, on the pooled frames themselves."""
    features = folds.features
    direct = networks.no_reservoir(features.frames.shape[2], features.frames.device)
    (rows,) = pooled(direct, features.frames, features.lengths, [recipe.pooling])
    recipes = [recipe._replace(alpha=alpha) for alpha in _BASELINE_ALPHAS]
    linear = FoldReadouts(features, rows)
    return Fitted(direct, linear, selection.trials_of(recipes, linear, nested=True))


def _test_set(source: object, recipes: Sequence[Recipe], data: Dataset) -> list[corpus.Example]:
    examples = corpus.load(source, max(one.frontend.seconds for one in recipes), data.skipped)
    if unknown := {example.label for example in examples} - {*data.labels}:
        raise ValueError(
            f"data.test has classes that data.train lacks: {', '.join(sorted(unknown))}"
        )
    return examples


def _tested(model: Classifier, examples: Sequence[corpus.Example]) -> Report:
    truth = np.searchsorted(model.labels, np.array([example.label for example in examples]))
    chances = model.chances([example.sound for example in examples])
    return Report(model.labels, examples, truth, chances.numpy())


def _describe(data: Dataset, kind: str) -> None:
    console.say(f"Training on {len(data.examples)} {kind} in {len(data.labels)} classes")
    if not any(example.group for example in data.examples):
        console.say(
            "No groups are given, so related sounds may fall on both sides of a fold and flatter "
            "the scores. A manifest with a group column keeps them together."
        )
    for place, label in enumerate(data.labels):
        if not np.ptp(data.folds[data.truth == place]):
            console.say(f"All of {label} is in one fold, so validation cannot get it right.")


def _tell_choice(trials: Sequence[Validated], data: Dataset, extent: Extent, folder: Path) -> None:
    rows = [
        {
            "recipe": trial.recipe.name,
            "settings": trial.recipe.describe(),
            "balanced_accuracy": selection.accuracy(trial.chances.argmax(1), data.truth),
        }
        for trial in trials
    ]
    files.write_table(folder / "recipes.csv", rows)
    recipe = selection.best(trials, data).recipe
    if len(trials) > 1:
        console.show_table([*rows[0]], [[*row.values()] for row in rows])
        console.say(
            f"Chose recipe={recipe.name}: {recipe.describe()}. The best of several scores is "
            "flattered, so below each fold is labelled by the recipe that the others chose."
        )
    else:
        console.say(f"Using recipe={recipe.name}: {recipe.describe()}.")
    if longer := np.mean(extent.seconds > recipe.frontend.seconds):
        console.say(
            f"It hears the first {recipe.frontend.seconds:g} s of each sound, and about "
            f"{longer:.0%} go on for longer; frontend.seconds sets that."
        )


def run(config: Config, folder: Path) -> dict[str, Any]:
    started = time.perf_counter()
    source = _source(config)
    test_source = config["data"]["test"]
    device = networks.find_device(config["device"])
    extent = dataset.survey(source)
    recipes = candidates(config, extent)
    data = _load(config, recipes)
    test = [] if test_source is None else _test_set(test_source, recipes, data)
    kind = "sounds" if source else "synthetic sounds"
    _describe(data, kind)
    fitted, trials = _choose(recipes, data, device)
    _tell_choice(trials, data, extent, folder)
    recipe = selection.best(trials, data).recipe
    model = _classifier(fitted, fitted.folds.kinds(recipe.alpha))
    model.save(folder / "model.safetensors")
    metrics = {
        "synthetic": not source,
        "train_sounds": len(data.examples),
        "skipped_files": data.skipped.count,
        "folds": len(np.unique(data.folds)),
        "recipe": recipe.name,
        "alpha": recipe.alpha,
        "seconds": recipe.frontend.seconds,
        "rate": recipe.frontend.rate,
        "train_seconds": time.perf_counter() - started,
    }

    linear = _baseline(recipe, fitted.folds)
    valid = selection.report(trials, data)
    valid.write(folder, f"{kind}, held out by fold")
    reports = {"valid": (valid, selection.report(linear.trials, data))}
    if test:
        reports["test"] = _tested(model, test), _tested(_classifier(linear, {}), test)
        reports["test"][0].write(folder / "test", "test sounds")
    summary = []
    for name, (ours, baseline) in reports.items():
        scores = ours.scores()
        simple = baseline.scores()
        summary += [(name, "model", *scores.values()), (name, "no reservoir", *simple.values())]
        metrics |= named(name, scores | named("baseline", simple))
        metrics |= {f"{name}_recall_{row['label']}": row["recall"] for row in ours.classes()}
    console.show_table(["sounds", "labelled by", *scores], summary)
    if not source:
        console.say("These sounds are synthetic. For real ones, give data.train=FOLDER_OR_CSV.")
    return metrics


def _steps(config: Config) -> int:
    recipes = candidates(config, dataset.survey(_source(config)))
    data = _load(config, recipes)
    steps = 0
    for recipe, *_ in selection.by_reservoir(recipes):
        sounds = len(data.examples) + recipe.augment.synthetic_kits * len(data.labels)
        steps += sounds * recipe.augment.copies_of(sounds) * recipe.frontend.frames
    return steps


EXPERIMENT = Experiment("balanced_accuracy", True, run, search, _steps)
