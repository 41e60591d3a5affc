"""Recorded examples. Each row is on disk as soon as it is played, so that a crash loses none."""

import threading
from pathlib import Path

import numpy as np
from numpy import ndarray as Array

from tasks.common import outputs
from tasks.mapping.settings import MAX_CHANNELS
from tasks.mapping.training import Take

MAX_VALUES = 2**25  # 2.5 hours of 2 inputs and 32 outputs at 100 steps a second

_TYPE = np.dtype("<f8")
_HEAD = 3  # a row: whether it starts a take, both widths, and the values


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._file = open(path, "ab", buffering=0)  # noqa: SIM115
        self._bytes = bytearray(path.read_bytes())
        self.widths = (0, 0)
        self.count = 0
        self.steps = 0
        if len(self._bytes) >= _HEAD * _TYPE.itemsize:
            start, *widths = np.frombuffer(self._bytes, _TYPE, _HEAD).tolist()
            if start != 1 or not all(width in range(1, MAX_CHANNELS + 1) for width in widths):
                self._file.close()
                raise ValueError(f"{path} is damaged")
            self.widths = int(widths[0]), int(widths[1])
        self.steps = len(self._bytes) // (size := (_HEAD + sum(self.widths)) * _TYPE.itemsize)
        del self._bytes[self.steps * size :]  # a row that a crash cut short
        self._file.truncate(len(self._bytes))
        self.count = len(self.takes())

    def add(self, inputs: Array, targets: Array, *, new_take: bool = True) -> None:
        widths = inputs.shape[1], targets.shape[1]
        if not 0 < min(widths) <= max(widths) <= MAX_CHANNELS:
            raise ValueError(f"an example needs 1 to {MAX_CHANNELS} inputs, and as many outputs")
        rows = np.hstack([np.tile([0, *widths], (len(inputs), 1)), inputs, targets], dtype=_TYPE)
        with self._lock:
            if self.steps and widths != self.widths:
                earlier = "{} inputs and {} outputs".format(*self.widths)
                raise ValueError(f"the examples so far have {earlier}; clear them first")
            if len(self._bytes) // _TYPE.itemsize + rows.size > MAX_VALUES:
                raise ValueError(f"the examples may have {MAX_VALUES:,} values at most")
            rows[0, 0] = new_take or not self.steps
            if not self._file.closed and self._file.write(rows.data) != rows.nbytes:
                self._file.truncate(len(self._bytes))
                raise OSError("the disk is full")
            self._bytes += rows.data
            self.widths, self.count = widths, self.count + int(rows[0, 0])
            self.steps += len(rows)

    def takes(self) -> list[Take]:
        with self._lock:
            rows = np.frombuffer(bytes(self._bytes), _TYPE).reshape(-1, _HEAD + sum(self.widths))
        parts = np.split(rows[:, _HEAD:], np.flatnonzero(rows[:, 0]))[1:]
        return [Take(*np.hsplit(part, self.widths[:1])) for part in parts]

    def cleared(self) -> "Journal":
        """An empty one in its place. This one stays readable, and its file is set aside."""
        self.close()
        if self.steps:
            outputs.move(self._path, aside := self._path.with_suffix(".cleared"))
            self._path.touch(aside.stat().st_mode)  # private examples stay private
        return Journal(self._path)

    def close(self) -> None:
        with self._lock:
            self._file.close()
