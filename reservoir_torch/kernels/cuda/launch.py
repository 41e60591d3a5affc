"""From the arguments of `layout` to launches. Nothing here waits for the device."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad
from triton import cdiv

from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels.cuda import inputs as wide_inputs
from reservoir_torch.kernels.cuda import loops, staged
from reservoir_torch.kernels.cuda.plan import NARROW, Plan, inputs_plan, make_plan, staged_plan
from reservoir_torch.kernels.layout import Loop, Weights, to_device
from reservoir_torch.kernels.packing import pack
from reservoir_torch.kernels.stages import Program, Recur

GRAPH_STEPS = 64

_BYTES_A_BLOCK = 4096
_BLOCKS_A_PROCESSOR = 2
_PRODUCTS_SHARE = 16  # of the card's memory, one over this


class ForwardArrays(NamedTuple):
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
    rescale: Tensor
    heads: Tensor
    sharpness: Tensor
    embeddings: Tensor
    shares: Tensor
    drawn: Tensor  # (L, H) the tokens of a step
    by_unit: Tensor  # (S, N, output_block) the weights again, if they are held


class Staged(NamedTuple):
    table: Tensor
    reals: Tensor
    integers: Tensor
    lanes: Tensor
    inputs: Tensor
    controls: Tensor
    state: Tensor
    work: Tensor
    out: Tensor


class Sizes(NamedTuple):
    stages: int
    features: int
    reals: int  # of one model
    integers: int
    controls: int
    state: int
    work: int
    seen: int  # features that each output reads
    group: int  # outputs that read the same ones


def forward_loop(
    program: Program,
    lanes: np.ndarray,
    inputs: Tensor,
    controls: Tensor,
    state: Tensor,
    out: Tensor,
    loop: Loop | None = None,
) -> tuple[Tensor, Tensor]:
    """Run the lanes; `layout` describes the arguments."""
    if not lanes[:, at.LENGTH].any():
        return state.clone(), (loop.fed if loop else state[:, :0]).clone()
    arguments = lanes, inputs.contiguous(), controls.contiguous(), state, out, loop
    first, *others = program.stages
    with torch.cuda.device(state.device) if state.is_cuda else nullcontext():
        if others or not isinstance(first, Recur) or first.weights.rotation.shape[1]:
            return _staged(program, *arguments)
        if inputs.shape[1] > NARROW:
            return _premultiplied(first.weights, *arguments)
        return _lone(first.weights, *arguments)


def piece_length(program: Program, steps: int, like: Tensor) -> int:
    """Enough lanes for every multiprocessor to have a few blocks."""
    blocks = -(-program.state_size * like.itemsize // _BYTES_A_BLOCK)
    return steps * blocks // (_BLOCKS_A_PROCESSOR * _card(like.device).processors)


class _Card(NamedTuple):
    processors: int
    memory: int


@cache
def _card(device: torch.device) -> _Card:
    if device.type != "cuda":  # Triton's interpreter
        return _Card(1, 2**30)
    card = torch.cuda.get_device_properties(device)
    return _Card(card.multi_processor_count, card.total_memory)


def _closing(loop: Loop | None, plan: Plan, lanes: int, shares: int) -> Closing | None:
    if loop is None:
        return None
    tensors = {
        name: getattr(loop, name).contiguous() for name in Closing._fields if name in Loop._fields
    }
    by_unit = loop.weight
    if plan.holds_readout:
        on_units = loop.weight[..., : loop.weight.shape[2] - plan.direct].mT
        by_unit = pad(on_units, (0, plan.output_block - plan.outputs)).contiguous()
    blank = loop.bias.new_empty(lanes, shares, plan.outputs)
    drawn = loop.heads.new_empty(lanes, plan.heads, dtype=torch.int32)
    return Closing(**tensors, shares=blank, drawn=drawn, by_unit=by_unit)


def _staged(
    program: Program,
    lanes: np.ndarray,
    inputs: Tensor,
    controls: Tensor,
    state: Tensor,
    out: Tensor,
    loop: Loop | None,
) -> tuple[Tensor, Tensor]:
    if "device" not in program.derived:
        program.derived["device"] = pack(program, state, on_host=False)
    packed = program.derived["device"]
    plan = staged_plan(program, inputs.shape[1], loop)
    work = state.new_zeros(len(lanes), packed.workspace)
    fed = work[:, program.features + plan.given : program.features + program.channels]
    if loop:
        fed.copy_(loop.fed)
    last = state.clone(memory_format=torch.contiguous_format)
    run = Staged(
        table=packed.table,
        reals=packed.reals,
        integers=packed.integers,
        lanes=to_device(lanes, state.device),
        inputs=inputs,
        controls=controls,
        state=last,
        work=work,
        out=out,
    )
    sizes = Sizes(
        stages=len(program.stages),
        features=program.features,
        reals=packed.reals.shape[1],
        integers=packed.integers.shape[1],
        controls=controls.shape[1],
        state=program.state_size,
        work=packed.workspace,
        seen=loop.weight.shape[2] if loop else 0,
        group=plan.outputs // loop.groups if loop else 0,
    )
    closing = _closing(loop, plan, len(lanes), 1)
    staged.staged_lane[len(lanes),](run, closing, sizes, plan, **plan.options)
    return last, fed.clone()


def _forward_arrays(
    weights: Weights,
    lanes: np.ndarray,
    inputs: Tensor,
    controls: Tensor,
    state: Tensor,
    fed: Tensor,
    out: Tensor,
) -> ForwardArrays:
    tensors = {name: part.contiguous() for name, part in weights.tensors.items()}
    del tensors["rotation"]
    return ForwardArrays(
        **tensors,
        lanes=to_device(lanes, state.device),
        inputs=inputs,
        controls=controls,
        state=state,
        fed=fed,
        out=out,
        links_each=weights.links.shape[1],
        indices_each=weights.indices.shape[1],
    )


def _premultiplied(
    weights: Weights,
    lanes: np.ndarray,
    inputs: Tensor,
    controls: Tensor,
    state: Tensor,
    out: Tensor,
    loop: Loop | None,
) -> tuple[Tensor, Tensor]:
    """A stretch of time after another: its inputs' products, then a loop without those channels."""
    given = inputs.shape[1]
    size = weights.size
    plan = inputs_plan(weights, given, loop)
    others = weights._replace(
        drive=weights.drive[:, given:].contiguous(),
        gains=weights.gains[:, given:].contiguous(),
        input_size=max(weights.input_size - given, 0),
    )
    direct = inputs
    fed = loop.fed if loop else state[:, :0]
    if loop and plan.direct:
        on_units, direct, on_fed = loop.weight.tensor_split([size, size + plan.direct], 2)
        direct = direct.mT.contiguous()
        loop = loop._replace(weight=torch.cat([on_units, on_fed], 2))

    longest = int(lanes[:, at.LENGTH].max())
    width = size + plan.outputs
    room = _card(state.device).memory // _PRODUCTS_SHARE // (len(lanes) * width * state.itemsize)
    steps = min(max(room, 1), longest)
    products = state.new_empty(len(lanes) * steps, width)
    tiles = cdiv(size, wide_inputs.COLUMNS) + cdiv(plan.outputs, wide_inputs.COLUMNS)
    grid = len(lanes) * cdiv(steps, wide_inputs.STEPS), tiles
    for first in range(0, longest, steps):
        part = at.stretch_of(lanes, first, steps)
        run = _forward_arrays(weights, part, inputs, controls, state, fed, out)
        wide_inputs.input_products[grid](run, direct, products, size, steps, plan, **plan.options)
        product_lanes = part.copy()
        product_lanes[:, at.SOURCE] = np.arange(len(lanes)) * steps
        loop = loop and loop._replace(fed=fed)
        state, fed = _lone(
            others, product_lanes, products, controls, state, out, loop, premultiplied=True
        )
    return state, fed


