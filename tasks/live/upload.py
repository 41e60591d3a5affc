"""A take that a patch sends from its arrays, a piece at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tasks.live import MAX_MESSAGE_VALUES
from tasks.mapping.mapper import Widths
from tasks.mapping.training import Take


class ArrayPiece(NamedTuple):
    channel: int  # from 0: the inputs, and then the outputs
    start: int
    length: int


class Upload:
    """Is filled in order: all of one channel, and then the next."""

    def __init__(self, widths: Widths, steps: int) -> None:
        self._channels = np.empty((widths.inputs + widths.outputs, steps))
        self._inputs = widths.inputs
        self._steps = steps
        self._filled = 0

    @property
    def is_complete(self) -> bool:
        return self._filled == self._channels.size

    def next_piece(self) -> ArrayPiece:
        channel, start = divmod(self._filled, self._steps)
        return ArrayPiece(channel, start, min(MAX_MESSAGE_VALUES, self._steps - start))

    def add(self, channel: int, start: int, values: Sequence[float]) -> None:
        piece = self.next_piece()
        if piece != ArrayPiece(channel, start, len(values)):
            raise ValueError(
                f"array {piece.channel} should go on at {piece.start} with {piece.length} values"
            )
        self._channels[channel, start : start + len(values)] = values
        self._filled += len(values)

    def take(self) -> Take:
        return Take(self._channels[: self._inputs].T, self._channels[self._inputs :].T)
