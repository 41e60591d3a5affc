"""The Hydra command of a task: one run, or with `-m` a batched sweep."""

import pkgutil
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import hydra
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.common import console, grid, overrides, runs, scoring, sweep_report
from tasks.common.configs import CONFIGS
from tasks.common.grid import Point, TaskOf, TypedConfig
from tasks.common.pipeline import AnyTask, Pipeline
from tasks.common.results import Metrics, Row


def _write_yaml(path: Path, config: object) -> None:
    rt.write_atomically(path, OmegaConf.to_yaml(config).encode())


def _conclude(folder: Path, metrics: Metrics) -> None:
    console.say(f"Files are in {folder}")
    console.Skipped(int(metrics.get("skipped_files", 0))).check()


class KeepEarlierRun(Callback):
    """Hydra's own sweepers write multirun.yaml before they call the task."""

    def on_multirun_start(self, config: DictConfig, **_: object) -> None:
        if config.hydra.runtime.choices["hydra/sweeper"] != "batched":
            with runs.draft_for(Path(config.hydra.sweep.dir)) as draft:
                _write_yaml(draft / runs.SWEEP_CONFIG, config)


@dataclass(frozen=True)
class App:
    """A command that trains. Make it with `of` or `of_kinds`, and call `main`."""

    name: str  # of the primary config, and of the folder in outputs/
    config_folder: Path
    task_of: TaskOf

    @classmethod
    def of(cls, name: str, task: type[AnyTask]) -> Self:
        """For a task whose schema holds its defaults."""
        defaults = OmegaConf.to_container(OmegaConf.structured(task.schema))
        assert isinstance(defaults, dict)
        ConfigStore.instance().store(name, {"defaults": ["common", "_self_"]} | defaults)
        return cls(name, CONFIGS / "common", lambda _: task)

    @classmethod
    def of_kinds(cls, name: str, key: str, kinds: Mapping[str, str]) -> Self:
        """For conf/NAME, whose `key` chooses a task. Each is "module:Class", imported if chosen."""

        def task_of(config: DictConfig) -> type[AnyTask]:
            return pkgutil.resolve_name(kinds[checks.choice(key, config[key], kinds)])

        return cls(name, CONFIGS / name, task_of)

    def main(self) -> None:
        """Runs or sweeps, as the command line says."""
        sys.argv[1:] = overrides.tidied(sys.argv[1:])
        with console.plain_errors(), overrides.one_line_errors(), overrides.unchecked_help():
            hydra.main(str(self.config_folder), self.name, version_base="1.3")(self)()

    def __call__(self, config: DictConfig) -> float | str | None:
        """One run. It returns the validation score, for other sweepers such as Optuna's."""
        task = TypedConfig(config, self.task_of).task()
        job = HydraConfig.get()
        folder = Path(job.runtime.output_dir)
        with runs.draft_for(folder, scoring.inputs_of(task)) as draft:
            _write_yaml(draft / runs.CONFIG, config)
            _write_yaml(draft / runs.HYDRA_CONFIG, HydraConfig.instance().cfg)
            _write_yaml(draft / runs.OVERRIDES, job.overrides.task)
            metrics = Pipeline().run(task, draft, folder)
        _conclude(folder, metrics)
        return metrics.get(f"valid_{task.metric}")

    def sweep(self, loader: ConfigLoader, master: DictConfig, arguments: Sequence[str]) -> None:
        """Scores every setting on the validation data, and then runs the best."""
        if master.hydra.runtime.choices["hydra/launcher"] != "basic":
            raise ValueError("a batched sweep uses no launcher; add hydra/sweeper=basic")
        folder = Path(master.hydra.sweep.dir).absolute()
        points = grid.expand(loader, master, arguments, self.task_of)
        if len({point.task.metric for point in points}) > 1:
            raise ValueError("these experiments have different scores; sweep them separately")
        inputs = {path for point in points for path in scoring.inputs_of(point.task)}
        pipeline = Pipeline()
        with runs.draft_for(folder, list(inputs)) as draft:
            _write_yaml(draft / runs.SWEEP_CONFIG, master)
            rows = _scored(pipeline, points, folder)
            place = sweep_report.rank(draft, points, rows)
            if rows[place]["status"] != "ok":
                raise ValueError(f"every setting diverged; see {folder / runs.RESULTS}")
            best = points[place]
            _write_yaml(draft / "best.yaml", asdict(best.task.settings))
            sweep_report.draw(draft / "heatmaps.png", pipeline, best, rows[place], rows)
            metrics = pipeline.run(best.task, draft, folder)
        _conclude(folder, metrics)
        (folder / scoring.UNFINISHED).unlink()
        if errors := [row["error"] for row in rows if row["status"] == "error"]:
            raise ValueError(f"some settings could not run: {errors[0]}")


def _scored(pipeline: Pipeline, points: Sequence[Point], folder: Path) -> list[Row]:
    started = time.perf_counter()
    console.warn(f"If this is cut short, add hydra.sweep.dir={folder} to resume it.")
    scores = scoring.score(pipeline, [point.task for point in points], folder)
    rows = [point.swept | row for point, row in zip(points, scores, strict=True)]
    if all(row["status"] == "error" for row in rows):
        raise ValueError(rows[0]["error"])
    console.say(f"Scored {len(rows)} settings in {time.perf_counter() - started:.1f} s")
    return rows
