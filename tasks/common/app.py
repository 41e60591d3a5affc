"""The Hydra command of a task: one run, or with `-m` a batched sweep."""

import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import hydra
from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

import reservoir_torch as rt
from tasks.common import console, files, grid, heatmaps, overrides, scoring, trainers
from tasks.common.grid import Setting
from tasks.common.networks import CONFIGS, FAILED, Config, Row, row_of
from tasks.common.scoring import Search

_ROWS_SHOWN = 10

OmegaConf.register_new_resolver("process", os.getpid)  # so that no two runs share a folder
OmegaConf.register_new_resolver("common_configs", lambda: f"file://{CONFIGS / 'common'}")


class Experiment(NamedTuple):
    """
    Attributes:
        metric: what a sweep ranks by, and whether to `maximize` it.
        run: trains and evaluates one config, writes into the folder, and returns flat metrics.
        search: a row of validation scores, with "score" and "status", for each config. They
            differ only in model, sampler, pooling and seed. It reports how many it has done.
    """

    metric: str
    maximize: bool
    run: Callable[[Config, Path], Mapping[str, Any]]
    search: Search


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


@dataclass(frozen=True)
class App:
    name: str  # of the task's folder in conf/, and of the primary config in it
    experiment: Callable[[Config], Experiment]

    def main(self) -> None:
        sys.argv[1:] = overrides.tidied(sys.argv[1:])
        with console.plain_errors(), overrides.one_line_errors():
            hydra.main(str(CONFIGS / self.name), self.name, version_base="1.3")(self)()

    def __call__(self, given: DictConfig) -> Any:
        config = grid.resolved(given)
        metrics = self._run(config, Path(HydraConfig.get().runtime.output_dir))
        # For other sweepers, such as Optuna's.
        return metrics.get(f"valid_{self.experiment(config).metric}")

    def _run(self, config: Config, folder: Path) -> Mapping[str, Any]:
        with trainers.chosen(config["trainer"], folder):
            metrics = self.experiment(config).run(config, folder)
        files.write_metrics(folder / "metrics.json", metrics)
        console.say(f"Files are in {folder}")
        console.Skipped(metrics.get("skipped_files", 0)).check()
        return metrics

    def sweep(self, loader: ConfigLoader, master: DictConfig, arguments: Sequence[str]) -> None:
        if master.hydra.runtime.choices["hydra/launcher"] != "basic":
            raise ValueError("a batched sweep uses no launcher; add hydra/sweeper=basic")
        folder = Path(master.hydra.sweep.dir).absolute()
        settings = grid.expand(loader, master, arguments)
        if len({self.experiment(config).metric for _, config in settings}) > 1:
            raise ValueError("these experiments have different scores; sweep them separately")
        rt.write_atomically(folder / "multirun.yaml", OmegaConf.to_yaml(master).encode())
        started = time.perf_counter()
        console.warn(f"If this is cut short, add hydra.sweep.dir={folder} to resume it.")
        found = scoring.score(self._search, [config for _, config in settings], folder)
        rows = [swept | row for (swept, _), row in zip(settings, found, strict=True)]
        errors = [ValueError(row["error"]) for row in rows if row["status"] == "error"]
        if all(row["status"] == "error" for row in rows):
            raise errors[0]
        console.say(f"Scored {len(rows)} settings in {time.perf_counter() - started:.1f} s")
        best = self._report(folder, settings, rows)
        if rows[best]["status"] != "ok":
            raise ValueError(f"every setting diverged; see {folder / 'results.csv'}")
        config = settings[best].config
        rt.write_atomically(folder / "best.yaml", OmegaConf.to_yaml(config).encode())
        self._run(config, folder)
        (folder / scoring.UNFINISHED).unlink()
        if errors:
            raise ValueError(f"some settings could not run: {errors[0]}")

    def _search(self, configs: Sequence[Config], progress: Callable[[int], None]) -> list[Row]:
        return self.experiment(configs[0]).search(configs, progress)

    def _report(self, folder: Path, settings: Sequence[Setting], rows: list[Row]) -> int:
        """Ranks the rows, writes and shows them, and returns the place of the best."""
        metric, maximize, *_ = self.experiment(settings[0].config)
        keys = [key for key in settings[0].swept if key not in grid.SEEDS]
        order = rt.rank(rows, [repr([row[key] for key in keys]) for row in rows], maximize)
        files.write_table(folder / "results.csv", [rows[place] for place in order])
        heatmaps.draw(folder / "heatmaps.png", rows, keys, metric, maximize)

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
