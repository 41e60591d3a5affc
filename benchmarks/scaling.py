"""Every command's time and peak memory on a usual job, and on one ten times as large."""

import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

from benchmarks.timing import time_and_memory
from tasks.bass.synthetic import songs
from tasks.drums import synthetic
from tasks.mapping import Take, recordings


def _songs(folder: Path, count: int) -> Path:
    for number, song in enumerate(songs(range(count))):
        (folder / f"{number}.mid").write_bytes(song.file.content)
    return folder


def _samples(folder: Path, count: int) -> Path:
    rng = np.random.default_rng(0)
    labels = [*synthetic.DRUMS]
    for number in range(count):
        (own := folder / (label := labels[number % len(labels)])).mkdir(exist_ok=True)
        soundfile.write(own / f"{number}.wav", synthetic.hit(label, rng), synthetic.RATE)
    return folder


def _takes(folder: Path, minutes: int) -> Path:
    rng = np.random.default_rng(0)
    for number in range(2):
        labels = rng.choice(["kick", "snare", "hihat"], 120 * minutes)
        kit = {label: synthetic.hit(label, rng)[: synthetic.RATE // 4] for label in {*labels}}
        samples = np.concatenate([kit[label] for label in labels])
        soundfile.write(folder / f"{number}.wav", samples, synthetic.RATE)
        lines = (f"{place / 4} {label}\n" for place, label in enumerate(labels))
        (folder / f"{number}.txt").write_text("".join(lines))
    return folder


def _table(folder: Path, rows: int) -> Path:
    inputs = np.random.default_rng(0).random((rows, 2))
    (folder / "take.csv").write_bytes(
        recordings.as_table([Take(inputs, np.sin(inputs.repeat(4, 1)))])
    )
    return folder / "take.csv"


RUN = "data.train={0} hydra.run.dir={1}"
JOBS: list[tuple[str, Callable[[Path, int], Path], int, str]] = [
    ("tasks.bass.play {0} -o {1}", _songs, 30, "songs"),
    (f"tasks.bass {RUN}", _songs, 30, "songs"),
    ("tasks.drums.classify {0} -o {1}.csv", _samples, 300, "samples"),
    (f"tasks.drums {RUN}", _samples, 120, "samples"),
    ("tasks.drums.transcribe {0} -o {1}", _takes, 3, "minutes"),
    (f"tasks.drums model=transcriber {RUN}", _takes, 2, "minutes"),
    (f"tasks.mapping {RUN}", _table, 10_000, "rows"),
    (
        "tasks.mapping -m model.leak_rate=interval(0.1,1) sweep.samples={2} hydra.run.dir={1}",
        lambda folder, _: folder,
        20,
        "settings",
    ),
]

if __name__ == "__main__":
    for line, make, usual, unit in JOBS:
        cells = []
        for size in (usual, 10 * usual):
            with TemporaryDirectory() as data, TemporaryDirectory() as out:
                values = make(Path(data), size), Path(out, "out"), size
                command = [sys.executable, "-m", *(word.format(*values) for word in line.split())]
                cells.append("{:.1f} s, {:.0f} MB".format(*time_and_memory(command)))
        name = " ".join(word for word in line.split() if "{" not in word and word != "-o")
        print(f"| `{name}` | {usual:,} {unit} | {cells[0]} | {cells[1]} |", flush=True)
