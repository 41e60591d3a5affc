"""The limit of a fit: the time of a bare float64 Gram product."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.linalg.blas import dsyrk
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks.peers.data import noise
from benchmarks.timing import best_of


def gram_seconds(rows: int, units: int, budget: float) -> float:
    """The better of one threaded dsyrk, and a single-threaded one a core on a share of the rows."""
    x = noise(rows, units)
    threaded = best_of(lambda: dsyrk(1.0, x.T), repeats=20, budget=budget, warmups=0)
    cores = max((pool["num_threads"] for pool in threadpool_info()), default=1)
    shares = np.array_split(x, cores)
    with threadpool_limits(1), ThreadPoolExecutor(cores) as pool:
        # NumPy calls dsyrk for this product, and unlike SciPy's wrapper it releases the GIL.
        def split() -> None:
            list(pool.map(lambda share: share.T @ share, shares))

        return min(threaded, best_of(split, repeats=20, budget=budget, warmups=0))
