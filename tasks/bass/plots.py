"""Pictures of a run."""

from pathlib import Path

import numpy as np

from tasks.bass.song import Song
from tasks.common.files import figure
from tasks.midi import Notes

STEPS_SHOWN = 256


def window(song: Song) -> slice:
    """Sixteen bars from where the real bass comes in."""
    start = int(min(song.bass["start"][0], max(song.steps - STEPS_SHOWN, 0))) // 16 * 16
    return slice(start, start + STEPS_SHOWN)


def piano_roll(path: Path, song: Song, line: Notes) -> None:
    span = window(song)
    layers = [
        ("band", song.band, "0.82", 0.8),
        ("real bass", song.bass, "tab:blue", 0.9),
        ("generated bass", line, "tab:orange", 0.45),
    ]
    with figure(path, 12, 4.5) as drawing:
        axes = drawing.add_subplot(title=song.name, xlabel="sixteenth", ylabel="MIDI pitch")
        for label, notes, colour, height in layers:
            notes = notes[(notes["end"] > span.start) & (notes["start"] < span.stop)]
            ends = np.maximum(notes["end"] - 0.2, notes["start"])  # so that repeated notes show
            axes.hlines(
                notes["pitch"],
                notes["start"],
                ends,
                colors=colour,
                linewidth=6 * height,
                label=label,
            )
        axes.set_xlim(span.start, span.stop)
        drawing.legend(loc="outside upper right", ncols=3)


def activations(path: Path, song: Song, states: np.ndarray) -> None:
    """`states` is (steps, units), for the whole song."""
    span = window(song)
    shown = states[span]
    time = span.start + np.arange(len(shown))
    with figure(path, 12, 6) as drawing:
        traces, image = drawing.subplots(2, sharex=True)
        traces.plot(time, shown[:, :: max(shown.shape[1] // 8, 1)], linewidth=0.8)
        traces.set(title=f"Reservoir activations: {song.name}", ylabel="activation")
        extent = (span.start - 0.5, time[-1] + 0.5, -0.5, shown.shape[1] - 0.5)
        picture = image.imshow(
            shown.T, "RdBu_r", vmin=-1, vmax=1, aspect="auto", origin="lower", extent=extent
        )
        image.set(xlabel="sixteenth", ylabel="unit")
        drawing.colorbar(picture, ax=image)
