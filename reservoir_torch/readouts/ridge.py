"""The ridge readout."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self, final

import torch
from torch import Tensor, nn
from torch.types import Device

from reservoir_torch import checks
from reservoir_torch.kernels import ACTIVATIONS
from reservoir_torch.readouts.accumulate import Rows, accumulate, chunk_shape
from reservoir_torch.readouts.solve import Alpha, solve
from reservoir_torch.readouts.statistics import Statistics
from reservoir_torch.sequences import Data, Examples

_INVERSES = {"tanh": (torch.atanh, -1, 1), "sigmoid": (torch.logit, 0, 1)}
_MARGIN = 1e-4  # how far inside its range a target at an activation's limit is taken to be


@final
class Ridge(nn.Module):
    """A linear readout, y = g(W x + c), fitted in closed form.

    It minimises the sum over rows of w |g^-1(y) - W x - c|^2, plus alpha |W|^2.

    Args:
        alpha: one value or one per output. With 0, W is the least-squares solution of least norm.
        intercept: whether to fit c, which is not penalised.
        activation: g: "identity", "tanh" or "sigmoid".
    """

    def __init__(
        self,
        input_size: int,
        output_size: int,
        *,
        alpha: Alpha = 1e-6,
        intercept: bool = True,
        activation: str = "identity",
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.input_size = checks.integer("input_size", input_size, 1)
        self.output_size = checks.integer("output_size", output_size, 1)
        self.alpha = alpha
        self.intercept = checks.flag("intercept", intercept)
        self.activation = checks.choice("activation", activation, ACTIVATIONS)
        self.fitted = False
        blank = torch.zeros(output_size, input_size, device=device, dtype=checks.float_dtype(dtype))
        self.weight = nn.Parameter(blank)
        self.bias = nn.Parameter(blank.new_zeros(output_size), requires_grad=intercept)

    @property
    def alpha(self) -> Alpha:
        return self._alpha

    @alpha.setter
    def alpha(self, value: Alpha) -> None:
        self._alpha = self.checked_alpha(value)

    def checked_alpha(self, value: Alpha) -> Alpha:
        return checks.one_or_each("alpha", value, self.output_size, low=0)

    def forward(self, x: Tensor) -> Tensor:
        """(..., input_size) -> (..., output_size)."""
        self.require_fitted()
        x = checks.tensor("x", x).to(self.weight)
        if x.shape[-1:] != (self.input_size,):
            raise ValueError(f"x must have {self.input_size} features, got shape {tuple(x.shape)}")
        return ACTIVATIONS[self.activation](nn.functional.linear(x, self.weight, self.bias))

    def fit(
        self,
        x: Data,
        y: Data = None,
        *,
        washout: Any = 0,
        lengths: Any = None,
        weights: Data = None,
    ) -> Self:
        """Fit to rows or sequences, given as for `ESN.fit`, on the device that they are on."""
        return self.solve(self.statistics(x, y, washout=washout, lengths=lengths, weights=weights))

    def statistics(
        self,
        x: Data,
        y: Data = None,
        *,
        washout: Any = 0,
        lengths: Any = None,
        weights: Data = None,
    ) -> Statistics:
        """The one pass over the data, from which `solve` and `solutions` take any alpha."""
        sizes = self.input_size, self.output_size
        batches = Examples.batches(sizes, x, y, washout, lengths=lengths, weights=weights)
        if (first := next(batches, None)) is None:
            return Statistics(*sizes)
        device = first.inputs.values.device

        def chunks(examples: Examples | None) -> Iterator[Rows]:
            while examples:
                for *_, rows in self.check_targets(examples).chunks(
                    *chunk_shape(device, sum(sizes))
                ):
                    yield self.rows(examples, rows, [examples.inputs.values[rows]])
                examples = next(batches, None)

        return accumulate(chunks(first), lambda: Statistics(*sizes, device=device))

    def check_targets(self, examples: Examples) -> Examples:
        if self.activation != "identity":
            _, low, high = _INVERSES[self.activation]
            targets = examples.targets[examples.scored_rows()]
            if bool(((targets < low) | (targets > high)).any()):
                raise ValueError(
                    f"targets of a {self.activation} output must be in [{low}, {high}]"
                )
        return examples

    def rows(self, examples: Examples, rows: Tensor | slice, features: list[Tensor]) -> Rows:
        """`features` beside what the linear part should give for those rows of the examples."""
        targets = examples.targets[rows]
        if self.activation != "identity":
            inverse, low, high = _INVERSES[self.activation]
            targets = inverse(targets.clamp(low + _MARGIN, high - _MARGIN))
        weights = examples.weights
        return [*features, targets], None if weights is None else weights.to(targets.device)[rows]

    def solutions(self, statistics: Statistics, alphas: Sequence[Alpha]) -> tuple[Tensor, Tensor]:
        """Weights (A, output_size, input_size) and biases (A, output_size), in float64."""
        if statistics.cross.shape != (1, self.output_size, self.input_size):
            raise ValueError(
                f"these statistics are of {statistics.features} features and {statistics.outputs} "
                f"outputs, but the readout has {self.input_size} and {self.output_size}"
            )
        if not statistics.finite():
            raise checks.DivergenceError
        weight, bias = solve(statistics, [*map(self.checked_alpha, alphas)], self.intercept)
        return weight[0], bias[0]

    def solve(self, statistics: Statistics) -> Self:
        """Take the weights that fit `statistics` at this readout's alpha."""
        weight, bias = self.solutions(statistics, [self.alpha])
        return self.assign(weight[0], bias[0])

    @torch.no_grad()
    def assign(self, weight: Data, bias: Data) -> Self:
        """Use these weights (output_size, input_size) and biases (output_size,)."""
        new = [checks.tensor("the readout", part).to(self.weight.dtype) for part in (weight, bias)]
        for name, part in zip(("weight", "bias"), new, strict=True):
            if part.shape != (shape := tuple(getattr(self, name).shape)):
                raise ValueError(f"the readout's {name} must be {shape}, got {tuple(part.shape)}")
            checks.finite(f"the readout's {name}, in {part.dtype},", part)
        self.weight.copy_(new[0])
        self.bias.copy_(new[1])
        self.fitted = True
        return self

    def require_fitted(self) -> None:
        if not self.fitted:
            raise RuntimeError("the readout has not been fitted yet: call fit first")

    def settings(self) -> dict[str, Any]:
        names = ("input_size", "output_size", "alpha", "intercept", "activation")
        return {name: getattr(self, name) for name in names}

    @classmethod
    def restore(cls, settings: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> Self:
        """The readout with these `settings()` and this `state_dict()`, which are both checked."""
        weight = tensors["weight"]
        if weight.shape != (settings["output_size"], settings["input_size"]):
            raise ValueError(f"the readout's sizes do not match its weights, {tuple(weight.shape)}")
        readout = cls(**settings, device=weight.device, dtype=weight.dtype)
        readout.assign(weight, tensors["bias"]).set_extra_state(tensors["_extra_state"])
        return readout

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.fitted)

    def set_extra_state(self, state: Tensor) -> None:
        self.fitted = bool(state)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.settings().items())
