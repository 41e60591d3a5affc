"""The GPU tests and benchmarks, in one command."""

import argparse
import subprocess
import sys
from pathlib import Path

import torch

from benchmarks.gpu import JOBS
from benchmarks.gpu.bench import Bench

TESTS = Path(__file__).parents[2] / "tests" / "cuda"

parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
parser.add_argument("--only", nargs="+", choices=["tests", *JOBS], default=["tests", *JOBS])
parser.add_argument("--songs", type=Path, help="MIDI for the bass sweep (default: synthetic)")
options = parser.parse_args()
if not torch.cuda.is_available():
    sys.exit("error: torch finds no CUDA device")

status = 0
if "tests" in options.only:
    skipped = f"--ignore={TESTS / 'test_compilation.py'}"
    status = subprocess.call([sys.executable, "-m", "pytest", "-q", "-n", "auto", skipped, TESTS])
print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
for name, job in JOBS.items():
    if name in options.only:
        for line in job(Bench("cuda", songs=options.songs)):
            print(line, flush=True)
sys.exit(status)
