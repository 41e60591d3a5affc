"""Free runs on real series with no settings but a size; tuning by free runs; and coverage.

It needs statsmodels, whose series these are.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from numpy import ndarray as Array
from statsmodels import datasets
from statsmodels.datasets import elec_equip
from statsmodels.tsa.ar_model import AutoReg

import reservoir_torch as rt

SEEDS = range(10)
GRID = {
    "spectral_radius": [0.5, 0.9, 1.2],
    "leak_rate": [0.3, 0.6, 1],
    "input_scaling": [0.1, 0.5, 1],
    "alpha": [1e-9, 1e-6, 1e-3, 1],
}


class Series(NamedTuple):
    values: Array
    horizon: int
    season: int  # steps that the naive forecast repeats


def real_series() -> dict[str, Series]:
    """The first two were in view when the defaults were chosen, and the others were not."""
    macro = datasets.macrodata.load_pandas().data
    columns = {
        "sunspots": (datasets.sunspots.load_pandas().data["SUNACTIVITY"], 22, 11),
        "CO2": (datasets.co2.load_pandas().data["co2"].resample("MS").mean().interpolate(), 24, 12),
        "sea temperature": (datasets.elnino.load_pandas().data.drop(columns="YEAR"), 24, 12),
        "equipment orders": (elec_equip.load().data, 24, 12),
        "Nile": (datasets.nile.load_pandas().data["volume"], 10, 1),
        "US prices": (macro["cpi"], 12, 1),
        "US unemployment": (macro["unemp"], 12, 1),
    }
    return {name: Series(np.ravel(x), *rest) for name, (x, *rest) in columns.items()}


def rmse(forecast: Array, truth: Array) -> float:
    return float(np.sqrt(np.mean((np.ravel(forecast) - truth) ** 2)))


def esn(size: int, seed: int, **options: bool) -> rt.ESN:
    return rt.ESN(rt.Reservoir(1, size, seed=seed), 1, **options)


def free_runs(known: Array, steps: int, size: int, **options: bool) -> list[Array]:
    models = (esn(size, seed, **options).fit(known[:-1], known[1:]) for seed in SEEDS)
    return [model.generate(known, steps).numpy()[:, 0] for model in models]


def defaults(size: int, picture: Path) -> None:
    print(f"RMSE at {size} units: series, steps, default, with differences, AR, naive")
    figure = Figure((14, 7), layout="constrained")
    for place, (name, (x, steps, season)) in enumerate(real_series().items(), 1):
        axes = figure.add_subplot(2, 4, place)
        known = x[:-steps]
        truth = x[-steps:]
        runs = [free_runs(known, steps, size, differences=on) for on in (False, True)]
        linear = AutoReg(known, min(len(known) // 6, 24)).fit().forecast(steps)
        errors = [np.median([rmse(run, truth) for run in some]) for some in runs]
        errors += [rmse(linear, truth), rmse(np.resize(known[-season:], steps), truth)]
        print(name, steps, *(f"{error:.3g}" for error in errors), sep=" | ")
        axes.plot(range(-3 * steps, steps), x[-4 * steps :], "k")
        for some, colour in zip(runs, ("C0", "C1"), strict=True):
            axes.plot(np.transpose(some), colour, alpha=0.4, linewidth=0.8)
        axes.set_title(name)
    figure.suptitle("Ten seeds: blue by default, and orange with differences")
    picture.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(picture)


def tuned(
    known: Array, size: int, seed: int, held: int, washout: int, horizon: int
) -> list[rt.ESN]:
    """Untuned, tuned by one step and tuned by free runs; each then fitted on all that is known."""
    u = known[:-1]
    y = known[1:]
    cut = len(known) - held
    sets = (u[:cut], y[:cut]), (u[cut - washout :], y[cut - washout :])
    models = [esn(size, seed)]
    for steps in (None, horizon):
        models.append(rt.sweep(models[0], GRID, *sets, washout=washout, horizon=steps).model)
    return [model.fit(u, y, washout=washout) for model in models]


def tuning(size: int) -> None:
    print("For four seeds: untuned, tuned by one step, tuned by free runs")
    co2 = real_series()["CO2"].values
    for seed in range(4):
        x = rt.datasets.mackey_glass(6500, seed=seed).numpy()
        runs = (
            model.generate(x[:5000], 1500) for model in tuned(x[:5000], size, seed, 2000, 100, 300)
        )
        print(
            "Mackey-Glass, valid steps:", *(rt.valid_time(run, x[5000:]) for run in runs), end="; "
        )
        runs = (
            model.generate(co2[:-24], 24) for model in tuned(co2[:-24], size, seed, 100, 24, 24)
        )
        print("CO2, RMSE:", *(f"{rmse(run.numpy(), co2[-24:]):.3g}" for run in runs))


def coverage(size: int) -> None:
    print("Share of the future within 10% to 90%, from 12 origins: quantiles; the seeds alone")
    for name, (x, steps, _) in real_series().items():
        inside = {(on, kind): [] for on in (False, True) for kind in ("quantiles", "seeds")}
        for origin in np.linspace(0.6 * len(x), len(x) - steps, 12).astype(int):
            known = x[:origin]
            truth = x[origin : origin + steps]
            for on in (False, True):
                ensemble = rt.Ensemble(esn(size, 0, differences=on)).fit(known[:-1], known[1:])
                bands = {
                    "quantiles": ensemble.quantiles(known, steps, [0.1, 0.9]).numpy(),
                    "seeds": np.quantile(ensemble.forecasts(known, steps).numpy(), [0.1, 0.9], 0),
                }
                for kind, (low, high) in bands.items():
                    inside[on, kind].append((low[:, 0] <= truth) & (truth <= high[:, 0]))
        shares = (
            f"{kind}{' with differences' * on} {np.mean(v):.0%}" for (on, kind), v in inside.items()
        )
        print(name, *shares, sep=" | ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.forecasts", description=__doc__)
    parser.add_argument("--size", type=int, default=200)
    options = parser.parse_args()
    defaults(options.size, Path("outputs/forecasts.png"))
    tuning(options.size)
    coverage(options.size)
