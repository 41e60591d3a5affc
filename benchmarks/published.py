"""Runs each of examples/ with twenty seeds that had no part in choosing its settings."""

from pathlib import Path
from runpy import run_path

import numpy as np

EXAMPLES = Path(__file__).parents[1] / "examples"

if __name__ == "__main__":
    for path in sorted(EXAMPLES.glob("*.py")):
        score = run_path(str(path))["score"]
        low, median, high = np.percentile([score(seed) for seed in range(20)], [0, 50, 100])
        print(f"{path.stem}: median {median:.4g}, from {low:.4g} to {high:.4g}")
