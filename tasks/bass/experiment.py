"""`python -m tasks.bass`: train, score beside the rule, and write what a musician can hear."""

import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.bass import bassists, character, corpus, plots, scores
from tasks.bass.accompanist.model import Accompanist
from tasks.bass.accompanist.training import Training
from tasks.bass.song import Song
from tasks.bass.style import Style
from tasks.bass.thesis.model import ThesisBassist
from tasks.common import console, files, sections
from tasks.common.app import Experiment
from tasks.common.networks import Config, Row, named
from tasks.midi import Notes

_KINDS: dict[str, type[bassists.Trainable]] = {"accompanist": Accompanist, "thesis": ThesisBassist}


def _kind(config: Config) -> type[bassists.Trainable]:
    return _KINDS[checks.choice("bassist", config["bassist"], _KINDS)]


def search(configs: Sequence[Config], progress: Callable[[int], None]) -> list[Row]:
    songs = corpus.load(configs[0]["data"])
    if not songs.valid:
        raise ValueError("a sweep needs two or more songs, and data.valid_fraction above 0")
    return _kind(configs[0]).search(configs, songs, progress)


class _Evaluation(NamedTuple):
    name: str
    bassist: bassists.Trainable
    songs: Sequence[Song]
    lines: list[Notes]
    memoryless: list[Notes]  # the lines without recurrence, if the model has such a twin
    extras: dict[str, float]


def _evaluate(name: str, bassist: bassists.Trainable, songs: Sequence[Song]) -> _Evaluation:
    if isinstance(bassist, ThesisBassist):
        lines = bassist.play(songs, Style())
        return _Evaluation(name, bassist, songs, lines, [], bassist.likelihoods(songs))
    lines = []
    memoryless = []
    continued = []
    with console.progress(name, len(songs)) as advance:
        for some in bassist.analyses(songs):
            lines += bassist.lines(some, Style())
            memoryless += bassist.without_recurrence().lines(some, Style())
            continued += bassist.continued_f1s(some)
            advance(len(some))
    return _Evaluation(name, bassist, songs, lines, memoryless, scores.continued(continued))


def run(config: Config, folder: Path) -> dict[str, Any]:
    songs = corpus.load(config["data"])
    steps = sum(song.steps for song in songs.train)
    kind = "synthetic songs" if songs.synthetic else "songs"
    console.say(f"Training on {len(songs.train)} {kind} ({steps:,} sixteenths)")
    started = time.perf_counter()
    final = first = _kind(config).fit(config, songs.train)
    if isinstance(first, Accompanist) and config["training"]["learn_validation"] and songs.valid:
        console.say(
            f"The saved and tested model also learns the {len(songs.valid)} validation songs"
        )
        final = Accompanist.fit(config, songs.valid, first)
    metrics = {
        "synthetic": songs.synthetic,
        "train_songs": len(songs.train),
        "train_steps": steps,
        "train_seconds": time.perf_counter() - started,
    }
    program = statistics.mode(song.program or 0 for song in songs.train)
    bassists.save(final, config["data"]["part"], program, folder / "model.safetensors")

    held_out = [("valid", first, songs.valid), ("test", final, songs.test)]
    sets = [one for one in held_out if one[2]]
    sets = sets or [("train", final, corpus.first_steps(songs.train, corpus.MOST_SCORED))]
    evaluations = [_evaluate(*one) for one in sets]
    metrics |= _report(evaluations, config.get("causal", False), folder)
    _write_music(evaluations[-1], program, folder)
    if songs.synthetic:
        console.say("The training songs are synthetic. For real music, give data.train=PATH.")
    if not songs.valid + songs.test:
        console.say("No song was held out, so these scores are on the training songs.")
    return metrics


def _report(evaluations: Sequence[_Evaluation], causal: bool, folder: Path) -> dict[str, Any]:
    """Shows the means, writes each song's scores, and returns the metrics."""
    metrics: dict[str, Any] = {}
    table = []
    for name, _, songs, lines, memoryless, extras in evaluations:
        ruled = [scores.rule(song, causal) for song in songs]
        columns = {"model": scores.summary(lines, songs) | extras}
        if memoryless:
            columns["no_recurrence"] = scores.summary(memoryless, songs)
        columns["rule"] = scores.summary(ruled, songs)
        columns["real"] = character.summary([song.bass for song in songs], songs)
        console.show_table(
            [f"{len(songs)} {name} songs", *(title.replace("_", " ") for title in columns)],
            [[key, *(one.get(key, "") for one in columns.values())] for key in columns["model"]],
        )
        metrics |= named(name, {"songs": len(songs)} | columns.pop("model"))
        for title, values in columns.items():
            metrics |= named(f"{name}_{title}", values)
        for song, line, simple in zip(songs, lines, ruled, strict=True):
            own, other = (scores.compare(notes, song.bass) for notes in (line, simple))
            table.append({"set": name, "song": song.name, **own, **named("rule", other)})
    files.write_table(folder / "songs.csv", table)
    return metrics


def _write_music(evaluation: _Evaluation, program: int, folder: Path) -> None:
    _, bassist, songs, lines, *_ = evaluation
    for song, line in zip(songs, lines, strict=True):
        rt.write_atomically(folder / "midi" / f"{song.name}.mid", song.with_bass(line, program))
    plots.piano_roll(folder / "piano_roll.png", songs[0], lines[0])
    plots.activations(folder / "activations.png", songs[0], bassist.activations(songs[0]))


def _steps(config: Config) -> int:
    steps = sum(song.steps for song in corpus.load(config["data"]).train)
    if _kind(config) is ThesisBassist:
        return steps
    return min(steps, sections.settings(Training, "training", config["training"]).steps)


EXPERIMENT = Experiment("note_f1", True, run, search, _steps)