def _lone(
    weights: Weights,
    lanes: np.ndarray,
    inputs: Tensor,
    controls: Tensor,
    state: Tensor,
    out: Tensor,
    loop: Loop | None,
    premultiplied: bool = False,
) -> tuple[Tensor, Tensor]:
    plan = make_plan(
        weights, 0 if premultiplied else inputs.shape[1], state.dtype, loop, premultiplied
    )
    count, size = state.shape
    blocks = cdiv(size, plan.block)
    copies = 2 if plan.wide else 1  # a wide step reads one and writes the other
    states = torch.stack([state] * copies, 1).contiguous()
    fed = (loop.fed if loop else state[:, :0]).clone(memory_format=torch.contiguous_format)
    run = _forward_arrays(weights, lanes, inputs, controls, states, fed, out)
    closing = _closing(loop, plan, count, blocks + 1)
    if not plan.wide:
        loops.whole_lane[count,](run, closing, size, plan, **plan.options)
        return run.state[:, 0], run.fed
    _step_by_step(run, closing, plan, blocks, int(lanes[:, at.LENGTH].max()))
    return run.state[:, 0].where(run.lanes[:, at.LENGTH, None] % 2 == 0, run.state[:, 1]), run.fed


def _step_by_step(
    run: ForwardArrays, closing: Closing | None, plan: Plan, blocks: int, steps: int
) -> None:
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
