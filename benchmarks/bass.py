"""The shipped bassists on a folder of songs: their scores beside the rule, and their speed."""

import argparse
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import seconds
from tasks import midi
from tasks.bass import LiveBassist, bassists, character, corpus, scores
from tasks.bass.arranging import UNSTEERED, Arrangement
from tasks.bass.steering import Steering
from tasks.bass.style import Style
from tasks.common import console


def _percentiles(times: list[float]) -> str:
    return "median {:.2f}, 90% {:.2f}, 99% {:.2f} ms".format(
        *np.percentile(times, [50, 90, 99]) * 1e3
    )


def _play(model: bassists.SavedBassist, content: bytes, steering: Steering = UNSTEERED) -> bytes:
    arrangement = Arrangement.of(model, midi.read(content), False, steering)
    return arrangement.content(arrangement.take(Style()))


def main(folder: Path) -> None:
    songs = corpus.read_songs(folder, None)
    for path, causal in ((bassists.DEFAULT, False), (bassists.CAUSAL, True)):
        lines = bassists.load(path).bassist.play(songs, Style())
        ruled = [scores.rule(song, causal) for song in songs]
        columns = [scores.summary(some, songs) for some in (lines, ruled)]
        columns.append(character.summary([song.bass for song in songs], songs))
        console.show_table(
            [f"{len(songs)} songs", path.stem, "rule", "real"],
            [[key, *(one.get(key, "") for one in columns)] for key in columns[0]],
        )

    model = bassists.load(bassists.DEFAULT)
    times = [seconds(partial(_play, model, song.file.content)) for song in songs]
    print(f"a song, from bytes to bytes: {_percentiles(times)}")
    f1s = [f1 for some in model.bassist.analyses(songs) for f1 in model.bassist.continued_f1s(some)]
    print(f"after eight given bars: note F1 {np.mean(f1s):.3f}")
    times = []
    for song in songs:
        begun = song.with_bass(scores.split(song.bass, 8)[0])
        with suppress(ValueError):  # nothing is left to continue
            times.append(seconds(partial(_play, model, begun, Steering(carry_on=True))))
    print(f"a song continued: {_percentiles(times)}")
    step = partial(LiveBassist().step, {45: 90, 52: 80}, [45, 52, 57], {36: 100})
    print(f"a live step: {_percentiles([seconds(step) for _ in range(5000)])}")
    with TemporaryDirectory() as out:
        command = [sys.executable, "-m", "tasks.bass.play", folder, "-o", out]
        time = seconds(partial(subprocess.run, command, capture_output=True))
    print(f"the whole folder from the command line: {time:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bass", description=__doc__)
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)
