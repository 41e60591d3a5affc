"""numba's cache: never stale, and never required."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from reservoir_torch.kernels.cpu import backward, loop
from reservoir_torch.support import compiling

KERNEL = """
import runpy, pathlib, constants
compiled = runpy.run_path({compiling!r})["compiled"]

@compiled(built_from=pathlib.Path(__file__).parent)
def value():
    return constants.VALUE

print(value(), sum(value.stats.cache_hits.values()))
"""


def test_a_change_to_another_file_is_noticed(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL.format(compiling=compiling.__file__))
    printed = []
    for value in (1, 1, 22):
        (tmp_path / "constants.py").write_text(f"VALUE = {value}")
        printed.append(subprocess.check_output([sys.executable, tmp_path / "kernel.py"]).split())
    assert printed == [[b"1", b"0"], [b"1", b"1"], [b"22", b"0"]]


@pytest.mark.parametrize("kernel", [loop.run_lanes, backward._run])
def test_the_kernels_are_keyed_on_their_whole_folder(kernel):
    digest = compiling._digest(Path(loop.__file__).parents[1])
    assert kernel.py_func.__qualname__.endswith(digest)


def test_importing_needs_no_folder_to_write_to():
    # Root may write anywhere, so every way that numba has to find a folder is made to fail.
    script = """
import numba.core.caching as caching
def refuse(self): raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse
import reservoir_torch as rt, tasks.bass, tasks.drums
print(len(rt.datasets.mackey_glass(7)))
"""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment).strip() == b"7"
