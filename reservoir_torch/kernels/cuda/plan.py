"""How a model's shape maps onto blocks and tiles. Each distinct plan is compiled once."""

from typing import NamedTuple

import torch
from triton import next_power_of_2

from reservoir_torch.kernels.layout import Loop, Weights
from reservoir_torch.kernels.stages import Program

ON_CHIP_BYTES = 16_384  # the largest state that one block holds
WIDE_BLOCK = 128
STAGED_BLOCK = 256
NARROW = 8  # the most given channels that are multiplied inside the time loop
FUSED = {"enable_fp_fusion": True}  # for every launch, since Triton's default is changing
_HELD = 32  # values of one tile that a thread can keep through the loop


class Plan(NamedTuple):
    block: int  # units to a program
    wide: bool  # whether a lane takes several programs, and a launch for each step
    warps: int
    diagonal: bool = False
    first_links: int = 0  # two tiles of each unit's links are loaded once, before the first step
    second_links: int = 0
    more_links: bool = False  # whether any are left to load at each step
    tile: int = 1  # rows of weights that are loaded at a time
    activation: int = 0
    inputs: int = 0
    given: int = 0
    channels: int = 0
    channel_tile: int = 1
    outputs: int = 0
    output_tile: int = 1
    output_block: int = 1
    direct: int = 0  # inputs that the readout sees
    fed_block: int = 1
    heads: int = 0
    head_block: int = 1
    output_activation: int = 0
    shocked: bool = False
    holds_readout: bool = False  # whether its weights are loaded once, before the first step
    premultiplied: bool = False  # whether a row of the inputs is as `inputs` has made it

    @property
    def options(self) -> dict[str, int]:
        # Left to itself, the assembler spills in order to fit more blocks on the chip.
        registers = min(2048 // self.warps, 255)
        return {"num_warps": self.warps, "maxnreg": registers, **FUSED}


def make_plan(
    weights: Weights, given: int, dtype: torch.dtype, loop: Loop | None, premultiplied: bool = False
) -> Plan:
    size = weights.size
    channels = weights.channels
    block = max(next_power_of_2(size), 32)
    # Every warp repeats a step's scalar work, so a thread takes up to four float32 units.
    warps = min(max(block * dtype.itemsize // 512, min(block // 32, 4)), 16)
    if loop and max(channels, loop.bias.shape[1]) > NARROW:  # and fewer where each has many weights
        warps = max(warps, min(block // 32, 8))
    wide = block * dtype.itemsize > ON_CHIP_BYTES
    if wide:
        block = WIDE_BLOCK
        warps = 4

    # Tiles are as tall as the registers allow without spills: 255 a thread, or 128 in 16 warps.
    diagonal = not weights.row_starts.shape[1]
    links = weights.indices.shape[1] if diagonal else 8
    if wide:
        tile = 8
    elif warps < 16:
        tile = 4
    else:
        tile = ON_CHIP_BYTES // (block * dtype.itemsize)
    first = second = 0
    if links and not wide and warps < 16:
        first = min(next_power_of_2(links), 16 if block <= 32 * warps else 8)
        second = links - first if 0 < links - first <= 2 else 0
    more = not diagonal or links > first + second
    channel_tile = min(next_power_of_2(max(channels, 1)), tile if loop or more else 8)
    # How tall a tile may be that stays in the registers, where they are not short.
    held = _HELD * 32 * warps * 4 // (block * dtype.itemsize) if warps < 16 and not wide else 0
    if block <= 32 * warps:
        channel_tile = max(channel_tile, min(next_power_of_2(channels), held))
    plan = Plan(
        block=block,
        wide=wide,
        warps=warps,
        diagonal=diagonal,
        first_links=first,
        second_links=second,
        more_links=more,
        tile=tile,
        activation=weights.activation,
        inputs=weights.input_size,
        given=given,
        channels=channels,
        channel_tile=channel_tile,
        premultiplied=premultiplied,
    )
    plan = with_loop(plan, loop, size)
    if block > 64 * warps:  # four units a thread, whose links take most of its registers
        held //= 2
    return plan._replace(holds_readout=bool(loop) and plan.output_block <= held)


def inputs_plan(weights: Weights, given: int, loop: Loop | None) -> Plan:
    return Plan(
        block=0,
        wide=False,
        warps=8,
        inputs=weights.input_size,
        given=given,
        channels=weights.channels,
        outputs=loop.bias.shape[1] if loop else 0,
        direct=min(loop.weight.shape[2] - weights.size, given) if loop else 0,
    )


def staged_plan(program: Program, given: int, loop: Loop | None) -> Plan:
    """Its kernel reads the stages from a table, so one serves for every composition."""
    plan = Plan(block=STAGED_BLOCK, wide=False, warps=STAGED_BLOCK // 32, tile=8, given=given)
    return with_loop(plan._replace(channels=program.channels), loop) if loop else plan


def with_loop(plan: Plan, loop: Loop | None, size: int | None = None) -> Plan:
    if loop is None:
        return plan
    outputs, features = loop.weight.shape[1:]
    return plan._replace(
        outputs=outputs,
        output_tile=min(next_power_of_2(outputs), plan.tile),
        output_block=next_power_of_2(outputs),
        direct=0 if size is None else features - size,
        fed_block=next_power_of_2(max(plan.channels - plan.given, 1)),
        heads=len(loop.heads),
        head_block=next_power_of_2(max(len(loop.heads), 1)),
        output_activation=loop.activation,
        shocked=loop.shocked,
    )
