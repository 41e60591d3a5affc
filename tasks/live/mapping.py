"""A mapping as the server plays it."""

import math
import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from reservoir_torch import checks
from tasks.common import models
from tasks.live import DEFAULT_RATE, MAX_RATE, jobs
from tasks.live.commands import Reply, Slow, commands_of
from tasks.live.editor import Editor
from tasks.live.folder import MODEL_SUFFIX, TABLE_SUFFIX
from tasks.live.instrument import Instrument, Resources
from tasks.live.log import Log
from tasks.live.options import PlayingOptions
from tasks.live.osc import Value
from tasks.live.performer import Performer
from tasks.live.recorder import EMPTY_ROW, Recorder
from tasks.mapping import settings as mapping_settings
from tasks.mapping.mapper import TASK, Mapper, Widths
from tasks.mapping.player import BENDS, LARGEST
from tasks.mapping.settings import MAX_CHANNELS

_CATCH_UP = 0.1  # seconds; steps that are later than this are dropped
_SEEDS = 2**24  # so many whole numbers survive as Pure Data's floats


class HeldInput(NamedTuple):
    values: Array  # (1, inputs)
    sender: Reply


class MappingInstrument(Instrument):
    """Holds the input and keeps the time for a recorder, an editor and a performer.

    A message that concerns one of those alone goes straight to it. The others are taken here.
    """

    kind = "mapping"
    task = TASK

    def __init__(self, name: str, resources: Resources) -> None:
        super().__init__(name, resources)
        self._recorder = Recorder(self.files.examples, resources.folder, resources.worker)
        self._editor = Editor()
        self._performer = Performer()
        self.commands |= commands_of(self._recorder, self._editor, self._performer)
        self._worker = resources.worker
        self._command_line_rate = resources.rate  # holds until a `rate` message comes
        self._options = PlayingOptions({})
        self._widths = Widths(0, 0)  # that messages should have; 0 while it is not known
        self._input = EMPTY_ROW  # held until the next
        self._is_made_by_hand = False  # whether the model has weights that were picked or put

    # What a restart goes on from

    def state(self) -> dict[str, object]:
        return {
            "settings": self._editor.settings,
            "playing": self._options.saved,
            "widths": self._widths,
            "by_hand": self._is_made_by_hand,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self._editor.configure(state.get("settings", {}))
        has_model = self._editor.current is not None
        self._is_made_by_hand = state.get("by_hand", has_model)  # if in doubt, it is worth a copy
        self._set_options(PlayingOptions(state.get("playing", {})))
        self._widths = Widths(*state.get("widths", self._widths))

    def use(self, path: Path | None) -> None:
        if path is None:
            return
        mapper = Mapper.load(path)
        options = PlayingOptions(mapper.playing)
        if options.saved:
            self._editor.adopt_with_settings(mapper, displaced=self._options)
            self._set_options(options)
        else:
            self._editor.adopt_with_settings(mapper)
        self._take_model_widths()

    def close(self) -> None:
        super().close()
        self._performer.log_to(None)
        self._recorder.close()

    # Playing

    @property
    def _rate(self) -> float:
        """Steps a second, or 0 for a step at each input."""
        if self._command_line_rate is not None:
            return self._command_line_rate
        return DEFAULT_RATE if self._options.rate is None else self._options.rate

    def tick(self, now: float) -> None:
        rate = self._rate
        if rate:
            self.due = max(self.due, now - _CATCH_UP) + 1 / rate
            self._step()
        else:
            self.due = math.inf

    def _step(self) -> None:
        mapper = self._editor.current  # read once, since the background may replace it
        if mapper and self.destination and self._input.size == mapper.widths.inputs:
            self._performer.step(mapper, self._options, self._input, self.destination)
        self._recorder.step(self._input)

    def hold(self, held: HeldInput) -> None:
        """Plays this input to its sender, until the next."""
        self._input = held.values
        self.destination = held.sender
        if not self._rate:
            self._step()
        elif self.due == math.inf:
            self.due = time.monotonic()

    def deselect(self) -> HeldInput | None:
        """Stops playing to a sender who used no name, and gives up the input that they hold."""
        sender = self.destination
        if sender is None or sender.prefix:
            return None
        self.destination = None
        self.due = math.inf
        self._recorder.stop()
        return HeldInput(self._input, sender) if self._input.size else None

    def on_input(self, reply: Reply, first: float, *others: float) -> None:
        values = np.array([[first, *others]])
        is_cleared = self._recorder.is_cleared
        if self._widths.inputs and not is_cleared:
            if values.size != self._widths.inputs:
                raise ValueError(
                    f"{self.name} takes {self._widths.inputs} inputs, got {values.size}"
                )
        elif values.size > MAX_CHANNELS:
            raise ValueError(f"{self.name} takes fewer inputs, got {values.size}")
        if is_cleared:
            self._widths = Widths(values.size, self._widths.outputs)
        self.hold(HeldInput(values, reply))

    def on_example(self, reply: Reply, inputs: int = 0, *values: float) -> None:
        if inputs or values:
            self._recorder.add_given_pair(inputs, values)
        else:
            self._recorder.add_held_pair(self._input)
        self._recorder.on_examples(reply)

    def on_log(self, reply: Reply, file: str = "") -> Slow:
        yield
        if file:
            widths = self._editor.require_parent().widths
            self._performer.log_to(Log(self._folder.new_file(file, TABLE_SUFFIX), widths))
        else:
            self._performer.log_to(None)
        reply("logging", 1 if file else 0)

    # Options

    def _set_options(self, options: PlayingOptions) -> None:
        earlier_rate = self._rate
        self._options = options
        if self._rate != earlier_rate and self.destination:
            self.due = time.monotonic()

    def _change_in_order(self, change: Callable[[], None]) -> Slow:
        """Acts at once, and again after any earlier message that was still to bring a model."""
        mapper = self._editor.current
        change()
        yield
        if self._editor.current is not mapper:
            change()
        self.save_state()

    def _change_option(self, name: str, *values: float) -> Slow:
        def change() -> None:
            self._set_options(self._options.with_option(name, *values))

        return self._change_in_order(change)

    def on_rate(self, reply: Reply, hertz: float) -> Slow:
        if hertz:
            checks.within("the rate", hertz, 1.0, MAX_RATE)
        self._command_line_rate = None
        if self.destination:
            self.due = time.monotonic()
        return self._change_option("rate", hertz)

    def on_smooth(self, reply: Reply, steps: float) -> Slow:
        return self._change_option("smooth", steps)

    def on_clamp(self, reply: Reply, low: float = -LARGEST, high: float = LARGEST) -> Slow:
        return self._change_option("clamp", low, high)

    def on_follow(self, reply: Reply, bend: str, amount: float) -> Slow:
        return self._change_option(checks.choice("the bend", bend, BENDS), amount)

    def on_sizes(self, reply: Reply, inputs: int, outputs: int) -> Slow:
        checks.within("inputs", inputs, 1, MAX_CHANNELS)
        checks.within("outputs", outputs, 1, MAX_CHANNELS)
        if self._input.size != inputs:
            self._input = EMPTY_ROW

        def change() -> None:
            self._widths = Widths(inputs, outputs)

        return self._change_in_order(change)

    # Making the model

    def _take_model_widths(self) -> None:
        self._widths = self._editor.require_current().widths

    def _keep_model(self, *, by_hand: bool) -> None:
        """Follows a change of the editor's parent, and saves that for a restart."""
        self._take_model_widths()
        self._is_made_by_hand = by_hand
        self._editor.require_parent().save(self.files.model)
        self.save_state()

    def _set_aside_if_made_by_hand(self) -> None:
        """Examples or a seed make a model again, but not the changes made to it by hand."""
        if self._is_made_by_hand:
            self.files.set_model_aside()

    def on_set(self, reply: Reply, setting: str, first: Value, *others: Value) -> Slow:
        yield
        self._editor.set(setting, [first, *others])
        self.save_state()

    def on_train(self, reply: Reply, algorithm: str = "") -> Slow:
        journal = self._recorder.journal  # now, so that a later `clear` does not empty it
        yield
        takes = journal.takes()
        if not takes:
            raise ValueError("there are no examples to train on")
        settings = self._editor.settings
        if algorithm:
            settings = mapping_settings.checked(settings | {"algorithm": algorithm})
        self._set_aside_if_made_by_hand()
        nrmse = self._worker.run(jobs.fit, takes, settings, self.files.model)
        self._editor.adopt(Mapper.load(self.files.model))
        self._take_model_widths()
        self._is_made_by_hand = False
        self.save_state()
        reply("trained", 0.0 if math.isnan(nrmse) else min(nrmse, LARGEST))

    def on_randomise(self, reply: Reply, seed: int = -1) -> Slow:
        yield
        if seed < 0:
            seed = secrets.randbelow(_SEEDS)
        widths = self._widths if all(self._widths) else self._recorder.journal.widths
        if not all(widths):
            raise ValueError("send sizes first, for the numbers of inputs and outputs")
        mapper = self._editor.random_mapper(widths, seed)
        self._set_aside_if_made_by_hand()
        self._editor.adopt_with_settings(mapper)
        self._keep_model(by_hand=False)
        reply("randomised", seed)

    def on_put(self, reply: Reply, layer: str, start: int, *values: float) -> Slow:
        yield
        self._editor.put(layer, start, values)
        self._keep_model(by_hand=True)
        reply("changed", layer, start + len(values))

    def on_mutate(self, reply: Reply, layer: str, amount: float = 0.1, count: int = 8) -> Slow:
        yield
        self._editor.mutate(layer, amount, count)
        self._take_model_widths()
        reply("population", count)

    def on_audition(self, reply: Reply, number: int) -> Slow:
        yield
        self._editor.audition(number)
        self._take_model_widths()
        reply("auditioning", number)

    def on_pick(self, reply: Reply, number: int = -1) -> Slow:
        yield
        self._editor.pick(None if number < 0 else number)
        self._keep_model(by_hand=True)
        reply("picked")

    def on_undo(self, reply: Reply) -> Slow:
        yield
        displaced = self._editor.undo()
        if displaced:
            self._set_options(displaced)
        self._keep_model(by_hand=self._is_made_by_hand)
        reply("undone")

    def on_save(self, reply: Reply, file: str) -> Slow:
        yield
        path = self._folder.file(file, MODEL_SUFFIX)
        if path.exists():
            with models.opened(path, TASK):  # only a mapping is written over
                pass
        options = self._options.with_option("rate", self._rate)
        mapper = replace(self._editor.require_current(), playing=options.saved)
        with TemporaryDirectory() as scratch:
            draft = Path(scratch, "model")
            mapper.save(draft)
            self._folder.save(path, draft.read_bytes(), self.name)
        reply("saved", file)
