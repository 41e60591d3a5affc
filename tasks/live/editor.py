"""A mapping as it is being made: its settings, its mutants, and the changes that can be undone."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace

from numpy import ndarray as Array

from reservoir_torch import checks
from tasks.live import MAX_MESSAGE_VALUES
from tasks.live.commands import Reply, Slow
from tasks.live.options import PlayingOptions
from tasks.live.osc import Value
from tasks.mapping import settings as mapping_settings
from tasks.mapping.evolution import UNDOS, Evolution
from tasks.mapping.mapper import LAYERS, Mapper, Widths


class Editor:
    """Works in memory alone. Its methods are slow, and are called in the background.

    Attributes:
        settings: for the next `train` or `randomise`.
        current: the mapping to play, which is the parent or a mutant that is being auditioned.
    """

    def __init__(self) -> None:
        self.settings = mapping_settings.checked({})
        self.current: Mapper | None = None
        self._evolution: Evolution | None = None
        self._displaced_options = deque[PlayingOptions | None](maxlen=UNDOS)  # for each change

    def _require_evolution(self) -> Evolution:
        if self._evolution is None:
            raise ValueError("there is no model yet: train, load or randomise")
        return self._evolution

    def require_parent(self) -> Mapper:
        """The mapping that was last adopted."""
        return self._require_evolution().parent

    def require_current(self) -> Mapper:
        return self.current or self.require_parent()

    def configure(self, settings: Mapping[str, object]) -> None:
        """Replaces all the settings; any that are left out take their defaults."""
        self.settings = mapping_settings.checked(settings)

    def set(self, name: str, values: Sequence[Value]) -> None:
        """Changes one setting: to a value, to a range, or with the word `default` to None."""
        setting: Value | list[Value] | None
        if len(values) > 1:
            setting = list(values)
        elif values[0] == "default":
            setting = None
        else:
            setting = values[0]
        self.configure(self.settings | {name: setting})

    def adopt(self, mapper: Mapper, displaced: PlayingOptions | None = None) -> None:
        """Makes `mapper` the parent. If that is undone, `undo` returns `displaced`."""
        self._displaced_options.append(displaced)
        if self._evolution:
            self._evolution.adopt(mapper)
        else:
            self._evolution = Evolution(mapper)
        self.current = mapper

    def adopt_with_settings(self, mapper: Mapper, displaced: PlayingOptions | None = None) -> None:
        self.settings = dict(mapper.settings)
        self.adopt(mapper, displaced)

    def random_mapper(self, widths: Widths, seed: int) -> Mapper:
        """One of the present settings. It keeps the current one's ranges, if they fit."""
        mapper = Mapper.random(*widths, **self.settings | {"seed": seed})
        if self.current and self.current.widths == widths:
            return replace(mapper, inputs=self.current.inputs, outputs=self.current.outputs)
        return mapper

    def put(self, layer: str, start: int, values: Sequence[float]) -> None:
        """Sets a layer's weights from `start` on, counted row by row."""
        weights = self._weights(layer)
        if not 0 <= start <= weights.size - len(values):
            raise ValueError(f"the {layer} layer has only {weights.size} weights")
        weights.flat[start : start + len(values)] = values
        self.adopt(self.require_current().with_weights(layer, weights))

    def mutate(self, layer: str, amount: float, count: int) -> None:
        self._require_evolution().mutate(layer, amount, count)
        self.current = self.require_parent()

    def audition(self, number: int) -> None:
        self.current = self._require_evolution().audition(number)

    def pick(self, number: int | None) -> None:
        """Adopts that mutant, or with None the current mapping."""
        if number is None:
            self.adopt(self.require_current())
        else:
            self.adopt(self._require_evolution().audition(number))

    def undo(self) -> PlayingOptions | None:
        """Goes back to the parent before, and returns any options that the change displaced."""
        self.current = self._require_evolution().undo()
        self.settings = dict(self.current.settings)
        return self._displaced_options.pop()

    def _weights(self, layer: str) -> Array:
        return self.require_current().weights()[checks.choice("the layer", layer, LAYERS)]

    def on_settings(self, reply: Reply) -> Slow:
        yield
        for name, setting in self.settings.items():
            reply("setting", name, *_as_arguments(setting))

    def on_get(self, reply: Reply, layer: str, start: int = 0) -> Slow:
        yield
        weights = self._weights(layer).ravel()
        checks.within("the start", start, 0, len(weights))
        piece = weights[start : start + MAX_MESSAGE_VALUES]
        reply("weights", layer, start, len(weights), *piece.tolist())


def _as_arguments(setting: Value | list[Value] | None) -> list[Value]:
    """A setting as `set` takes it."""
    if setting is None:
        return ["default"]
    values = setting if isinstance(setting, list) else [setting]
    return [int(value) if isinstance(value, bool) else value for value in values]
