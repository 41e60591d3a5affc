"""What all readouts share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.types import Device

from reservoir_torch import checks
from reservoir_torch.kernels import ACTIVATIONS
from reservoir_torch.precision import full_precision
from reservoir_torch.readouts.accumulate import Rows, chunk_shape
from reservoir_torch.sequences import Data, Examples

_INVERSES = {"tanh": (torch.atanh, -1, 1), "sigmoid": (torch.logit, 0, 1)}
_MARGIN = 1e-4  # how far inside its range a target at an activation's limit is taken to be


class Readout(nn.Module, ABC):
    """y = g(W x + c). W and c are parameters, so gradients can refine what was fitted."""

    options: tuple[str, ...]  # its settings, beside the sizes

    def __init__(
        self,
        input_size: int,
        output_size: int,
        intercept: bool,
        activation: str,
        device: Device,
        dtype: torch.dtype | None,
    ) -> None:
        super().__init__()
        self.input_size = checks.integer("input_size", input_size, 1)
        self.output_size = checks.integer("output_size", output_size, 1)
        self.intercept = checks.flag("intercept", intercept)
        self.activation = checks.choice("activation", activation, ACTIVATIONS)
        self.fitted = False
        self.seen: Any = None  # what `partial_fit` goes on from
        blank = torch.zeros(output_size, input_size, device=device, dtype=checks.float_dtype(dtype))
        self.weight = nn.Parameter(blank)
        self.bias = nn.Parameter(blank.new_zeros(output_size), requires_grad=intercept)

    @abstractmethod
    def learn(self, chunks: Iterable[Rows], device: torch.device, afresh: bool) -> Self:
        """Fit to rows that are checked already."""

    def forward(self, x: Tensor) -> Tensor:
        """(..., input_size) -> (..., output_size)."""
        self.require_fitted()
        x = checks.tensor("x", x).to(self.weight)
        if x.shape[-1:] != (self.input_size,):
            raise ValueError(f"x must have {self.input_size} features, got shape {tuple(x.shape)}")
        with full_precision(x.device):  # the weights are large, and nearly cancel
            return ACTIVATIONS[self.activation](nn.functional.linear(x, self.weight, self.bias))

    def fit(self, x: Data, y: Data = None, *, washout: Any = 0, **options: Any) -> Self:
        """Fit to rows or sequences, given as for `ESN.fit`, on the device that they are on."""
        return self.learn(*self._chunks(x, y, washout, **options), afresh=True)

    def partial_fit(self, x: Data, y: Data = None, *, washout: Any = 0, **options: Any) -> Self:
        """As `fit`, but it keeps what earlier calls have taught it."""
        return self.learn(*self._chunks(x, y, washout, **options), afresh=False)

    def _chunks(
        self, x: Data, y: Data, washout: Any, lengths: Any = None, weights: Data = None
    ) -> tuple[Iterator[Rows], torch.device]:
        sizes = self.input_size, self.output_size
        if self.input_size > 1 and getattr(x, "shape", None) == sizes[:1] and y is not None:
            x, y = x[None], checks.tensor("y", y).reshape(1, -1)  # a lone row
        batches = Examples.batches(sizes, x, y, washout, lengths=lengths, weights=weights)
        first = next(batches, None)
        device = first.inputs.values.device if first else self.weight.device

        def chunks(examples: Examples | None) -> Iterator[Rows]:
            while examples:
                for *_, rows in self.check_targets(examples).chunks(
                    *chunk_shape(device, sum(sizes))
                ):
                    yield self.rows(examples, rows, [examples.inputs.values[rows]])
                examples = next(batches, None)

        return chunks(first), device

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
        self.fitted, self.seen = True, None
        return self

    def require_fitted(self) -> None:
        if not self.fitted:
            raise RuntimeError("the readout has not been fitted yet: call fit first")

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("input_size", "output_size", *self.options)}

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
        self.fitted, self.seen = bool(state), None

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.settings().items())
