"""The shipped transcriber: its F-measures, its latency, and an hour of audio."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import soundfile

from benchmarks.drums.transcriptions import f_measures
from benchmarks.timing import best_of, time_and_memory
from tasks import audio
from tasks.drums import Listener, Transcriber, hits_in
from tasks.drums.transcriber.annotations import Truth, read_truth

BLOCK = 64  # samples, as Pure Data gives them


def _live(model: Transcriber, paths: list[Path], takes: list[Truth]) -> None:
    found = []
    waits = []  # seconds from each true hit to its report
    costs = []  # seconds that each block took
    length = 0.0
    for path, truth in zip(paths, takes, strict=True):
        samples, rate = audio.read(path)
        listener = Listener(rate, model)
        hits = []
        for end in range(BLOCK, len(samples), BLOCK):
            started = perf_counter()
            new = listener(samples[end - BLOCK : end])
            costs.append(perf_counter() - started)
            hits += new
            for hit in new:
                is_near = abs(truth.times - hit.time) < 0.05
                near = truth.times[(truth.labels == hit.label) & is_near]
                waits += (end / rate + costs[-1] - near[:1]).tolist()
        found.append(hits)
        length += len(samples) / rate
    print(f"live: {f_measures(found, takes)}")
    median, most, nearly_all = 1e3 * np.percentile(waits, [50, 95, 99])
    print(f"  from hit to report: median {median:.1f}, 95% {most:.1f}, 99% {nearly_all:.1f} ms")
    print(f"  in blocks of {BLOCK}, it takes {sum(costs) / length:.0%} of real time")


def _command(source: Path, folder: str) -> str:
    command = [sys.executable, "-m", "tasks.drums.transcribe", source, "-o", folder]
    return "{:.1f} s, {:.0f} MB".format(*time_and_memory(command))


def report(folder: Path) -> None:
    model = Transcriber.load()
    paths = audio.find_files(folder)
    takes = [read_truth(path.with_suffix(".txt")) for path in paths]
    print(f"files: {f_measures([list(hits_in(path, model)) for path in paths], takes)}")
    length = sum(soundfile.info(path).duration for path in paths)
    time = best_of(lambda: [list(hits_in(path, model)) for path in paths])
    print(f"  {length / time:.0f} times real time")
    _live(model, paths, takes)

    samples, rate = audio.read(paths[0])
    with TemporaryDirectory() as out:
        path = Path(out, "take.wav")
        for minutes in (1, 60):
            with soundfile.SoundFile(path, "w", rate, 2) as file:
                for _ in range(minutes):
                    file.write(np.resize(samples, 60 * rate)[:, None].repeat(2, 1))
            print(f"the command, on {minutes} minute(s) of stereo: {_command(path, out)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, help="a folder of audio, each with a NAME.txt")
    report(parser.parse_args().recordings)
