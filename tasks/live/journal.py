"""Recorded examples. Each row is on disk as soon as it is played, so that a crash loses none."""

import threading
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy import ndarray as Array

from tasks.common import outputs
from tasks.mapping.mapper import Widths
from tasks.mapping.settings import MAX_CHANNELS
from tasks.mapping.training import Take

MAX_VALUES = 2**25  # 2.5 hours of 2 inputs and 32 outputs at 100 steps a second

_CHANNELS = range(1, MAX_CHANNELS + 1)
_TYPE = np.dtype("<f8")
_HEAD = 3  # values before a row's inputs and targets: 1 if it starts a take, and both widths


class Journal:
    """A file of takes that only grows, with a copy in memory. Two threads may use it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._file = open(path, "ab", buffering=0)  # noqa: SIM115
        self._bytes = bytearray(path.read_bytes())
        self.widths = self._read_widths()
        row_bytes = self._row_length * _TYPE.itemsize
        self.steps = len(self._bytes) // row_bytes
        del self._bytes[self.steps * row_bytes :]  # a row that a crash cut short
        self._file.truncate(len(self._bytes))
        self.take_count = len(self.takes())

    def _read_widths(self) -> Widths:
        if len(self._bytes) < _HEAD * _TYPE.itemsize:
            return Widths(0, 0)
        starts_take, inputs, outputs = np.frombuffer(self._bytes, _TYPE, _HEAD).tolist()
        if starts_take != 1 or inputs not in _CHANNELS or outputs not in _CHANNELS:
            self._file.close()
            raise ValueError(f"{self._path} is damaged")
        return Widths(int(inputs), int(outputs))

    @property
    def _row_length(self) -> int:
        return _HEAD + self.widths.inputs + self.widths.outputs

    def add(self, inputs: Array, targets: Array, *, new_take: bool = True) -> None:
        """Adds (steps, inputs) and (steps, outputs), as a new take or to the last one."""
        widths = Widths(inputs.shape[1], targets.shape[1])
        if widths.inputs not in _CHANNELS or widths.outputs not in _CHANNELS:
            raise ValueError(f"an example needs 1 to {MAX_CHANNELS} inputs, and as many outputs")
        heads = np.tile([0, *widths], (len(inputs), 1))
        rows = np.hstack([heads, inputs, targets], dtype=_TYPE)
        with self._lock:
            if self.steps and widths != self.widths:
                earlier = f"{self.widths.inputs} inputs and {self.widths.outputs} outputs"
                raise ValueError(f"the examples so far have {earlier}; clear them first")
            if len(self._bytes) // _TYPE.itemsize + rows.size > MAX_VALUES:
                raise ValueError(f"the examples may have {MAX_VALUES:,} values at most")
            starts_take = new_take or not self.steps
            if starts_take:
                rows[0, 0] = 1
            self._append(rows)
            self.widths = widths
            self.steps += len(rows)
            if starts_take:
                self.take_count += 1

    def _append(self, rows: Array) -> None:
        if not self._file.closed:  # an import may end after the `clear` that followed it
            written = self._file.write(rows.data)
            if written != rows.nbytes:
                self._file.truncate(len(self._bytes))
                raise OSError("the disk is full")
        self._bytes += rows.data

    def takes(self) -> list[Take]:
        with self._lock:
            rows = np.frombuffer(bytes(self._bytes), _TYPE).reshape(-1, self._row_length)
            first_target = _HEAD + self.widths.inputs
        edges = [*np.flatnonzero(rows[:, 0]), len(rows)]
        return [
            Take(rows[start:end, _HEAD:first_target], rows[start:end, first_target:])
            for start, end in pairwise(edges)
        ]

    def cleared(self) -> "Journal":
        """An empty one in its place. This one stays readable, and its file is set aside."""
        self.close()
        if self.steps:
            aside = self._path.with_suffix(".cleared")
            outputs.move(self._path, aside)
            self._path.touch(aside.stat().st_mode)  # private examples stay private
        return Journal(self._path)

    def close(self) -> None:
        with self._lock:
            self._file.close()
