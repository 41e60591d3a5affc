"""Scoring a sweep's settings in batches, here or on a Ray cluster, so that it can be resumed."""

import hashlib
import json
import logging
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from tasks.common import console
from tasks.common.networks import Config, Row

Search = Callable[[Sequence[Config], Callable[[int], None]], list[Row]]
Draw = list[int]  # the places of settings that share a reservoir
Found = Iterator[tuple[list[int], list[Row]]]

UNFINISHED = "unfinished.jsonl"

_BATCHED = ("model", "sampler", "pooling", "seed")
_NO_EFFECT = ("sweep", "trainer", "device")
_BATCH_SECONDS = 10  # about the most work that an interruption costs
_BATCHES_A_WORKER = 4
_RETRIES = 5


def _groups(configs: Sequence[Config], places: Sequence[int]) -> list[list[Draw]]:
    """Settings that one call of a search can take, and within those the ones to keep together."""
    groups: dict[str, dict[str, Draw]] = defaultdict(lambda: defaultdict(list))
    for place in places:
        config = configs[place]
        shared = json.dumps({key: value for key, value in config.items() if key not in _BATCHED})
        groups[shared][json.dumps(config["model"] | {"alpha": 0})].append(place)
    return [[*group.values()] for group in groups.values()]


def _attempt(
    search: Search, configs: Sequence[Config], progress: Any = lambda _: None
) -> list[Row]:
    """A batch that is refused does not cost the others their results."""
    try:
        return search(configs, progress)
    except (ValueError, OSError) as error:
        return [{"score": math.nan, "status": "error", "error": str(error)}] * len(configs)


def _here(
    search: Search, configs: Sequence[Config], groups: list[list[Draw]], progress: Any
) -> Found:
    for draws in groups:
        count = 2 * torch.get_num_threads()
        while draws:
            places = [place for draw in draws[:count] for place in draw]
            draws = draws[count:]
            started = time.perf_counter()
            yield places, _attempt(search, [configs[place] for place in places], progress)
            room = _BATCH_SECONDS / (time.perf_counter() - started + 1e-3)
            count *= int(min(max(room, 1), 16))


def _on_ray(
    search: Search, configs: Sequence[Config], groups: list[list[Draw]], progress: Any
) -> Found:
    try:
        import ray
    except ImportError as error:
        raise ValueError("sweep.cluster needs the extra: pip install '.[ray]'") from error
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    address = str(configs[0]["sweep"]["cluster"])
    own: Any = (
        {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if address == "local" else {}
    )
    with ray.init(address, logging_level=logging.WARNING, log_to_driver=False, **own):
        resources = ray.cluster_resources()
        gpus = int(configs[0]["device"] != "cpu" and resources.get("GPU", 0) >= 1)
        workers = max(resources.get("GPU" if gpus else "CPU", 0), 1)
        size = math.ceil(sum(map(len, groups)) / workers / _BATCHES_A_WORKER)
        remote = ray.remote(num_gpus=gpus, max_retries=_RETRIES)(_attempt)
        running = {}
        for draws in groups:
            for start in range(0, len(draws), size):
                places = [place for draw in draws[start : start + size] for place in draw]
                running[remote.remote(search, [configs[place] for place in places])] = places
        while running:
            (done,), _ = ray.wait(list(running))
            places = running.pop(done)
            try:
                yield places, ray.get(done)
            except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError) as error:
                cause = f"its worker died {1 + _RETRIES} times ({type(error).__name__})"
                yield places, [{"score": math.nan, "status": "error", "error": cause}] * len(places)
            progress(len(places))


def inputs_of(data: Config) -> list[Path]:
    """The files and folders that `data` names."""
    texts = (os.path.expanduser(value) for value in data.values() if isinstance(value, str))
    return [Path(text) for text in texts if os.path.exists(text)]


def _stamps(data: Config) -> list[Any]:
    """What changes when the files that `data` names do."""
    stamps = []
    for path in inputs_of(data):
        files = sorted(path.rglob("*")) if path.is_dir() else [path]
        stats = (file.stat() for file in files if file.is_file())
        stamps.append([str(path.resolve()), *((s.st_size, s.st_mtime_ns) for s in stats)])
    return stamps


def _keys(configs: Sequence[Config]) -> list[str]:
    def digest(value: Any) -> str:
        return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]

    sets = {json.dumps(config["data"]): config["data"] for config in configs}
    stamps = {text: digest(_stamps(data)) for text, data in sets.items()}
    return [
        digest([stamps[json.dumps(c["data"])], {k: v for k, v in c.items() if k not in _NO_EFFECT}])
        for c in configs
    ]


def score(search: Search, configs: Sequence[Config], folder: Path) -> list[Row]:
    """A row for each config. Each is noted in `folder`, and one noted earlier is not redone."""
    keys = _keys(configs)
    known = {}
    path = folder / UNFINISHED
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with suppress(ValueError):  # the line that a kill cut short
            known.update(json.loads(line))
    places = [place for place, key in enumerate(keys) if key not in known]
    if finished := len(configs) - len(places):
        console.say(f"Resuming: {finished} of {len(configs)} settings are done")
    run = _on_ray if configs[0]["sweep"]["cluster"] and places else _here
    with path.open("ab", buffering=0) as file, console.progress("settings", len(places)) as advance:
        for some, rows in run(search, configs, _groups(configs, places), advance):
            found = {keys[place]: row for place, row in zip(some, rows, strict=True)}
            known |= found
            settled = {key: row for key, row in found.items() if row["status"] != "error"}
            file.write(b"\n" + json.dumps(settled).encode())
    return [known[key] for key in keys]
