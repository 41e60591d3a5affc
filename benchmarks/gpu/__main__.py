import subprocess
import sys
from pathlib import Path

import torch

from benchmarks.gpu.jobs import JOBS

if not torch.cuda.is_available():
    sys.exit("error: torch finds no CUDA device")
tests = Path(__file__).parents[2] / "tests" / "cuda"
options = f"--confcutdir={tests}", f"--ignore={tests / 'test_compilation.py'}"
status = subprocess.call([sys.executable, "-m", "pytest", "-q", *options, tests])
print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
for job in JOBS:
    for line in job("cuda", 1):
        print(line, flush=True)
sys.exit(status)
