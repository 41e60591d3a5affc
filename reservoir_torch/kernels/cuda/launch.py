"""From the arguments of `layout` to launches. Nothing here waits for the device."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels.cuda import loops
from reservoir_torch.kernels.cuda.plan import Plan, make_plan
from reservoir_torch.kernels.layout import Loop, Weights, to_device

GRAPH_STEPS = 64


class Run(NamedTuple):
    links: Tensor
    indices: Tensor
    row_starts: Tensor
    drive: Tensor
    gains: Tensor
    leaks: Tensor
    lanes: Tensor
    inputs: Tensor
    controls: Tensor
    state: Tensor
    fed: Tensor
    out: Tensor
    links_each: int
    indices_each: int


class Closing(NamedTuple):
    weight: Tensor
    bias: Tensor
    heads: Tensor
    sharpness: Tensor
    embeddings: Tensor
    shares: Tensor


def advance(
    weights: Weights,
    lanes: np.ndarray,
    inputs: Tensor,
    controls: Tensor,
    state: Tensor,
    out: Tensor,
    loop: Loop | None = None,
) -> tuple[Tensor, Tensor]:
    """Run the lanes; `layout` describes the arguments."""
    plan = make_plan(weights, inputs.shape[1], state.dtype, loop)
    count, size = state.shape
    blocks = -(-size // plan.block)
    fed = (loop.fed if loop else state[:, :0]).clone(memory_format=torch.contiguous_format)
    states = torch.stack([state] * (1 + plan.wide), 1).contiguous()
    table = to_device(lanes, state.device)
    arrays = [tensor.contiguous() for tensor in (*weights[:6], table, inputs, controls)]
    run = Run._make([*arrays, states, fed, out, weights.links.shape[1], weights.indices.shape[1]])
    closing = None
    if loop:
        parts = loop.weight, loop.bias, loop.heads, loop.sharpness, loop.embeddings
        shares = state.new_empty(count, blocks + 1, plan.outputs)
        closing = Closing._make([*(part.contiguous() for part in parts), shares])

    if steps := int(lanes[:, at.LENGTH].max(initial=0)):
        with torch.cuda.device(state.device) if state.is_cuda else nullcontext():
            if plan.wide:
                _step_by_step(run, closing, plan, blocks, steps)
            else:
                loops.whole_lane[count,](run, closing, size, plan, **plan.options)
    if plan.wide:
        return states[:, 0].where(table[:, at.LENGTH, None] % 2 == 0, states[:, 1]), fed
    return states[:, 0], fed


def _step_by_step(run: Run, closing: Closing | None, plan: Plan, blocks: int, steps: int) -> None:
    count, _, size = run.state.shape
    clock = run.lanes.new_zeros(1)

    def burst() -> None:
        for ahead in range(min(steps, GRAPH_STEPS)):
            arguments = run, closing, size, clock, ahead, plan
            loops.wide_step[count * blocks,](*arguments, **plan.options)
            if closing:
                loops.wide_close[count,](*arguments, **plan.options)
        clock.add_(GRAPH_STEPS)

    burst()  # which also compiles, as a capture must not
    remaining = (steps - 1) // GRAPH_STEPS
    capture = remaining > 1 and clock.is_cuda and not torch.cuda.is_current_stream_capturing()
    again = _captured(burst) if capture else burst
    for _ in range(remaining):
        again()


def _captured(launches: Callable[[], None]) -> Callable[[], None]:
    # `torch.cuda.graph` would wait for the device, and empty the allocator's cache.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            launches()
        finally:
            graph.capture_end()
    return graph.replay
