"""`python -m tasks.bass`: train, score beside the rule, and write what a musician can hear."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import reservoir_torch as rt
from tasks.bass import corpus, plots, scores
from tasks.bass.song import Song
from tasks.bass.thesis.model import ThesisBassist
from tasks.common import console, files
from tasks.common.grid import Config
from tasks.common.networks import Row
from tasks.midi import Notes


def search(configs: Sequence[Config], progress: Callable[[int], None]) -> list[Row]:
    songs = corpus.load(configs[0]["data"])
    if not songs.valid:
        raise ValueError("a sweep needs two or more songs, and data.valid_fraction above 0")
    return ThesisBassist.search(configs, songs, progress)


def run(config: Config, folder: Path) -> dict[str, Any]:
    songs = corpus.load(config["data"])
    steps = sum(song.steps for song in songs.train)
    kind = "synthetic songs" if songs.synthetic else "songs"
    console.say(f"Training on {len(songs.train)} {kind} ({steps:,} sixteenths)")
    started = time.perf_counter()
    bassist = ThesisBassist.fit(config, songs.train)
    metrics: dict[str, Any] = {
        "synthetic": songs.synthetic,
        "train_songs": len(songs.train),
        "train_steps": steps,
        "train_seconds": time.perf_counter() - started,
    }
    rt.save(bassist.esn, folder / "model.safetensors", {"task": "bass", **bassist.metadata()})

    held_out = {"valid": songs.valid, "test": songs.test}
    sets = {name: some for name, some in held_out.items() if some} or {"train": songs.train}
    table, summary = [], []
    for name, some in sets.items():
        lines, ruled = bassist.play(some), [scores.rule(song) for song in some]
        found, baseline = scores.mean_scores(lines, some), scores.mean_scores(ruled, some)
        summary += [(name, "model", *found.values()), (name, "rule", *baseline.values())]
        both = found | _named("rule", baseline) | bassist.likelihoods(some)
        metrics |= _named(name, {"songs": len(some), **both})
        for song, line, simple in zip(some, lines, ruled, strict=True):
            own, other = (scores.compare(notes, song.bass) for notes in (line, simple))
            table.append({"set": name, "song": song.name, **own, **_named("rule", other)})

    files.write_table(folder / "songs.csv", table)
    _write_songs(folder / "midi", some, lines)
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


def _write_songs(folder: Path, songs: Sequence[Song], lines: Sequence[Notes]) -> None:
    for song, line in zip(songs, lines, strict=True):
        rt.write_atomically(folder / f"{song.name}.mid", song.with_bass(line))
