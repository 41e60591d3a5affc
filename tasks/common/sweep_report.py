"""What a sweep shows: its ranked table, and heat maps beside the noise of seeds."""

import math
import statistics
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import reservoir_torch as rt
from tasks.common import console, files, heatmaps, runs
from tasks.common.grid import Point
from tasks.common.pipeline import AnyTask, Pipeline, search_key
from tasks.common.results import Row

_ROWS_SHOWN = 10
_MORE_SEEDS = 3  # that the best setting is scored with, if none are swept


def rank(folder: Path, points: Sequence[Point], rows: list[Row]) -> int:
    """Ranks the rows, writes and shows them, and returns the place of the best."""
    task = points[0].task
    keys = points[0].tuned_keys
    order = rt.rank(rows, [repr([row[key] for key in keys]) for row in rows], task.maximize)
    files.write_table(folder / runs.RESULTS, [rows[place] for place in order])

    headings = {"score": task.metric}
    if "score_mean" in rows[0]:
        headings = {"score_mean": f"mean {task.metric}", "score_std": "spread"}
    leaders = list({rows[place]["rank"]: rows[place] for place in order}.values())
    console.show_table(
        ["rank", *keys, *headings.values()],
        ([row[key] for key in ("rank", *keys, *headings)] for row in leaders[:_ROWS_SHOWN]),
    )
    if failed := sum(row["status"] == "failed" for row in rows):
        console.say(f"{failed} setting(s) diverged, and are marked as failed.")
    return order[0]


def draw(path: Path, pipeline: Pipeline, best: Point, best_row: Row, rows: Sequence[Row]) -> None:
    noise = _seed_noise(pipeline, best.task, best_row)
    heatmaps.draw(path, rows, best.tuned_keys, noise, best.task.metric, best.task.maximize)


def _seed_noise(pipeline: Pipeline, task: AnyTask, row: Row) -> float:
    """The standard deviation of a setting's score over seeds, or 0 if it cannot be told."""
    if "score_std" in row:
        return 0 if math.isnan(row["score_std"]) else row["score_std"]
    seed = task.settings.model.get("seed")
    if not isinstance(seed, int):
        return 0
    rows = [row]
    others = [_with_seed(task, (seed + step) % 2**63) for step in range(1, _MORE_SEEDS + 1)]
    for _, batch in groupby(pipeline.placed(others), search_key):
        rows += pipeline.search(list(batch))
    scores = [row["score"] for row in rows if row["status"] == "ok"]
    return statistics.stdev(scores) if len(scores) > 1 else 0


def _with_seed(task: AnyTask, seed: int) -> AnyTask:
    return task.replace(model=task.settings.model | {"seed": seed})
