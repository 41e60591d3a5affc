"""Warm, best-of-several timing. It imports the standard library alone."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from time import perf_counter


def seconds(function: Callable[[], object]) -> float:
    """The wall-clock time of one call."""
    start = perf_counter()
    function()
    return perf_counter() - start


def time_and_memory(command: Sequence[object]) -> tuple[float, float]:
    """The seconds that a command takes, and its peak memory in MB, on Linux."""
    # Through a small process: a child starts with its parent's peak.
    launcher = (
        "import resource, subprocess as s, sys; s.run(sys.argv[1:], stdout=s.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = perf_counter()
    arguments = [sys.executable, "-c", launcher, *map(str, command)]
    done = subprocess.run(arguments, capture_output=True, check=True)
    return perf_counter() - start, int(done.stdout) / 1024


def best_of(
    function: Callable[[], object], *, repeats: int = 5, budget: float = 2.0, warmups: int = 1
) -> float:
    """The shortest time of `function`, in seconds. Other work can only ever add to a time.

    Args:
        function: it must wait for its own result, on a GPU or under JAX.
        repeats: the most timed calls to make.
        budget: seconds of timed calls after which no other starts. One is always made.
        warmups: untimed calls made first, which pay for compilation and cold caches.
    """
    for _ in range(warmups):
        function()
    deadline = perf_counter() + budget
    times = [seconds(function)]
    while len(times) < repeats and perf_counter() < deadline:
        times.append(seconds(function))
    return min(times)
