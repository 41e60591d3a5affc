"""What training any bassist takes: songs, scores beside the rule, and music to hear."""

import statistics
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import reservoir_torch as rt
from tasks.bass import bassists, character, corpus, plots, scores
from tasks.bass.corpus import Corpus, CorpusSettings
from tasks.bass.song import Song
from tasks.common import console, files
from tasks.common.results import Metrics, named
from tasks.common.task import Refit, Settings, Task
from tasks.midi import Notes


@dataclass(kw_only=True)
class BassSettings(Settings):
    bassist: str
    data: CorpusSettings


class Evaluation(NamedTuple):
    """How a bassist played some songs."""

    songs: Sequence[Song]
    lines: list[Notes]
    memoryless: list[Notes]  # the lines without recurrence, if the model has such a twin
    extras: dict[str, float]
    causal: bool = False  # so the rule must not look ahead either


class BassTask[S: BassSettings, B: bassists.Trainable](Task[S, Corpus, Refit[B]]):
    metric = "note_f1"
    maximize = True
    batched = ("model", "sampler", "seed")

    @staticmethod
    def prepare(data: CorpusSettings) -> Corpus:
        return corpus.load(data)

    @abstractmethod
    def evaluate(self, name: str, bassist: B, songs: Sequence[Song]) -> Evaluation:
        """Play the songs of the split called `name`."""

    def save(self, data: Corpus, model: Refit[B], path: Path) -> None:
        bassists.save(model.final, self.settings.data.part, _program(data), path)

    def score(self, data: Corpus, model: Refit[B], folder: Path) -> Metrics:
        evaluations = {}
        if data.valid:
            evaluations["valid"] = self.evaluate("valid", model.validated, data.valid)
        if data.test:
            evaluations["test"] = self.evaluate("test", model.final, data.test)
        if not evaluations:
            songs = corpus.first_steps(data.train, corpus.MOST_SCORED)
            evaluations["train"] = self.evaluate("train", model.final, songs)

        metrics: Metrics = {
            "synthetic": data.synthetic,
            "train_songs": len(data.train),
            "train_steps": data.train_steps,
        }
        table = []
        for name, evaluation in evaluations.items():
            ruled = [scores.rule(song, evaluation.causal) for song in evaluation.songs]
            metrics |= named(name, _summarise(name, evaluation, ruled))
            table += _song_rows(name, evaluation, ruled)
        files.write_table(folder / "songs.csv", table)

        last = list(evaluations)[-1]
        _write_music(model.for_split(last), evaluations[last], _program(data), folder)
        if data.synthetic:
            console.say("The training songs are synthetic. For real music, give data.train=PATH.")
        if last == "train":
            console.say("No song was held out, so these scores are on the training songs.")
        return metrics


def announce(data: Corpus) -> None:
    kind = "synthetic songs" if data.synthetic else "songs"
    console.say(f"Training on {len(data.train)} {kind} ({data.train_steps:,} sixteenths)")


def require_validation(data: Corpus) -> None:
    if not data.valid:
        raise ValueError("a sweep needs two or more songs, and data.valid_fraction above 0")


def _program(data: Corpus) -> int:
    return statistics.mode(song.program or 0 for song in data.train)


def _summarise(name: str, evaluation: Evaluation, ruled: list[Notes]) -> dict[str, float]:
    """Shows the means of the model beside those of its baselines, and returns them all."""
    songs = evaluation.songs
    ours = scores.summary(evaluation.lines, songs) | evaluation.extras
    others = {}
    if evaluation.memoryless:
        others["no_recurrence"] = scores.summary(evaluation.memoryless, songs)
    others["rule"] = scores.summary(ruled, songs)
    others["real"] = character.summary([song.bass for song in songs], songs)
    console.show_table(
        [f"{len(songs)} {name} songs", "model", *(title.replace("_", " ") for title in others)],
        [[key, ours[key], *(other.get(key, "") for other in others.values())] for key in ours],
    )
    means = {"songs": len(songs), **ours}
    for title, values in others.items():
        means |= named(title, values)
    return means


def _song_rows(name: str, evaluation: Evaluation, ruled: list[Notes]) -> list[dict[str, object]]:
    return [
        {
            "set": name,
            "song": song.name,
            **scores.compare(line, song.bass),
            **named("rule", scores.compare(ruled_line, song.bass)),
        }
        for song, line, ruled_line in zip(evaluation.songs, evaluation.lines, ruled, strict=True)
    ]


def _write_music(
    bassist: bassists.Trainable, evaluation: Evaluation, program: int, folder: Path
) -> None:
    for song, line in zip(evaluation.songs, evaluation.lines, strict=True):
        rt.write_atomically(folder / "midi" / f"{song.name}.mid", song.with_bass(line, program))
    first = evaluation.songs[0]
    plots.piano_roll(folder / "piano_roll.png", first, evaluation.lines[0])
    plots.activations(folder / "activations.png", first, bassist.activations(first))
