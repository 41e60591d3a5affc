"""What every model is: a layer, the units that it takes data in, and a readout."""

from collections.abc import Mapping
from typing import Any

from reservoir_torch.data.scale import Scale
from reservoir_torch.data.units import Normalise, Units
from reservoir_torch.layers import Layer
from reservoir_torch.layers.settings import CUSTOM, ELSEWHERE
from reservoir_torch.readouts import Readout
from reservoir_torch.readouts.readout import Source
from reservoir_torch.support import checks
from reservoir_torch.support.configured import Configured, Settings

UNSCALED = {"measures": False, "scale": None}  # the units of every model of version 0.1

_READOUT = "intercept", "output_activation", "solver", "forgetting", "rate"


def units_for(layer: Layer, normalise: Normalise, differences: int = 0) -> Units:
    units = Units(layer.input_size, layer.feedback_size, differences)
    if isinstance(normalise, Scale):
        units.scale = normalise
    elif normalise is None:
        # Given matrices are made for the data as it is.
        units.measures = all(getattr(part, "topology", "") != CUSTOM for part in layer.listeners())
    else:
        units.measures = checks.flag("normalise", normalise)
    return units


class Model(Configured):
    fixed: tuple[str, ...] = ("units",)
    adoptable: tuple[str, ...] = ("units",)
    elsewhere = ELSEWHERE | dict.fromkeys(_READOUT, "its readout")
    elsewhere |= {"size": "its layer", "washout": "fit", "normalise": "its constructor"}

    layer: Layer
    readout: Readout
    units: Units

    @property
    def input_size(self) -> int:
        """The channels of its input."""
        return self.layer.input_size

    @property
    def scale(self) -> Scale:
        """The inputs, and then any feedback, reach the layer as `(value - centre) / spread`."""
        return self.units.scale or Scale.none(self.units.inputs + self.units.feedback)

    @property
    def normalise(self) -> bool | Scale:
        """As the constructor takes it."""
        return self.units.measures or self.units.scale or False

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if "readout" in self._modules and (name in self._modules or name in self.circumstances()):
            self.readout.join(Source(self.layer, self.units, self.circumstances()))
            if name == "readout":
                self.readout.keep()

    def circumstances(self) -> Settings:
        """Its own settings that decide the readout's features."""
        return {}

    def assigned(self) -> Settings:
        return {"units": self.units.settings()}

    def settings(self) -> Settings:
        return self.assigned()

    def adopt(self, settings: Mapping[str, Any]) -> None:
        rest = dict(settings)
        self.units.adopt(rest.pop("units"))
        super().adopt(rest)
