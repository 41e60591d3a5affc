"""The Hydra command of a task: one run, or with `-m` a batched sweep."""

import json
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import hydra
import numpy as np
import torch
from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.common import (
    console,
    devices,
    files,
    grid,
    heatmaps,
    overrides,
    runs,
    scoring,
    trainers,
)
from tasks.common.configs import CONFIGS
from tasks.common.grid import Setting
from tasks.common.networks import FAILED, Config, Row, row_of
from tasks.common.scoring import Search

_ROWS_SHOWN = 10
_MORE_SEEDS = 3  # that the best setting is scored with, if none are swept


class Experiment(NamedTuple):
    """
    Attributes:
        metric: what a sweep ranks by, and whether to `maximize` it.
        run: trains and evaluates one config, writes into the folder, and returns flat metrics.
        search: a row of validation scores, with "score" and "status", for each config. They
            differ only in model, sampler, pooling and seed. It reports how many it has done.
        steps: about how many a reservoir runs to learn one config. `device=auto` goes by it, and
            without it takes the CPU.
    """

    metric: str
    maximize: bool
    run: Callable[[Config, Path], Mapping[str, Any]]
    search: Search
    steps: Callable[[Config], int] = lambda _: 0


def by_kind(modules: Mapping[str, str]) -> Callable[[Config], Experiment]:
    """Finds the `EXPERIMENT` in the module of a config's `kind`."""

    def find(config: Config) -> Experiment:
        return import_module(modules[checks.choice("kind", config["kind"], modules)]).EXPERIMENT

    return find


def one_by_one(scores: Callable[[Config], Mapping[str, float]]) -> Search:
    """A search from the validation scores of one config, of which the first is ranked by."""

    def search(configs: Sequence[Config], progress: Callable[[int], None]) -> list[Row]:
        rows = []
        for config in configs:
            try:
                rows.append(row_of(scores(config)))
            except rt.DivergenceError:
                rows.append(dict(FAILED))
            progress(1)
        return rows

    return search


def _write_yaml(path: Path, config: object) -> None:
    rt.write_atomically(path, OmegaConf.to_yaml(config).encode())


def _conclude(folder: Path, metrics: Mapping[str, Any]) -> None:
    console.say(f"Files are in {folder}")
    console.Skipped(metrics.get("skipped_files", 0)).check()


