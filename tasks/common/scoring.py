"""Scoring a sweep's settings in batches, here or on a Ray cluster, so that it can be resumed."""

import hashlib
import json
import logging
import math
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import chdir, suppress
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

import torch

from tasks.common import console, results
from tasks.common.configs import CONFIGS
from tasks.common.pipeline import AnyTask, Pipeline, data_key, search_key
from tasks.common.results import Row
from tasks.common.task import Progress

type Places = list[int]  # in the list of tasks
type Group = list[Places]  # what one search serves, by reservoir
type Scored = Iterator[tuple[Places, list[Row]]]

UNFINISHED = "unfinished.jsonl"

_NO_EFFECT = ("sweep", "trainer", "device")
_BATCH_SECONDS = 10  # about the most work that an interruption costs
_MOST_GROWTH = 16  # of a batch over the one before
_BATCHES_A_WORKER = 4
_RETRIES = 5


def _groups(tasks: Sequence[AnyTask], places: Places) -> list[Group]:
    """Those with the same data follow each other, so that it is read once."""
    groups: dict[str, dict[str, Places]] = defaultdict(lambda: defaultdict(list))
    for place in sorted(places, key=lambda place: data_key(tasks[place])):
        task = tasks[place]
        groups[search_key(task)][task.reservoir_key()].append(place)
    return [list(group.values()) for group in groups.values()]


def _here(
    pipeline: Pipeline, tasks: Sequence[AnyTask], groups: list[Group], progress: Progress
) -> Scored:
    for reservoirs in groups:
        count = 2 * torch.get_num_threads()
        while reservoirs:
            places = list(chain.from_iterable(reservoirs[:count]))
            reservoirs = reservoirs[count:]
            started = time.perf_counter()
            yield places, pipeline.search([tasks[place] for place in places], progress)
            room = _BATCH_SECONDS / (time.perf_counter() - started + 1e-3)
            count *= int(min(max(room, 1), _MOST_GROWTH))


def _on_ray(
    address: str, tasks: Sequence[AnyTask], groups: list[Group], progress: Progress
) -> Scored:
    try:
        import ray
    except ImportError as error:
        raise ValueError("sweep.cluster needs the extra: pip install '.[ray]'") from error
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    options: dict[str, Any] = {"logging_level": logging.WARNING, "log_to_driver": False}
    if address == "local":
        options |= {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
    pipeline = Pipeline()
    folder = Path.cwd() if address == "local" else Path()

    def search(batch: list[AnyTask]) -> list[Row]:
        """A worker is sent this function once, and so keeps its pipeline from batch to batch."""
        with chdir(folder):
            return pipeline.search(batch)

    # Ray's workers import from the folder that it starts in, where a user may have a tasks.py.
    with chdir(CONFIGS.parent):
        connection = ray.init(address, **options)
    with connection:
        resources = ray.cluster_resources()
        on_gpus = tasks[0].settings.device != "cpu" and resources.get("GPU", 0) >= 1
        workers = max(resources.get("GPU" if on_gpus else "CPU", 0), 1)
        count = math.ceil(sum(map(len, groups)) / workers / _BATCHES_A_WORKER)
        remote = ray.remote(num_gpus=1 if on_gpus else 0, max_retries=_RETRIES)(search)
        running = {}
        for reservoirs in groups:
            for start in range(0, len(reservoirs), count):
                places = list(chain.from_iterable(reservoirs[start : start + count]))
                running[remote.remote([tasks[place] for place in places])] = places
        while running:
            (done,), _ = ray.wait(list(running))
            places = running.pop(done)
            try:
                yield places, ray.get(done)
            except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError) as error:
                cause = f"its worker died {1 + _RETRIES} times ({type(error).__name__})"
                yield places, [results.refused(cause) for _ in places]
            progress(len(places))


def inputs_of(task: AnyTask) -> list[Path]:
    """The files and folders that its `data` names."""
    values = vars(task.settings.data).values()
    texts = [os.path.expanduser(value) for value in values if isinstance(value, str | Path)]
    return [Path(text) for text in texts if os.path.exists(text)]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _stamp(task: AnyTask) -> str:
    """It changes when the task's input files do."""
    stamps = {}
    for path in inputs_of(task):
        files = sorted(path.rglob("*")) if path.is_dir() else [path]
        stats = [file.stat() for file in files if file.is_file()]
        stamps[str(path.resolve())] = [(stat.st_size, stat.st_mtime_ns) for stat in stats]
    return _digest(stamps)


def _identities(tasks: Sequence[AnyTask]) -> list[str]:
    """For each task, a digest of all that its scores depend on."""
    by_data = {data_key(task): task for task in tasks}
    stamps = {key: _stamp(task) for key, task in by_data.items()}
    identities = []
    for task in tasks:
        settings = asdict(task.settings) | dict.fromkeys(_NO_EFFECT)
        identities.append(_digest([stamps[data_key(task)], settings]))
    return identities


def _noted_rows(path: Path) -> dict[str, Row]:
    rows = {}
    if path.exists():
        for line in path.read_bytes().splitlines():
            with suppress(ValueError):  # the line that a kill cut short
                rows.update(json.loads(line))
    return rows


def score(pipeline: Pipeline, tasks: Sequence[AnyTask], folder: Path) -> list[Row]:
    """A row for each task. Each is noted in `folder`, and one noted earlier is not redone."""
    identities = _identities(tasks)
    path = folder / UNFINISHED
    known = _noted_rows(path)
    waiting = [place for place, identity in enumerate(identities) if identity not in known]
    if finished := len(tasks) - len(waiting):
        console.say(f"Resuming: {finished} of {len(tasks)} settings are done")
    cluster = tasks[0].settings.sweep.cluster
    if not cluster:  # whose workers look for GPUs themselves
        tasks = pipeline.placed(tasks)
    groups = _groups(tasks, waiting)
    with (
        path.open("ab", buffering=0) as file,
        console.progress("settings", len(waiting)) as advance,
    ):
        if cluster and waiting:
            batches = _on_ray(cluster, tasks, groups, advance)
        else:
            batches = _here(pipeline, tasks, groups, advance)
        for places, rows in batches:
            found = {identities[place]: row for place, row in zip(places, rows, strict=True)}
            known |= found
            settled = {key: row for key, row in found.items() if row["status"] != "error"}
            file.write(b"\n" + json.dumps(settled).encode())
    return [known[identity] for identity in identities]
