"""Who races. A library enters once for each way of using it that may be its fastest."""

from dataclasses import dataclass, field
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from benchmarks.peers.adapter import Adapter
from benchmarks.peers.jobs import JOBS

OURS = "reservoir_torch"
# Only the entrants that are quickest at a single step enter these.
LIVE = "deep", "step"
ALL = tuple(name for name, job in JOBS.items() if not job.same_as and name not in LIVE)
RUNS = tuple(name for name in ALL if name != "build")


@dataclass(frozen=True)
class Entrant:
    """
    Attributes:
        adapter: "module.Class" within `adapters`, made with `options`.
        packages: the distributions it needs.
        jobs, largest: where this way of using the library differs from the others, and may win.
        given_matrix: run on the shared Erdos-Renyi matrix. A peer's own is no faster to run, and
            this keeps a slow eigenvalue solver from costing it any job but "build".
        patience: a factor on the time allowed for the first call, which compiles.
        one_thread: turn OpenMP off, since meeting at every step can cost more than it saves.
    """

    name: str
    adapter: str
    packages: tuple[str, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    jobs: tuple[str, ...] = ALL
    largest: float = float("inf")
    given_matrix: bool = True
    patience: float = 1
    one_thread: bool = False

    def load(self) -> Adapter:
        module, name = self.adapter.split(".")
        return getattr(import_module(f"{__package__}.adapters.{module}"), name)(**self.options)

    def versions(self) -> dict[str, str] | None:
        """None if it is not installed."""
        try:
            return {package: version(package) for package in self.packages}
        except PackageNotFoundError:
            return None


_NUMPY = "reservoirpy.ReservoirPy", ("reservoirpy",)
_JAX = "reservoirpy_jax.ReservoirPyJax", ("reservoirpy", "jax")
_RESDAG = "resdag.ResDag", ("resdag",)
_ORC = "orc.Orc", ("openreservoircomputing", "jax")
_RCLIB = "rclib.RcLib", ("rclib",)
# None of these was ahead of the other entrants in any row, so they run only when named.
OUTRUN = ("reservoirpy dense", "resdag sparse 1 thread", "resdag compiled", "rclib 1 thread")
_MANY = "states", "sweep"
_STEPS = "states", "long", "short", "generate"

ENTRANTS = (
    Entrant(
        OURS,
        "ours.Ours",
        ("torch", "numba", "numpy", "scipy"),
        jobs=tuple(JOBS),
        given_matrix=False,
    ),
    Entrant("reservoirpy", *_NUMPY, jobs=(*ALL, *LIVE)),
    Entrant("reservoirpy dense", *_NUMPY, {"dense": True}, RUNS, largest=100),
    Entrant("reservoirpy workers", *_NUMPY, {"workers": -1}, _MANY),
    Entrant("reservoirpy jax", *_JAX),
    Entrant(
        "reservoirpy jax dense", *_JAX, {"dense": True, "vmap": True}, (*RUNS, "deep"), largest=400
    ),
    Entrant("reservoirpy jax vmap", *_JAX, {"vmap": True}, _MANY),
    Entrant("reservoirpy jax float32", *_JAX, {"solve": "float32"}, ("fit",), 1000),
    Entrant("resdag sparse", *_RESDAG, {"sparse": True}),
    Entrant("resdag sparse 1 thread", *_RESDAG, {"sparse": True}, _STEPS, one_thread=True),
    Entrant("resdag dense", *_RESDAG, {"sparse": False}, largest=1000),
    Entrant(
        "resdag compiled",
        *_RESDAG,
        {"sparse": False, "compiled": True},
        ("generate",),
        largest=400,
        patience=4,
    ),
    Entrant("orc", *_ORC, given_matrix=False),
    Entrant("orc vmap", *_ORC, {"vmap": True}, _MANY, given_matrix=False),
    Entrant("orc float32", *_ORC, {"solve": "float32"}, ("fit", "sweep"), 1000, given_matrix=False),
    Entrant("rclib", *_RCLIB, jobs=(*ALL, *LIVE), given_matrix=False),
    Entrant(
        "rclib 1 thread", *_RCLIB, jobs=("build", *_STEPS), given_matrix=False, one_thread=True
    ),
)
