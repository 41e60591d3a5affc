"""The ratios as a bar chart: a group for each job, a bar for each size."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from benchmarks.peers.jobs import JOBS
from benchmarks.peers.summary import Comparison, times


def draw(comparisons: Sequence[Comparison], hardware: str, path: Path) -> None:
    """Writes nothing if no peer finished."""
    ratios = {(c.ours.job, c.ours.units): c.ratio or 0 for c in comparisons if c.peer}
    if not ratios:
        return
    jobs = list(dict.fromkeys(job for job, _ in ratios))
    sizes = sorted({units for _, units in ratios})
    shades = colormaps["Blues"](np.linspace(0.95, 0.35, len(sizes))[::-1])
    colours = dict(zip(sizes, shades, strict=True))
    width = 0.86 / max(Counter(job for job, _ in ratios).values())
    figure = Figure((14, 4.6), layout="constrained")
    axes = figure.subplots()
    for place, job in enumerate(jobs):
        group = [units for units in sizes if (job, units) in ratios]
        for slot, units in enumerate(group):
            x = place + width * (slot - (len(group) - 1) / 2)
            ratio = ratios[job, units]
            if not ratio:
                axes.text(x, 1, " ours does not count", rotation=90, ha="center", fontsize=7.5)
                continue
            # Bars grow from parity, so that a loss points down.
            bar = axes.bar(x, ratio - 1, width * 0.92, bottom=1, color=colours[units])
            axes.bar_label(bar, [times(ratio).removeprefix("0")], padding=2, fontsize=7)
    axes.axhline(1, color="0.25", linewidth=0.8)
    axes.set_yscale("log")
    low = min((ratio or 1) / 1.3 for ratio in [1.3, *ratios.values()])
    high = max(2, *ratios.values()) * 1.4
    ticks = [step * 10.0**power for power in range(-2, 4) for step in (1, 2, 5)]
    axes.set_yticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.set_ylim(low, high)
    axes.minorticks_off()
    titles = [JOBS[job].title.replace(", ", ",\n").replace(": ", ":\n") for job in jobs]
    axes.set_xticks(range(len(jobs)), titles)
    axes.tick_params(length=0)
    axes.set_axisbelow(True)
    axes.grid(axis="y", color="0.92")
    axes.spines[:].set_visible(False)
    axes.set_title(f"Speed against the fastest peer at each job ({hardware})", loc="left")
    keys = [Patch(color=colour, label=f"{units:,} units") for units, colour in colours.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    figure.savefig(path, dpi=150)
