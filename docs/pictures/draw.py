"""Draws the tutorial's pictures from its own code; with a song, also the README's piano roll."""

import argparse
import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import torch

import reservoir_torch as rt
from tasks.bass import bassists, corpus, plots
from tasks.bass.style import Style
from tasks.common.files import figure

HERE = Path(__file__).resolve().parent


def run_tutorial() -> SimpleNamespace:
    text = (HERE.parent / "tutorial.md").read_text("utf-8")
    names = {}
    with TemporaryDirectory() as folder, chdir(folder):
        exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
    return SimpleNamespace(**names)


def states(page: SimpleNamespace) -> None:
    with figure(HERE / "states.png", 8, 3.6) as drawing:
        above, below = drawing.subplots(2, sharex=True, height_ratios=[1, 2])
        above.plot(page.train[:300], color="k")
        above.set(ylabel="input")
        below.plot(page.states[:300, :5])
        below.set(xlabel="step", ylabel="state")


def forgetting(page: SimpleNamespace) -> None:
    start = torch.rand(300, generator=torch.Generator().manual_seed(0))
    settings = {"spectral_radius": (0.5, 0.9, 1.5, 3), "leak_rate": (1, 0.5, 0.2)}
    with figure(HERE / "forgetting.png", 8, 3) as drawing:
        for axes, name in zip(drawing.subplots(1, 2, sharey=True), settings, strict=True):
            for value in settings[name]:
                reservoir = page.reservoir.replace(**{name: value}).double()
                gap = reservoir(page.train[:200])[0] - reservoir(page.train[:200], start)[0]
                axes.semilogy(gap.abs().amax(1), label=f"{value:g}")
            axes.set(xlabel="step", ylim=(1e-6, 5))
            axes.yaxis.set_major_formatter("{x:g}")
            axes.legend(title=name, loc="lower right" if name != "leak_rate" else "upper right")
        drawing.axes[0].set(ylabel="gap between two runs")


def ridge(page: SimpleNamespace) -> None:
    noisy = page.series + 0.02 * torch.randn(6000, 1, generator=torch.Generator().manual_seed(0))
    parts = {"training": noisy[:500], "validation": noisy[3000:4500]}
    alphas = np.logspace(-8, 4, 25)
    models = [
        rt.ESN(page.reservoir, 1, alpha=alpha).fit(noisy[:499], noisy[1:500], washout=100)
        for alpha in alphas
    ]
    with figure(HERE / "ridge.png", 6, 3) as drawing:
        axes = drawing.add_subplot(xlabel="alpha", ylabel="NRMSE")
        for name, part in parts.items():
            errors = [rt.nrmse(model.predict(part[:-1])[100:], part[101:]) for model in models]
            axes.semilogx(alphas, errors, label=name)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_ylim(0.05, 0.25)
        axes.legend()


def forecast(page: SimpleNamespace) -> None:
    with figure(HERE / "forecast.png", 9, 3.8) as drawing:
        rows = drawing.subplots(2, sharex=True)
        for axes, name in zip(rows, ("untuned", "tuned"), strict=True):
            axes.plot(page.future[:1000], color="0.7", linewidth=3, label="truth")
            axes.plot(getattr(page, name), color="C3", linewidth=1, label="forecast")
            axes.set(ylabel=name, ylim=(0.2, 1.5))
        axes.set(xlabel="steps ahead")
        drawing.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=2)


def piano_roll(path: Path) -> None:
    songs = corpus.read_songs(path, None)
    (line,) = bassists.load(bassists.DEFAULT).bassist.play(songs, Style())
    plots.piano_roll(HERE / "piano_roll.png", songs[0], line)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("song", type=Path, nargs="?")
    if song := parser.parse_args().song:
        piano_roll(song)
    tutorial = run_tutorial()
    for picture in (states, forgetting, ridge, forecast):
        picture(tutorial)
