"""How a model's shape maps onto blocks and tiles. Each distinct plan is compiled once."""

from typing import NamedTuple

import torch
from triton import next_power_of_2

from reservoir_torch.kernels.layout import Loop, Weights

ON_CHIP_BYTES = 16_384  # the largest state that one block holds
WIDE_BLOCK = 128


class Plan(NamedTuple):
    block: int  # units to a program
    wide: bool  # whether a lane takes several programs, and a launch for each step
    warps: int
    diagonal: bool
    first_links: int  # two tiles of each unit's links are loaded once, before the first step
    second_links: int
    more_links: bool  # whether any are left to load at each step
    tile: int  # rows of weights that are loaded at a time
    activation: int
    inputs: int
    given: int
    channels: int
    channel_tile: int
    outputs: int = 0
    output_tile: int = 1
    output_block: int = 1
    direct: int = 0  # inputs that the readout sees
    fed_block: int = 1
    heads: int = 0
    output_activation: int = 0

    @property
    def options(self) -> dict[str, int]:
        # Left to itself, the assembler spills in order to fit more blocks on the chip.
        registers = min(2048 // self.warps, 255)
        return {"num_warps": self.warps, "maxnreg": registers, "enable_fp_fusion": True}


def make_plan(weights: Weights, given: int, dtype: torch.dtype, loop: Loop | None) -> Plan:
    size, channels = weights.leaks.shape[1], weights.gains.shape[1] - 1
    block = max(next_power_of_2(size), 32)
    # Every warp repeats a step's scalar work, so a thread takes up to four float32 units.
    warps = min(max(block * dtype.itemsize // 512, min(block // 32, 4)), 16)
    if wide := block * dtype.itemsize > ON_CHIP_BYTES:
        block, warps = WIDE_BLOCK, 4

    # Tiles are as tall as the registers allow without spills: 255 a thread, or 128 in 16 warps.
    diagonal = not weights.row_starts.shape[1]
    links = weights.indices.shape[1] if diagonal else 8
    tile = 8 if wide else 4 if warps < 16 else ON_CHIP_BYTES // (block * dtype.itemsize)
    first = second = 0
    if links and not wide and warps < 16:
        first = min(next_power_of_2(links), 8)
        second = links - first if 0 < links - first <= 2 else 0
    more = not diagonal or links > first + second
    channel_tile = min(next_power_of_2(max(channels, 1)), tile if loop or more else 8)
    plan = Plan(
        *(block, wide, warps, diagonal, first, second, more, tile, weights.activation),
        *(weights.input_size, given, channels, channel_tile),
    )
    if loop is None:
        return plan
    outputs, features = loop.weight.shape[1:]
    return plan._replace(
        outputs=outputs,
        output_tile=min(next_power_of_2(outputs), tile),
        output_block=next_power_of_2(outputs),
        direct=features - size,
        fed_block=next_power_of_2(max(channels - given, 1)),
        heads=len(loop.heads),
        output_activation=loop.activation,
    )
