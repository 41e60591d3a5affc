"""What users of the library wait for, apart from the work itself."""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory

import torch

import reservoir_torch as rt
from benchmarks.timing import best_of

_SCRIPT = """
from time import perf_counter as now
times = [now()]
import torch; times.append(now())
import reservoir_torch as rt; times.append(now())
rt.Reservoir(1, 100, seed=0)(torch.ones(9, 1)); times.append(now())
print(*(b - a for a, b in zip(times, times[1:])))
"""


def main() -> None:
    with TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        cold, warm = (
            [
                *map(
                    float,
                    subprocess.check_output(
                        [sys.executable, "-c", _SCRIPT], env=environment
                    ).split(),
                )
            ]
            for _ in range(2)
        )
    print(f"import: {warm[1]:.2f} s on top of torch's {warm[0]:.2f} s")
    print(f"first call: {cold[2]:.1f} s to compile, and {warm[2]:.2f} s from the cache")
    print(f"building 20,000 units: {best_of(lambda: rt.Reservoir(8, 20_000, seed=0)):.2f} s")

    u = torch.randn(1, 500, 8)
    esn = rt.ESN(rt.Reservoir(8, 400, seed=0), 8, alpha=1).fit(u, u)
    live = esn.stream()
    state = torch.zeros(1, 400)
    step = u[:, :1].clone()
    calls = {"Reservoir": lambda: esn.reservoir(step, state), "Stream": lambda: live(step)}
    for name, call in calls.items():
        print(f"one step of a {name} of 400 units: {best_of(call, repeats=2000) * 1e6:.1f} us")


if __name__ == "__main__":
    main()
