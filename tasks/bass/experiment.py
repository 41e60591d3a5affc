"""`python -m tasks.bass`: train, score beside the rule, and write what a musician can hear."""

import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import reservoir_torch as rt
from tasks.bass import bassists, corpus, plots, scores
from tasks.bass.accompanist.model import Accompanist
from tasks.bass.song import Song
from tasks.bass.style import Style
from tasks.bass.thesis.model import ThesisBassist
from tasks.common import console, files
from tasks.common.networks import Config, Row, named
from tasks.midi import Notes


def _kind(config: Config) -> type[bassists.Bassist]:
    if config["bassist"] not in bassists.KINDS:
        raise ValueError(f"bassist must be one of {', '.join(bassists.KINDS)}")
    return bassists.KINDS[config["bassist"]]


def search(configs: Sequence[Config], progress: Callable[[int], None]) -> list[Row]:
    songs = corpus.load(configs[0]["data"])
    if not songs.valid:
        raise ValueError("a sweep needs two or more songs, and data.valid_fraction above 0")
    return _kind(configs[0]).search(configs, songs, progress)


class _Evaluation(NamedTuple):
    name: str
    bassist: bassists.Bassist
    songs: Sequence[Song]
    lines: list[Notes]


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
    bassists.save(
        bassists.Model(final, config["data"]["part"], program), folder / "model.safetensors"
    )

    held_out = [("valid", first, songs.valid), ("test", final, songs.test)]
    sets = [one for one in held_out if one[2]] or [("train", final, songs.train)]
    evaluations = [
        _Evaluation(name, who, some, who.play(some, Style())) for name, who, some in sets
    ]
    metrics |= _report(evaluations, config.get("causal", False), folder)
    _write_music(evaluations[-1], program, folder)
    if songs.synthetic:
        console.say("The training songs are synthetic. For real music, give data.train=PATH.")
    if not songs.valid + songs.test:
        console.say("No song was held out, so these scores are on the training songs.")
    return metrics


def _report(evaluations: Sequence[_Evaluation], causal: bool, folder: Path) -> dict[str, Any]:
    """Shows the means, writes each song's scores, and returns the metrics."""
    metrics, table, summary = dict[str, Any](), [], []
    for name, bassist, songs, lines in evaluations:
        ruled = [scores.rule(song, causal) for song in songs]
        found, baseline = (
            scores.mean_scores(played, songs) | scores.variety(played, songs)
            for played in (lines, ruled)
        )
        summary += [(name, "model", *found.values()), (name, "rule", *baseline.values())]
        metrics |= named(name, {"songs": len(songs)} | found | named("rule", baseline))
        if isinstance(bassist, ThesisBassist):
            metrics |= named(name, bassist.likelihoods(songs))
        for song, line, simple in zip(songs, lines, ruled, strict=True):
            own, other = (scores.compare(notes, song.bass) for notes in (line, simple))
            table.append({"set": name, "song": song.name, **own, **named("rule", other)})
    files.write_table(folder / "songs.csv", table)
    console.show_table(["songs", "bass by", *found], summary)
    return metrics


def _write_music(evaluation: _Evaluation, program: int, folder: Path) -> None:
    _, bassist, songs, lines = evaluation
    for song, line in zip(songs, lines, strict=True):
        rt.write_atomically(folder / "midi" / f"{song.name}.mid", song.with_bass(line, program))
    plots.piano_roll(folder / "piano_roll.png", songs[0], lines[0])
    plots.activations(folder / "activations.png", songs[0], bassist.activations(songs[0]))
