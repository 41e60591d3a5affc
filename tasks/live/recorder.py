"""The messages that gather a mapping's examples."""

from pathlib import Path

import numpy as np

from reservoir_torch import checks
from tasks.live.commands import Reply, Slow
from tasks.live.journal import MAX_VALUES, Journal
from tasks.live.unit import House
from tasks.mapping import recordings
from tasks.mapping.settings import MAX_CHANNELS

CHUNK = 1000  # values in one message


class Recorder:
    def __init__(self, path: Path, house: House) -> None:
        self.journal = Journal(path)
        self._house = house
        self.input = self.target = np.zeros((1, 0))  # each is held until the next
        self.recording = self._begun = self._cleared = False
        self._arrays = np.zeros((0, 0))
        self._inputs = 0
        self._filled = 0

    @property
    def afresh(self) -> bool:
        """Whether the examples have been cleared, and the next may so have other inputs."""
        return self._cleared and not self.journal.steps

    def step(self) -> None:
        if self.recording and self.input.size and self.target.size:
            self.recording = False  # and so it stays, if this fails
            self.journal.add(self.input, self.target, new_take=not self._begun)
            self.recording = self._begun = True

    def on_examples(self, reply: Reply) -> None:
        reply("examples", self.journal.count, self.journal.steps)

    def on_target(self, reply: Reply, first: float, *others: float) -> None:
        checks.within("the number of targets", 1 + len(others), 1, MAX_CHANNELS)
        if self.journal.steps and 1 + len(others) != (width := self.journal.widths[1]):
            raise ValueError(f"the examples so far have {width} outputs; clear them first")
        self.target = np.array([[first, *others]])

    def on_record(self, reply: Reply, on: int = 1) -> None:
        empty = self.recording and not on and not self._begun
        self.recording = bool(on)
        self._begun = False
        if empty:
            raise ValueError("nothing was recorded: that takes an input and a target")
        if not on:
            self.on_examples(reply)

    def on_example(self, reply: Reply, inputs: int = 0, *values: float) -> None:
        if inputs or values:
            split = checks.within("the number of inputs", inputs, 1, max(len(values) - 1, 1))
            self.journal.add(*np.hsplit(np.array([values]), [split]))
        elif not (self.input.size and self.target.size):
            raise ValueError("send an input and a target first")
        else:
            self.journal.add(self.input, self.target)
        self.on_examples(reply)

    def on_clear(self, reply: Reply) -> None:
        self.journal = self.journal.cleared()
        self.recording = False
        self._cleared = True
        self.on_examples(reply)

    def on_arrays(self, reply: Reply, inputs: int, outputs: int, steps: int) -> None:
        """The server asks for one piece at a time, since a burst would overflow its socket."""
        for name, count in (("inputs", inputs), ("outputs", outputs)):
            checks.within(name, count, 1, MAX_CHANNELS)
        checks.within("steps", steps, 1, MAX_VALUES // (inputs + outputs))
        self._arrays = np.empty((inputs + outputs, steps))
        self._inputs = inputs
        self._filled = 0
        reply("fetch", *self._wanted())

    def _wanted(self) -> tuple[int, int, int]:
        channel, start = divmod(self._filled, steps := self._arrays.shape[1])
        return channel, start, min(CHUNK, steps - start)

    def on_array(self, reply: Reply, channel: int, start: int, *values: float) -> None:
        if not self._arrays.size:
            raise ValueError("array is the answer to fetch; send arrays first")
        if (channel, start, len(values)) != (wanted := self._wanted()):
            raise ValueError("array {} should go on at {} with {} values".format(*wanted))
        self._arrays[channel, start : start + len(values)] = values
        self._filled += len(values)
        if self._filled < self._arrays.size:
            reply("fetch", *self._wanted())
            return
        rows = self._arrays.T
        self._arrays = np.zeros((0, 0))
        self.journal.add(*np.hsplit(rows, [self._inputs]))
        self.on_examples(reply)

    def on_import(self, reply: Reply, file: str, inputs: int = 0) -> Slow:
        journal = self.journal
        yield
        path = self._house.folder.file(file, ".csv")
        for take in self._house.trainer(recordings.read, path, inputs or None).takes:
            journal.add(*take)
        self.on_examples(reply)

    def on_export(self, reply: Reply, file: str) -> Slow:
        journal = self.journal
        yield
        if not (takes := journal.takes()):
            raise ValueError("there are no examples")
        self._house.folder.export(file, self._house.trainer(recordings.as_table, takes))
        reply("exported", file)
