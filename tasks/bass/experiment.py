"""`python -m tasks.bass`: train, score beside the rule, and write what a musician can hear."""

import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import reservoir_torch as rt
from tasks.bass import bassists, corpus, plots, scores
from tasks.bass.style import Style
from tasks.common import console, files
from tasks.common.grid import Config
from tasks.common.networks import Row


def _kind(config: Config) -> type[bassists.Bassist]:
    if config["bassist"] not in bassists.KINDS:
        raise ValueError(f"bassist must be one of {', '.join(bassists.KINDS)}")
    return bassists.KINDS[config["bassist"]]


def search(configs: Sequence[Config], progress: Callable[[int], None]) -> list[Row]:
    songs = corpus.load(configs[0]["data"])
    if not songs.valid:
        raise ValueError("a sweep needs two or more songs, and data.valid_fraction above 0")
    return _kind(configs[0]).search(configs, songs, progress)


def run(config: Config, folder: Path) -> dict[str, Any]:
    songs = corpus.load(config["data"])
    steps = sum(song.steps for song in songs.train)
    kind = "synthetic songs" if songs.synthetic else "songs"
    console.say(f"Training on {len(songs.train)} {kind} ({steps:,} sixteenths)")
    started = time.perf_counter()
    bassist = _kind(config).fit(config, songs.train)
    metrics: dict[str, Any] = {
        "synthetic": songs.synthetic,
        "train_songs": len(songs.train),
        "train_steps": steps,
        "train_seconds": time.perf_counter() - started,
    }
    program = statistics.mode(song.program or 0 for song in songs.train)
    model = bassists.Model(bassist, config["data"]["part"], program)
    bassists.save(model, folder / "model.safetensors")

    held_out = {"valid": songs.valid, "test": songs.test}
    sets = {name: some for name, some in held_out.items() if some} or {"train": songs.train}
    table, summary = [], []
    for name, some in sets.items():
        lines = bassist.play(some, Style())
        ruled = [scores.rule(song, config.get("causal", False)) for song in some]
        found, baseline = (
            scores.mean_scores(played, some) | scores.variety(played, some)
            for played in (lines, ruled)
        )
        summary += [(name, "model", *found.values()), (name, "rule", *baseline.values())]
        both = found | _named("rule", baseline) | bassist.likelihoods(some)
        metrics |= _named(name, {"songs": len(some), **both})
        for song, line, simple in zip(some, lines, ruled, strict=True):
            own, other = (scores.compare(notes, song.bass) for notes in (line, simple))
            table.append({"set": name, "song": song.name, **own, **_named("rule", other)})

    files.write_table(folder / "songs.csv", table)
    for song, line in zip(some, lines, strict=True):
        rt.write_atomically(folder / "midi" / f"{song.name}.mid", song.with_bass(line, program))
    plots.piano_roll(folder / "piano_roll.png", some[0], lines[0])
    plots.activations(folder / "activations.png", some[0], bassist.activations(some[0]))
    console.show_table(["songs", "bass by", *found], summary)
    if songs.synthetic:
        console.say("The training songs are synthetic. For real music, give data.train=PATH.")
    if "train" in sets:
        console.say("No song was held out, so these scores are on the training songs.")
    return metrics


def _named(prefix: str, values: dict[str, Any]) -> dict[str, Any]:
    return {f"{prefix}_{name}": value for name, value in values.items()}
