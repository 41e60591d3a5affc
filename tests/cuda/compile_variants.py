"""Compiles the kernels for a card that is not there, and prints what they need of it.

It is a script because Triton cannot compile in a process that uses its interpreter. The real
launcher makes the calls, so Triton specialises on the arguments just as it would on a GPU.
"""

import json
import re
import subprocess
import sys
import tempfile
from itertools import product
from types import SimpleNamespace

import torch
import triton
from kernel_cases import COMPOSITIONS, make_call, make_retreat
from triton.backends.compiler import GPUTarget

from reservoir_torch.kernels import cuda

DTYPES, TOPOLOGIES = [torch.float32, torch.float64], ["diagonals", "erdos_renyi"]


def variants():
    """Each block shape, with each precision, topology and kind of loop."""
    loops = [{}, {"loop": "values"}, {"loop": "power", "outputs": 57}]
    for size, dtype, topology, loop in product([1000, 5000], DTYPES, TOPOLOGIES, loops):
        yield {"size": size, "dtype": dtype, "topology": topology, "inputs": 8, **loop}
    for size, dtype in product([1, 100, 500, 2000, 4000], DTYPES):
        yield {"size": size, "dtype": dtype}
        yield {"size": size, "dtype": dtype, "topology": "erdos_renyi", "loop": "softmax"}
    yield {"size": 200, "activation": "sigmoid", "inputs": 0, "loop": "values"}
    yield {"size": 200, "activation": "identity", "recurrent_density": 0.005, "outputs": 2}
    for dtype, loop in product(DTYPES, [None, "power"]):  # one kernel serves all compositions
        yield {"size": 20, "dtype": dtype, "compose": COMPOSITIONS["mixture"], "loop": loop}
    yield {"size": 20, "compose": COMPOSITIONS["local"], "loop": "values", "shocked": True}


def needs(kernel):
    with tempfile.NamedTemporaryFile() as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        usage = dict(re.findall(r"(\w+):(\d+)", subprocess.check_output(command, text=True)))
    return {
        "kernel": kernel.name,
        "threads": 32 * kernel.metadata.num_warps,
        "registers": int(usage["REG"]),
        "spilled": int(usage["STACK"]) + int(usage["LOCAL"]),
        "shared": kernel.metadata.shared,
        "barriers": len(re.findall(r"\bbar(?:rier)?\.sync", kernel.asm["ptx"])),
    }


def main(capability):
    target = GPUTarget("cuda", capability, 32)
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_target=lambda: target,
            get_current_device=lambda: 0,
            get_current_stream=lambda _: 0,
        )
    )
    compiled, launch = [], triton.JITFunction.run
    triton.JITFunction.run = lambda *a, **k: compiled.append(launch(*a, **k | {"warmup": True}))
    for variant in variants():
        cuda.advance(*make_call(lengths=(1,), **variant))
        if "loop" not in variant or variant["loop"] == "softmax":
            size, dtype, topology = (variant.get(key) for key in ("size", "dtype", "topology"))
            cuda.retreat(*make_retreat(size, dtype, (2,), topology=topology or "diagonals"))
        if "shocked" in variant:
            cuda.retreat(*make_retreat(20, lengths=(2,), rotation="orthogonal"))
            cuda.retreat(*make_retreat(20, lengths=(2,), activation="relu"))
        while compiled:
            print(json.dumps({"variant": str(variant), **needs(compiled.pop())}), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