class KeepEarlierRun(Callback):
    """Hydra's own sweepers write multirun.yaml before they call the task."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        if config.hydra.runtime.choices["hydra/sweeper"] != "batched":
            with runs.draft_for(Path(config.hydra.sweep.dir)) as draft:
                _write_yaml(draft / runs.SWEEP_CONFIG, config)


@dataclass(frozen=True)
class App:
    name: str  # of the task's folder in conf/, and of the primary config in it
    experiment: Callable[[Config], Experiment]

    def main(self) -> None:
        sys.argv[1:] = overrides.tidied(sys.argv[1:])
        with console.plain_errors(), overrides.one_line_errors(), overrides.unchecked_help():
            hydra.main(str(CONFIGS / self.name), self.name, version_base="1.3")(self)()

    def __call__(self, given: DictConfig) -> Any:
        config = grid.resolved(given)
        job = HydraConfig.get()
        folder = Path(job.runtime.output_dir)
        with runs.draft_for(folder, scoring.inputs_of(config["data"])) as draft:
            _write_yaml(draft / runs.CONFIG, given)
            _write_yaml(draft / runs.HYDRA_CONFIG, HydraConfig.instance().cfg)
            _write_yaml(draft / runs.OVERRIDES, job.overrides.task)
            metrics = self._run(config, draft, folder)
        _conclude(folder, metrics)
        # For other sweepers, such as Optuna's.
        return metrics.get(f"valid_{self.experiment(config).metric}")

    def _placed(self, configs: Sequence[Config]) -> list[Config]:
        """With `device=auto` made the CPU, unless the job is large enough for a GPU."""
        first = configs[0]
        if first["device"] != "auto" or not torch.cuda.is_available():
            return list(configs)
        reservoirs = {json.dumps(one["model"] | {"alpha": 0}): one["model"] for one in configs}
        sizes = [checks.within("size", one["size"], 1, 10**9) for one in reservoirs.values()]
        if devices.is_worth_a_gpu(self.experiment(first).steps(first), sizes):
            return list(configs)
        return [one | {"device": "cpu"} if one["device"] == "auto" else one for one in configs]

    def _run(self, config: Config, draft: Path, folder: Path) -> Mapping[str, Any]:
        # Lightning numbers its own logs, and they are watched as they grow.
        with trainers.chosen(config["trainer"], folder):
            metrics = self.experiment(config).run(self._placed([config])[0], draft)
        files.write_metrics(draft / runs.METRICS, metrics)
        return metrics

    def sweep(self, loader: ConfigLoader, master: DictConfig, arguments: Sequence[str]) -> None:
        if master.hydra.runtime.choices["hydra/launcher"] != "basic":
            raise ValueError("a batched sweep uses no launcher; add hydra/sweeper=basic")
        folder = Path(master.hydra.sweep.dir).absolute()
        settings = grid.expand(loader, master, arguments)
        configs = [setting.config for setting in settings]
        if len({self.experiment(config).metric for config in configs}) > 1:
            raise ValueError("these experiments have different scores; sweep them separately")
        inputs = {path for config in configs for path in scoring.inputs_of(config["data"])}
        with runs.draft_for(folder, [*inputs]) as draft:
            _write_yaml(draft / runs.SWEEP_CONFIG, master)
            rows = self._score(settings, folder)
            best = self._report(draft, settings, rows)
            if rows[best]["status"] != "ok":
                raise ValueError(f"every setting diverged; see {folder / runs.RESULTS}")
            _write_yaml(draft / "best.yaml", configs[best])
            self._draw(draft / "heatmaps.png", settings[best], rows, rows[best])
            metrics = self._run(configs[best], draft, folder)
        _conclude(folder, metrics)
        (folder / scoring.UNFINISHED).unlink()
        if errors := [row["error"] for row in rows if row["status"] == "error"]:
            raise ValueError(f"some settings could not run: {errors[0]}")

    def _score(self, settings: Sequence[Setting], folder: Path) -> list[Row]:
        started = time.perf_counter()
        console.warn(f"If this is cut short, add hydra.sweep.dir={folder} to resume it.")
        configs = [setting.config for setting in settings]
        on_cluster = configs[0]["sweep"]["cluster"]  # whose workers look for GPUs themselves
        found = scoring.score(
            self._search, configs if on_cluster else self._placed(configs), folder
        )
        rows = [swept | row for (swept, _), row in zip(settings, found, strict=True)]
        if all(row["status"] == "error" for row in rows):
            raise ValueError(rows[0]["error"])
        console.say(f"Scored {len(rows)} settings in {time.perf_counter() - started:.1f} s")
        return rows

    def _search(self, configs: Sequence[Config], progress: Callable[[int], None]) -> list[Row]:
        return self.experiment(configs[0]).search(configs, progress)

    def _seed_noise(self, config: Config, row: Row) -> float:
        """The standard deviation of a setting's score over seeds, or 0 if it cannot be told."""
        if "score_std" in row:
            return float(np.nan_to_num(row["score_std"]))
        if not isinstance(seed := config["model"].get("seed"), int):
            return 0
        seeds = [(seed + step) % 2**63 for step in range(1, _MORE_SEEDS + 1)]
        others = [config | {"model": config["model"] | {"seed": one}} for one in seeds]
        found = [row, *self._search(self._placed(others), lambda _: None)]
        scores = [one["score"] for one in found if one["status"] == "ok"]
        return statistics.stdev(scores) if len(scores) > 1 else 0

    def _draw(self, path: Path, best: Setting, rows: Sequence[Row], best_row: Row) -> None:
        metric, maximize, *_ = self.experiment(best.config)
        noise = self._seed_noise(best.config, best_row)
        heatmaps.draw(path, rows, best.tuned_keys, noise, metric, maximize)

    def _report(self, folder: Path, settings: Sequence[Setting], rows: list[Row]) -> int:
        """Ranks the rows, writes and shows them, and returns the place of the best."""
        metric, maximize, *_ = self.experiment(settings[0].config)
        keys = settings[0].tuned_keys
        order = rt.rank(rows, [repr([row[key] for key in keys]) for row in rows], maximize)
        files.write_table(folder / runs.RESULTS, [rows[place] for place in order])

        scores = {"score": metric}
        if "score_mean" in rows[0]:
            scores = {"score_mean": f"mean {metric}", "score_std": "spread"}
        leaders = list({rows[place]["rank"]: rows[place] for place in order}.values())
        console.show_table(
            ["rank", *keys, *scores.values()],
            ([row[key] for key in ("rank", *keys, *scores)] for row in leaders[:_ROWS_SHOWN]),
        )
        if failed := sum(row["status"] == "failed" for row in rows):
            console.say(f"{failed} setting(s) diverged, and are marked as failed.")
        return order[0]
