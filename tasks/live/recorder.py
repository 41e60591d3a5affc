"""Gathering a mapping's examples."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy import ndarray as Array

from reservoir_torch import checks
from tasks.live.commands import Reply, Slow
from tasks.live.folder import TABLE_SUFFIX, Folder
from tasks.live.journal import MAX_VALUES, Journal
from tasks.live.upload import Upload
from tasks.live.worker import Worker
from tasks.mapping import recordings
from tasks.mapping.mapper import Widths
from tasks.mapping.settings import MAX_CHANNELS

EMPTY_ROW = np.zeros((1, 0))  # an input or a target, before any has been sent


class Recorder:
    """Puts pairs, takes, arrays and tables into a journal at `path`."""

    def __init__(self, path: Path, folder: Folder, worker: Worker) -> None:
        self.journal = Journal(path)
        self._folder = folder
        self._worker = worker
        self._target = EMPTY_ROW  # held until the next
        self._is_recording = False
        self._take_has_begun = False
        self._was_cleared = False
        self._upload: Upload | None = None

    @property
    def is_cleared(self) -> bool:
        """Whether no example has come since a `clear`, so that the next may have other inputs."""
        return self._was_cleared and not self.journal.steps

    def step(self, inputs: Array) -> None:
        """Adds (1, inputs) and the held target to any take that is being recorded."""
        if not (self._is_recording and inputs.size and self._target.size):
            return
        try:
            self.journal.add(inputs, self._target, new_take=not self._take_has_begun)
        except Exception:
            self.stop()  # or every step would fail again
            raise
        self._take_has_begun = True

    def stop(self) -> None:
        self._is_recording = False

    def add_held_pair(self, inputs: Array) -> None:
        """Adds (1, inputs) and the held target, as a take of their own."""
        if not (inputs.size and self._target.size):
            raise ValueError("send an input and a target first")
        self.journal.add(inputs, self._target)

    def add_given_pair(self, inputs: int, values: Sequence[float]) -> None:
        """The first `inputs` of the values are the input, and the others the target."""
        checks.within("the number of inputs", inputs, 1, max(len(values) - 1, 1))
        self.journal.add(np.array([values[:inputs]]), np.array([values[inputs:]]))

    def close(self) -> None:
        self.journal.close()

    def on_examples(self, reply: Reply) -> None:
        reply("examples", self.journal.take_count, self.journal.steps)

    def on_target(self, reply: Reply, first: float, *others: float) -> None:
        target = np.array([[first, *others]])
        checks.within("the number of targets", target.size, 1, MAX_CHANNELS)
        outputs = self.journal.widths.outputs
        if self.journal.steps and target.size != outputs:
            raise ValueError(f"the examples so far have {outputs} outputs; clear them first")
        self._target = target

    def on_record(self, reply: Reply, on: int = 1) -> None:
        take_is_empty = self._is_recording and not self._take_has_begun
        self._is_recording = bool(on)
        self._take_has_begun = False
        if on:
            return
        if take_is_empty:
            raise ValueError("nothing was recorded: that takes an input and a target")
        self.on_examples(reply)

    def on_clear(self, reply: Reply) -> None:
        self.journal = self.journal.cleared()
        self._is_recording = False
        self._was_cleared = True
        self.on_examples(reply)

    def on_arrays(self, reply: Reply, inputs: int, outputs: int, steps: int) -> None:
        """The server asks for one piece at a time, since a burst would overflow its socket."""
        checks.within("inputs", inputs, 1, MAX_CHANNELS)
        checks.within("outputs", outputs, 1, MAX_CHANNELS)
        checks.within("steps", steps, 1, MAX_VALUES // (inputs + outputs))
        self._upload = Upload(Widths(inputs, outputs), steps)
        reply("fetch", *self._upload.next_piece())

    def on_array(self, reply: Reply, channel: int, start: int, *values: float) -> None:
        if self._upload is None:
            raise ValueError("array is the answer to fetch; send arrays first")
        self._upload.add(channel, start, values)
        if not self._upload.is_complete:
            reply("fetch", *self._upload.next_piece())
            return
        take = self._upload.take()
        self._upload = None
        self.journal.add(take.inputs, take.targets)
        self.on_examples(reply)

    def on_import(self, reply: Reply, file: str, inputs: int = 0) -> Slow:
        journal = self.journal  # now, so that a later `clear` clears these too
        yield
        path = self._folder.file(file, TABLE_SUFFIX)
        recording = self._worker.run(recordings.read, path, inputs or None)
        for take in recording.takes:
            journal.add(take.inputs, take.targets)
        self.on_examples(reply)

    def on_export(self, reply: Reply, file: str) -> Slow:
        journal = self.journal  # now, so that a later `clear` does not empty it
        yield
        takes = journal.takes()
        if not takes:
            raise ValueError("there are no examples")
        self._folder.export(file, self._worker.run(recordings.as_table, takes))
        reply("exported", file)
