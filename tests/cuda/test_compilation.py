import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
KERNELS = {"whole_lane", "wide_step", "wide_close", "staged_lane", "backward_lane"}
KERNELS |= {"input_products", "cut_digits", "multiply_digits", "trial"}


@pytest.fixture(scope="module")
def builds(cuda):
    """Both architectures compile at once, each in a process without the interpreter.

    Each takes the tasks' plans, and half of the other variants.
    """
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    paths = os.pathsep.join(map(str, [HERE.parents[1], HERE.parent / "library"]))
    options = {"env": environment | {"PYTHONPATH": paths}, "stdout": subprocess.PIPE, "text": True}
    script = [sys.executable, HERE / "compile_variants.py"]
    jobs = {
        card: subprocess.Popen([*script, str(card), str(share), "2"], **options)
        for share, card in enumerate((80, 90))
    }
    return {card: (job.communicate()[0], job.returncode) for card, job in jobs.items()}


@pytest.mark.parametrize("card", [80, 90])
def test_every_variant_compiles_and_fits(builds, card):
    output, status = builds[card]
    kernels = [json.loads(line) for line in output.splitlines()]
    assert status == 0
    assert {kernel["kernel"] for kernel in kernels} == KERNELS
    for kernel in kernels:
        assert kernel["shared"] <= 48 * 1024, kernel
        assert kernel["registers"] * kernel["threads"] <= 65_536, kernel
        # A sampler, or a block of 512 threads, may keep a few values in the L1 cache instead.
        crowded = kernel["threads"] == 512 or "power" in kernel["variant"]
        assert kernel["spilled"] <= (256 if crowded else 0), kernel


@pytest.mark.parametrize("card", [80, 90])
@pytest.mark.parametrize("task", ["accompanist", "thesis", "transcriber", "classifier"])
def test_a_step_of_each_task_is_short(builds, card, task):
    kernels = map(json.loads, builds[card][0].splitlines())
    loops = [one for one in kernels if (one["variant"], one["kernel"]) == (task, "whole_lane")]
    assert loops
    for loop in loops:
        assert 100 < loop["instructions"] <= 1500 and loop["barriers"] <= 15, loop
        # Wide inputs would show as an inner loop. The other two loop over outputs or links.
        assert not loop["inner_loops"] or task in ("thesis", "classifier"), loop
