"""Compiles the kernels for a card that is not there, and prints what they need of it.

It is a script because Triton cannot compile in a process that uses its interpreter. The real
launcher makes the calls, so Triton specialises on the arguments just as it would on a GPU.
"""

import json
import re
import subprocess
import sys
import tempfile
from itertools import islice, product
from pathlib import Path
from types import SimpleNamespace

import torch
import triton
from kernel_cases import COMPOSITIONS, make_backward_loop, make_call
from triton.backends.compiler import GPUTarget

import reservoir_torch as rt
from reservoir_torch.kernels import cpu, cuda, op
from reservoir_torch.kernels.cuda import gram, trials
from tasks.bass import bassists, synthetic
from tasks.bass.style import Style

DTYPES, TOPOLOGIES = [torch.float32, torch.float64], ["diagonals", "erdos_renyi"]


def variants():
    """Each block shape, with each precision, topology and kind of loop."""
    loops = [{}, {"loop": "values"}, {"loop": "power", "outputs": 57}]
    for size, dtype, topology, loop in product([1000, 5000], DTYPES, TOPOLOGIES, loops):
        yield {
            "size": size,
            "dtype": dtype,
            "topology": topology,
            "inputs": 8 if loop else 3,
            **loop,
        }
    kinds = [{}, {"topology": "erdos_renyi", "loop": "softmax"}]
    for kind, dtype, size in product(kinds, DTYPES, [100, 2000, 4000]):
        yield {"size": size, "dtype": dtype, **kind}
    yield {"size": 1, "dtype": torch.float32}
    yield {"size": 500, "dtype": torch.float32}
    for size, dtype in product([1000, 5000], DTYPES):
        yield {"size": size, "dtype": dtype, "inputs": 40, "loop": "values"}
    yield {"size": 200, "activation": "sigmoid", "inputs": 0, "loop": "values"}
    yield {"size": 200, "activation": "identity", "recurrent_density": 0.005, "outputs": 2}
    for dtype, loop in product(DTYPES, [None, "power"]):  # one kernel serves all compositions
        yield {"size": 20, "dtype": dtype, "compose": COMPOSITIONS["mixture"], "loop": loop}
    yield {"size": 20, "compose": COMPOSITIONS["deep"], "inputs": 0, "loop": "values"}
    yield {"size": 20, "compose": COMPOSITIONS["local"], "loop": "values", "shocked": True}


def task_jobs():
    """The tasks' own networks, as their commands call them."""
    root, song = Path(__file__).parents[2], synthetic.songs([0])

    def bass(path):
        return lambda: bassists.load(root / path).bassist.play(song, Style())

    def drums(name):
        modules = rt.load(root / f"tasks/drums/models/{name}.safetensors")
        layers = [one for one in modules.modules() if isinstance(one, rt.Reservoir)]
        return lambda: [layer(torch.zeros(2, layer.input_size), lengths=2) for layer in layers]

    yield "accompanist", bass("tasks/bass/models/accompanist.safetensors")
    yield "thesis", bass("tests/saved/thesis.safetensors")
    yield "transcriber", drums("transcriber")
    yield "classifier", drums("classifier")


def time_loop(sass):
    """What the longest loop holds. Without inner loops, no step runs more."""
    code = [(int(at, 16), text) for at, text in re.findall(r"/\*([0-9a-f]{4,})\*/\s+(.*?);", sass)]
    jumps = [(at, re.search(r"\bBRA\b.*0x([0-9a-f]+)", text)) for at, text in code]
    loops = [(int(to[1], 16), at) for at, to in jumps if to and int(to[1], 16) < at]
    start, end = max(loops, key=lambda loop: loop[1] - loop[0], default=(0, 0))
    body = [text for at, text in code if start <= at <= end]
    return {
        "instructions": len(body),
        "barriers": sum("BAR.SYNC" in text for text in body),
        "inner_loops": sum(start < first and last < end for first, last in loops),
    }


def needs(kernel):
    with tempfile.NamedTemporaryFile() as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        tool = triton.knobs.nvidia.cuobjdump.path
        dump = subprocess.check_output(
            [tool, "-res-usage", "-sass", file.name], text=True, stderr=subprocess.DEVNULL
        )
    usage = dict(re.findall(r"\b(REG|STACK|LOCAL):(\d+)", dump))
    return {
        "kernel": kernel.name,
        "threads": 32 * kernel.metadata.num_warps,
        "registers": int(usage["REG"]),
        "spilled": int(usage["STACK"]) + int(usage["LOCAL"]),
        "shared": kernel.metadata.shared,
        **time_loop(dump),
    }


def main(capability, share, shares):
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

    def show(variant):
        for kernel in dict.fromkeys(compiled):
            print(json.dumps({"variant": str(variant), **needs(kernel)}), flush=True)
        compiled.clear()

    def compile_and_compute(*call):
        cuda.forward_loop(*call)
        return cpu.forward_loop(*call)

    op.back_end = lambda _: SimpleNamespace(
        forward_loop=compile_and_compute, piece_length=cpu.piece_length
    )
    for name, job in task_jobs():
        job()
        show(name)
    op.back_end = lambda _: cpu
    trials.launch_works(torch.device("cpu"))
    rows = torch.zeros(1, 2000, 100, dtype=torch.float64)
    gram.Digits.of(rows, 99).add_to(rows.new_zeros(1, 99, 99), rows.new_zeros(1, 1, 99))
    show("trials and digits")
    for variant in islice(variants(), share, None, shares):
        cuda.forward_loop(*make_call(lengths=(1,), **variant))
        if "loop" not in variant or variant["loop"] == "softmax":
            size, dtype, topology = (variant.get(key) for key in ("size", "dtype", "topology"))
            cuda.backward_loop(
                *make_backward_loop(size, dtype, (2,), topology=topology or "diagonals")
            )
        if "shocked" in variant:
            cuda.backward_loop(*make_backward_loop(20, lengths=(2,), rotation="orthogonal"))
            cuda.backward_loop(*make_backward_loop(20, lengths=(2,), activation="relu"))
        show(variant)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
