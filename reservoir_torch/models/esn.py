"""The echo state network: the usual network, of one reservoir and a ridge readout."""

from collections.abc import Mapping
from typing import Any, Self, final

from torch import Tensor

from reservoir_torch.data.units import Normalise
from reservoir_torch.layers import Reservoir
from reservoir_torch.models.network import Network
from reservoir_torch.readouts import Ridge
from reservoir_torch.readouts.summary import Alpha
from reservoir_torch.support.configured import Settings, tensors_of


@final
class ESN(Network):
    """y[t] = g(W_out x[t] + c), where x[t] is the reservoir's state.

    Args:
        alpha: the ridge penalty, one value or one per output. By default each fit chooses one.
        intercept: whether to fit c.
        output_activation: g: "identity", "tanh" or "sigmoid".
        solver: "cholesky" or "qr"; see `Ridge`.
        input_to_readout, normalise, differences: see `Network`.
    """

    layer_name = "reservoir"

    reservoir: Reservoir
    readout: Ridge

    def __init__(
        self,
        reservoir: Reservoir,
        output_size: int,
        *,
        alpha: Alpha | None = None,
        intercept: bool = True,
        input_to_readout: bool = False,
        output_activation: str = "identity",
        solver: str = "cholesky",
        normalise: Normalise = None,
        differences: bool = False,
    ) -> None:
        if not isinstance(reservoir, Reservoir):
            kind = type(reservoir).__name__
            raise ValueError(
                f"reservoir must be a Reservoir, got a {kind}; a Network takes any layer"
            )
        super().__init__(
            reservoir,
            output_size,
            input_to_readout=input_to_readout,
            normalise=normalise,
            differences=differences,
            alpha=alpha,
            intercept=intercept,
            activation=output_activation,
            solver=solver,
        )

    @property
    def layer(self) -> Reservoir:  # type: ignore[override]
        """The reservoir, by the name that any `Network` has for it."""
        return self.reservoir

    def settings(self) -> Settings:
        parts = {"reservoir": self.reservoir.settings(), "readout": self.readout.settings()}
        return parts | self.assigned()

    @classmethod
    def restore(cls, settings: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> Self:
        """The ESN with these `settings()` and this `state_dict()`, which are both checked."""
        rest = dict(settings)
        reservoir = Reservoir.restore(rest.pop("reservoir"), tensors_of("reservoir", tensors))
        readout = Ridge.restore(rest.pop("readout"), tensors_of("readout", tensors))
        return cls.assemble(reservoir, readout, **rest)
