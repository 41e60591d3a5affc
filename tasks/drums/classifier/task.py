"""Train a classifier, cross-validate it beside a baseline, and report."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

import reservoir_torch as rt
from tasks.common import console, files, networks, results
from tasks.common.devices import find_device
from tasks.common.results import Metrics, Row, named
from tasks.common.task import Progress, Search, Task
from tasks.common.trainers import DIRECT, Trainer
from tasks.drums import corpus
from tasks.drums.classifier import selection
from tasks.drums.classifier.dataset import Dataset, Extent, SoundFiles, SoundSettings
from tasks.drums.classifier.features import MARGIN
from tasks.drums.classifier.model import Classifier, Kinds
from tasks.drums.classifier.pooling import pooled
from tasks.drums.classifier.recipes import ClassifierSettings, Recipe, candidates
from tasks.drums.classifier.report import Report
from tasks.drums.classifier.selection import Fitted, Validated
from tasks.drums.classifier.training import FoldReadouts

_BASELINE_ALPHAS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2)


class Selected(NamedTuple):
    """The best recipe's classifier, and what it was chosen by."""

    classifier: Classifier
    recipe: Recipe
    folds: FoldReadouts
    trials: list[Validated]  # of all the recipes that did not diverge
    test: list[corpus.Example]  # read before the fit, so that a mistake in it costs no time


class ClassifierTask(Task[ClassifierSettings, SoundFiles, Selected]):
    schema = ClassifierSettings
    metric = "balanced_accuracy"
    maximize = True
    batched = ("model", "pooling", "seed")

    @staticmethod
    def prepare(data: SoundSettings) -> SoundFiles:
        return SoundFiles(data)

    def fit(self, data: SoundFiles, trainer: Trainer) -> Selected:
        device = find_device(self.settings.device)
        recipes = candidates(self.settings, data.extent)
        dataset = data.read(MARGIN * _longest(recipes))
        test = data.read_test(_longest(recipes), dataset)
        _describe(dataset, data.description)
        winner = None
        trials: list[Validated] = []
        for fitted in selection.fit(recipes, dataset, device, trainer, len(recipes) > 1):
            trials += fitted.trials
            best = selection.best(trials, dataset)
            if any(trial is best for trial in fitted.trials):
                winner = fitted
        if winner is None:
            raise rt.DivergenceError
        classifier = _classifier(winner, winner.folds.kinds(best.recipe.alpha))
        return Selected(classifier, best.recipe, winner.folds, trials, test)

    def save(self, data: SoundFiles, model: Selected, path: Path) -> None:
        model.classifier.save(path)

    def score(self, data: SoundFiles, model: Selected, folder: Path) -> Metrics:
        dataset = model.folds.features.data
        recipe = model.recipe
        _tell_choice(model.trials, dataset, data.extent, folder)
        metrics: Metrics = {
            "synthetic": data.is_synthetic,
            "train_sounds": len(dataset.examples),
            "skipped_files": dataset.skipped.count,
            "folds": len(np.unique(dataset.folds)),
            "recipe": recipe.name,
            "alpha": recipe.alpha,
            "seconds": recipe.frontend.seconds,
            "rate": recipe.frontend.rate,
        }

        linear = _baseline(recipe, model.folds)
        reports = {"valid": selection.report(model.trials, dataset)}
        baselines = {"valid": selection.report(linear.trials, dataset)}
        reports["valid"].write(folder, f"{data.description}, held out by fold")
        if model.test:
            reports["test"] = _tested(model.classifier, model.test)
            baselines["test"] = _tested(_classifier(linear, {}), model.test)
            reports["test"].write(folder / "test", "test sounds")
        summary = []
        for name, report in reports.items():
            scores = report.scores()
            baseline = baselines[name].scores()
            summary.append((name, "model", *scores.values()))
            summary.append((name, "no reservoir", *baseline.values()))
            metrics |= named(name, scores | named("baseline", baseline))
            metrics |= {f"{name}_recall_{row['label']}": row["recall"] for row in report.classes()}
        console.show_table(["sounds", "labelled by", *scores], summary)
        if data.is_synthetic:
            console.say("These sounds are synthetic. For real ones, give data.train=FOLDER_OR_CSV.")
        return metrics

    def search(self, data: SoundFiles) -> Search[ClassifierSettings]:
        device = find_device(self.settings.device)

        def search(batch: Sequence[ClassifierSettings], progress: Progress) -> list[Row]:
            wanted = [candidates(settings, data.extent) for settings in batch]
            distinct = list({repr(recipe): recipe for recipe in chain(*wanted)}.values())
            dataset = data.read(MARGIN * _longest(distinct))
            nested = any(len(recipes) > 1 for recipes in wanted)
            found: dict[str, Validated] = {}
            for fitted in selection.fit(distinct, dataset, device, DIRECT, nested):
                found |= {repr(trial.recipe): trial for trial in fitted.trials}
            rows = []
            for recipes in wanted:
                trials = [found[key] for key in map(repr, recipes) if key in found]
                if trials:
                    rows.append(results.row_of(selection.report(trials, dataset).scores()))
                else:
                    rows.append(results.diverged())
            progress(len(batch))
            return rows

        return search

    def steps(self, data: SoundFiles) -> int:
        recipes = candidates(self.settings, data.extent)
        dataset = data.read(MARGIN * _longest(recipes))
        steps = 0
        for group in selection.by_reservoir(recipes):
            augment = group[0].augment
            sounds = len(dataset.examples) + augment.synthetic_kits * len(dataset.labels)
            steps += sounds * augment.copies_of(sounds) * group[0].frontend.frames
        return steps


def _longest(recipes: Sequence[Recipe]) -> float:
    """The seconds of a sound that any of them hears."""
    return max(recipe.frontend.seconds for recipe in recipes)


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
