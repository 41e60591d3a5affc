"""One entrant at one job and size, and what was measured there."""

from dataclasses import dataclass

OK = "ok"


@dataclass(frozen=True)
class Cell:
    """
    Attributes:
        status: "ok", or why the cell does not count.
        memory_mb: how far the process's peak rose above its level after imports, with building and
            compiling, and without any worker processes.
        precision: of the states and, where there is one, of the solve.
        score, baseline: in the job's metric.
        gram_seconds: for our fits, a bare Gram product of the same shape.
    """

    job: str
    units: int
    steps: int
    entrant: str
    status: str = OK
    seconds: float | None = None
    memory_mb: float | None = None
    precision: str = ""
    score: float | None = None
    baseline: float | None = None
    gram_seconds: float | None = None
