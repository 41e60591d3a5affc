"""The race of `benchmarks.peers`, among the libraries that run on a GPU."""

from collections.abc import Iterator

from benchmarks.gpu.bench import Bench
from benchmarks.peers.entrants import ENTRANTS, OURS, Entrant
from benchmarks.peers.jobs import JOBS
from benchmarks.peers.race import erdos_renyi

ROWS = (
    ("states", 1000),
    ("long", 1000),
    ("short", 100),
    ("generate", 1000),
    ("fit", 1000),
    ("sweep", 400),
)
# Each library at its best: a GPU wants many sequences at once, and has no use for sparse products.
RIVALS = "reservoirpy jax dense", "resdag dense", "orc vmap"


def _seconds(bench: Bench, entrant: Entrant, name: str, units: int) -> float:
    adapter = entrant.load()
    job = JOBS[name]
    adapter.device = bench.device
    matrix = erdos_renyi(units) if entrant.given_matrix else None
    task = job.prepare(adapter, units, bench.scaled(job.steps_at(units), least=200), matrix)
    return bench.seconds(task.call, budget=0.1, warm_up=task.warm_up)


def against_peers(bench: Bench) -> Iterator[str]:
    (ours,) = (one for one in ENTRANTS if one.name == OURS)
    rivals = [one for one in ENTRANTS if one.name in RIVALS and one.versions()]
    for name, units in ROWS:
        time = _seconds(bench, ours, name, units)
        ratios = [f"{_seconds(bench, one, name, units) / time:.1f}x {one.name}" for one in rivals]
        yield "; ".join([f"{JOBS[name].title}, {units:,} units: {time * 1e3:.3f} ms", *ratios])
