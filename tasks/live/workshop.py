"""The messages that make and change a mapping. All of their work is in the background."""

import math
import secrets
from collections import deque
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from reservoir_torch import checks
from tasks.common import models
from tasks.live import trainer
from tasks.live.commands import Reply, Slow
from tasks.live.recorder import CHUNK
from tasks.live.unit import MODEL
from tasks.mapping import settings as table
from tasks.mapping.evolution import UNDOS, Evolution
from tasks.mapping.mapper import LAYERS, TASK, Mapper

if TYPE_CHECKING:
    from tasks.live.instrument import Instrument


class Workshop:
    def __init__(self, unit: "Instrument") -> None:
        self._unit = unit
        self.settings = table.checked({})
        self.by_hand = False  # whether the model has weights that were picked or put
        self._evolution: Evolution | None = None
        self._displaced = deque[dict[str, Any] | None](maxlen=UNDOS)

    @property
    def evolution(self) -> Evolution:
        if not self._evolution:
            raise ValueError("there is no model yet: train, load or randomise")
        return self._evolution

    @property
    def _heard(self) -> Mapper:
        return self._unit.mapper or self.evolution.parent

    def adopt(self, mapper: Mapper, displaced: dict[str, Any] | None = None) -> None:
        """`displaced` are the playing options to go back to, if this is undone."""
        self._displaced.append(displaced)
        if self._evolution:
            self._evolution.adopt(mapper)
        else:
            self._evolution = Evolution(mapper)
        self._unit.play(mapper)

    def _keep(self, *, by_hand: bool) -> None:
        self.by_hand = by_hand
        self.evolution.parent.save(self._unit.kept(MODEL))
        self._unit.remember()

    def _spare_handiwork(self) -> None:
        """Examples or a seed make a model again, but not the changes made to it by hand."""
        if self.by_hand:
            self._unit.set_model_aside()

    def on_set(self, reply: Reply, setting: str, value: Any, *second: Any) -> Slow:
        yield
        given = [value, *second] if second else None if value == "default" else value
        self.settings = table.checked(self.settings | {setting: given})
        self._unit.remember()

    def on_settings(self, reply: Reply) -> Slow:
        yield
        for name, value in self.settings.items():
            parts = value if isinstance(value, list) else ["default" if value is None else value]
            reply("setting", name, *(int(p) if isinstance(p, bool) else p for p in parts))

    def on_train(self, reply: Reply, algorithm: str = "") -> Slow:
        journal = self._unit.recorder.journal
        unit = self._unit
        yield
        if not (takes := journal.takes()):
            raise ValueError("there are no examples to train on")
        settings = table.checked(
            self.settings | {"algorithm": algorithm or self.settings["algorithm"]}
        )
        self._spare_handiwork()
        error = unit.house.trainer(trainer.fit, takes, settings, unit.kept(MODEL))
        self.adopt(Mapper.load(unit.kept(MODEL)))
        self.by_hand = False
        unit.remember()
        reply("trained", 0.0 if math.isnan(error) else min(error, 1e30))

    def on_randomise(self, reply: Reply, seed: int = -1) -> Slow:
        yield
        unit = self._unit
        seed = secrets.randbelow(2**24) if seed < 0 else seed
        if not all(widths := unit.widths if all(unit.widths) else unit.recorder.journal.widths):
            raise ValueError("send sizes first, for the numbers of inputs and outputs")
        mapper = Mapper.random(*widths, **self.settings | {"seed": seed})
        if unit.mapper and unit.mapper.widths == widths:
            mapper = replace(mapper, inputs=unit.mapper.inputs, outputs=unit.mapper.outputs)
        self.settings = dict(mapper.settings)
        self._spare_handiwork()
        self.adopt(mapper)
        self._keep(by_hand=False)
        reply("randomised", seed)

    def on_get(self, reply: Reply, layer: str, start: int = 0) -> Slow:
        yield
        values = self._heard.weights()[checks.choice("the layer", layer, LAYERS)].ravel()
        part = values[checks.within("the start", start, 0, len(values)) :][:CHUNK]
        reply("weights", layer, start, len(values), *part.tolist())

    def on_put(self, reply: Reply, layer: str, start: int, *values: float) -> Slow:
        yield
        matrix = self._heard.weights()[checks.choice("the layer", layer, LAYERS)]
        if not 0 <= start <= matrix.size - len(values):
            raise ValueError(f"the {layer} layer has only {matrix.size} weights")
        matrix.flat[start : start + len(values)] = values
        self.adopt(self._heard.with_weights(layer, matrix))
        self._keep(by_hand=True)
        reply("changed", layer, start + len(values))

    def on_mutate(self, reply: Reply, layer: str, amount: float = 0.1, count: int = 8) -> Slow:
        yield
        self.evolution.mutate(layer, amount, count)
        self._unit.play(self.evolution.parent)
        reply("population", count)

    def on_audition(self, reply: Reply, number: int) -> Slow:
        yield
        self._unit.play(self.evolution.audition(number))
        reply("auditioning", number)

    def on_pick(self, reply: Reply, number: int = -1) -> Slow:
        yield
        self.adopt(self._heard if number < 0 else self.evolution.audition(number))
        self._keep(by_hand=True)
        reply("picked")

    def on_undo(self, reply: Reply) -> Slow:
        yield
        self._unit.play(parent := self.evolution.undo())
        self.settings = dict(parent.settings)
        if (playing := self._displaced.pop()) is not None:
            self._unit.take_up(playing)
        self._keep(by_hand=self.by_hand)
        reply("undone")

    def on_save(self, reply: Reply, file: str) -> Slow:
        yield
        unit = self._unit
        if (path := unit.house.folder.file(file, MODEL)).exists():
            with models.opened(path, TASK):  # only a mapping is written over
                pass
        mapper = replace(self._heard, playing=unit.playing | {"rate": [unit.rate]})
        with TemporaryDirectory() as scratch:
            mapper.save(draft := Path(scratch, "model"))
            unit.house.folder.save(path, draft.read_bytes(), unit.name)
        reply("saved", file)
