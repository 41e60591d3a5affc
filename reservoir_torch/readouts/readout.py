"""What all readouts share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple, Self, Unpack

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.types import Device

from reservoir_torch.data.examples import Chunk, Examples
from reservoir_torch.data.folding import FoldDealer
from reservoir_torch.data.intake import Intake
from reservoir_torch.data.scale import Scale
from reservoir_torch.data.units import Units
from reservoir_torch.kernels import ACTIVATIONS, has_float64
from reservoir_torch.readouts.accumulate import chunk_shape
from reservoir_torch.readouts.summary import Alpha, Rows, Summary
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import Batches, Data, PerSequence, RowOptions
from reservoir_torch.support.configured import SETTINGS, Configured, Revision, Settings
from reservoir_torch.support.precision import full_precision

_INVERSES = {"tanh": (torch.atanh, -1, 1), "sigmoid": (torch.logit, 0, 1)}
_MARGIN = 1e-4  # how far inside its range a target at an activation's limit is taken to be
# Of a mean, in deviations.
_OFF_CENTRE = 10
_FAR_FROM_ZERO = 64


def needs_float64(mean: Tensor, variance: Tensor) -> bool:
    """Whether float32 would spend too many digits on the mean of a target that varies."""
    share = variance / mean.square()
    return bool(((share > 1e-30) & (share < _FAR_FROM_ZERO**-2)).any())


def starting_bias(targets: Tensor) -> tuple[Tensor, bool]:
    """For a rule that learns step by step: from zero it would take long to reach a large offset.

    Beside it, whether that needs float64.
    """
    variance, mean = torch.var_mean(targets, 0, correction=0)
    if len(targets) < 16:  # too few to tell their spread
        variance = torch.full_like(variance, _OFF_CENTRE**2)
    bias = mean.where(mean.square() > _OFF_CENTRE**2 * variance, 0)
    return bias, needs_float64(bias, variance)


class Solutions(NamedTuple):
    """For S models and A alphas, in float64. A model that diverged has NaN."""

    weight: Tensor  # (S, A, O, F)
    bias: Tensor  # (S, A, O)
    chosen: list[Alpha]  # for each model, if any of the alphas was None
    exact: bool  # whether the outputs need float64


class Source(NamedTuple):
    """What makes a readout's features, in a model."""

    layer: nn.Module
    units: Units
    settings: Settings  # of the model itself


class Readout(Configured, ABC):
    """y = g(W x + c). W and c are parameters, so gradients can refine what was fitted.

    Attributes:
        remainder: what float32 rounds away from c, if that matters. The outputs are then float64.
    """

    options: tuple[str, ...]  # its settings, beside the sizes
    conditions: tuple[str, ...] = "intercept", "activation"  # those that its weights hold for
    fixed = "input_size", "output_size", "groups"

    def __init__(
        self,
        input_size: int,
        output_size: int,
        intercept: bool,
        activation: str,
        device: Device,
        dtype: torch.dtype | None,
        groups: int = 1,
    ) -> None:
        super().__init__()
        self.input_size = checks.integer("input_size", input_size, 1)
        self.output_size = checks.integer("output_size", output_size, 1)
        self.groups = checks.integer("groups", groups, 1)
        if input_size % groups or output_size % groups:
            raise ValueError(
                f"{input_size} features and {output_size} outputs do not make {groups} equal groups"
            )
        self.intercept = checks.flag("intercept", intercept)
        self.activation = checks.choice("activation", activation, ("identity", *_INVERSES))
        self.fitted = False
        self.seen: Summary | Tensor | None = None  # what `partial_fit` goes on from
        self.remainder: list[float] | None = None
        self.source: Source | None = None
        self._input_scale: Scale | None = None
        self._fitted_to: Settings = {}
        self._loaded_outdated: Settings = {}
        self._checked: object = None
        shape = output_size, input_size // groups
        with torch.inference_mode(False):  # or no later fit could write to them
            blank = torch.zeros(shape, device=device, dtype=checks.float_dtype(dtype))
            self.weight = nn.Parameter(blank)
            self.bias = nn.Parameter(blank.new_zeros(output_size), requires_grad=intercept)

    @abstractmethod
    def learn(
        self, chunks: Iterable[Rows], device: torch.device, afresh: bool, dealer: FoldDealer | None
    ) -> Self:
        """Fit to rows that are checked already, and that its `dealer` has dealt out."""

    def dealer(self, afresh: bool, folds: int | None = None) -> FoldDealer | None:
        """What deals rows out to folds for `learn`, if it cross-validates."""
        return None

    @property
    def exact_bias(self) -> Tensor:
        """c, in float64 if there is a remainder."""
        if self.remainder is None or not has_float64(self.bias.device):
            return self.bias
        return self.bias + self.bias.new_tensor(self.remainder, dtype=torch.float64)

    def forward(self, x: Tensor, *, bent: Collection[str] = ()) -> Tensor:
        """(..., input_size) -> (..., output_size). `bent` is as for `require_fitted`."""
        self.require_fitted(bent)
        x = checks.tensor("x", x).to(self.weight)
        if x.shape[-1:] != (self.input_size,):
            raise ValueError(f"x must have {self.input_size} features, got shape {tuple(x.shape)}")
        with full_precision(x.device):  # the weights are large, and nearly cancel
            if self.groups > 1:
                weight = self.weight.unflatten(0, (self.groups, -1))
                shares = torch.einsum(
                    "...gf,gof->...go", x.unflatten(-1, (self.groups, -1)), weight
                )
                y = shares.flatten(-2) + self.exact_bias
            elif self.remainder is None:
                y = nn.functional.linear(x, self.weight, self.bias)
            else:
                y = nn.functional.linear(x, self.weight) + self.exact_bias
            return ACTIVATIONS[self.activation](y)

    def fit(
        self,
        x: Data | Batches,
        y: Data | None = None,
        *,
        washout: PerSequence = 0,
        **options: Unpack[RowOptions],
    ) -> Self:
        """Fit to rows or sequences, given as for `Network.fit`, on the device that they are on."""
        dealer = self.dealer(afresh=True)
        chunks, device = self._chunks(x, y, washout, dealer, **options)
        return self.learn(chunks, device, afresh=True, dealer=dealer)

    def partial_fit(
        self,
        x: Data | Batches,
        y: Data | None = None,
        *,
        washout: PerSequence = 0,
        **options: Unpack[RowOptions],
    ) -> Self:
        """As `fit`, but it keeps what earlier calls have taught it."""
        dealer = self.dealer(afresh=False)
        chunks, device = self._chunks(x, y, washout, dealer, **options)
        return self.learn(chunks, device, afresh=False, dealer=dealer)

    def _chunks(
        self,
        x: Data | Batches,
        y: Data | None,
        washout: PerSequence,
        dealer: FoldDealer | None,
        lengths: PerSequence | None = None,
        weights: Data | None = None,
    ) -> tuple[Iterator[Rows], torch.device]:
        sizes = self.input_size, self.output_size
        is_lone_row = self.input_size > 1 and getattr(x, "shape", None) == (self.input_size,)
        if is_lone_row and y is not None:
            x = checks.tensor("the input", x)[None]
            y = checks.tensor("y", y).reshape(1, -1)
        given = Examples.batches(sizes, x, y, washout, lengths=lengths, weights=weights)
        batches = Intake(dealer=dealer)(given)
        first = next(batches, None)
        if first is None:
            return iter(()), self.weight.device
        return self.rows(chain([first], batches)), first.inputs.values.device

    def rows(self, batches: Iterable[Examples]) -> Iterator[Rows]:
        """Of examples whose inputs are the features."""
        for examples in map(self.check_targets, batches):
            features = examples.inputs.values
            shape = chunk_shape(features.device, self.input_size + self.output_size)
            for chunk in examples.chunks(*shape):
                yield self.beside(examples, chunk, [features[chunk.rows]])

    def check_targets(self, examples: Examples) -> Examples:
        """Refuse targets that the activation cannot give."""
        if self.activation != "identity":
            _, low, high = _INVERSES[self.activation]
            targets = examples.targets[examples.scored_rows()]
            if bool(((targets < low) | (targets > high)).any()):
                raise ValueError(
                    f"targets of a {self.activation} output must be in [{low}, {high}]"
                )
        return examples

    def beside(self, examples: Examples, chunk: Chunk, features: list[Tensor]) -> Rows:
        """A chunk's `features`, beside what the linear part should give for them."""
        targets = self.linear_part(examples.targets[chunk.rows])
        weights = examples.weights
        if weights is not None:
            weights = weights.to(targets.device)[chunk.rows]
            targets = targets.where(weights[:, None] > 0, 0)
        if self.groups == 1:
            return Rows([*features, targets], weights, chunk.folds)
        # Each group is a model of its own.
        x = features[0] if features[0].dim() == 3 else features[0][None]
        both = x, targets.expand(len(x), -1, -1)
        shares = [
            side.unflatten(2, (self.groups, -1)).transpose(1, 2).flatten(0, 1) for side in both
        ]
        return Rows(shares, weights, chunk.folds)

    def linear_part(self, targets: Tensor) -> Tensor:
        """`targets` (..., output_size) through the inverse of the activation."""
        if self.activation == "identity":
            return targets
        inverse, low, high = _INVERSES[self.activation]
        return inverse(targets.clamp(low + _MARGIN, high - _MARGIN))

    @torch.no_grad()
    def assign(self, weight: ArrayLike, bias: ArrayLike, *, exact: bool = False) -> Self:
        """Use these weights (output_size, input_size) and biases (output_size,).

        With `exact`, a float32 readout keeps all the digits of `bias`, and gives float64.
        """
        weight = checks.tensor("the readout", weight)
        bias = checks.tensor("the readout", bias)
        rounded = {"weight": weight.to(self.weight.dtype), "bias": bias.to(self.weight.dtype)}
        for name, part in rounded.items():
            shape = tuple(getattr(self, name).shape)
            if part.shape != shape:
                raise ValueError(f"the readout's {name} must be {shape}, got {tuple(part.shape)}")
            checks.finite(f"the readout's {name}, in {part.dtype},", part)
        self.weight.copy_(rounded["weight"])
        self.bias.copy_(rounded["bias"])
        self.remainder = None
        if exact and self.activation == "identity":
            self._keep_digits_of(bias)
        self.fitted = True
        self.seen = None
        return self.keep()

    def take(self, solutions: Solutions, model: int = 0, place: int = 0) -> Self:
        """Take one of the `solutions`, which is for this readout's settings."""
        weight = solutions.weight[model, place]
        bias = solutions.bias[model, place]
        return self.assign(weight, bias, exact=solutions.exact)

    def keep(self) -> Self:
        """Go on with these weights, though settings have changed since they were fitted."""
        self._fitted_to = self._circumstances()
        return self

    @property
    def input_scale(self) -> Scale | None:
        """The units of its model. They go with it, since its weights hold in no others."""
        return self.source.units.scale if self.source else self._input_scale

    @input_scale.setter
    def input_scale(self, scale: Scale | None) -> None:
        if self.source:
            self.source.units.scale = scale
        self._input_scale = scale

    def join(self, source: Source) -> None:
        """Become the readout of a model, which takes over the units that it was fitted in."""
        scale = self.input_scale
        self.source = source
        if self.fitted and scale and not scale.is_none:
            self.input_scale = scale

    def layer_settings(self) -> Settings:
        """The present settings of the layer that feeds it, by dotted name."""
        if self.source is None:
            return {}
        found = dict(self.source.settings)
        for path, module in self.source.layer.named_modules():
            if isinstance(module, Configured):
                prefix = f"{path}." if path else ""
                found |= {prefix + name: value for name, value in module.assigned().items()}
        return found

    def _circumstances(self) -> Settings:
        settings = self.assigned()
        found = {f"the readout's {name}": settings[name] for name in self.conditions}
        return found | self.layer_settings()

    def _outdated(self, bent: Collection[str] = ()) -> Settings:
        """The settings that have changed since the fit, as they were then."""
        return {
            name: self._fitted_to.get(name)
            for name, value in self._circumstances().items()
            if value != self._fitted_to.get(name)
            and name.split()[-1].split(".")[-1] not in ("noise", *bent)
        }

    def require_fitted(self, bent: Collection[str] = ()) -> None:
        """It must also suit today's settings, but for the noise and those that are `bent`."""
        if not self.fitted:
            raise RuntimeError("the readout has not been fitted yet: call fit first")
        if torch.compiler.is_dynamo_compiling() or self._checked is Revision.current:
            return
        revision = Revision.current
        for name, before in self._outdated(bent).items():
            raise RuntimeError(
                f"{name} is {self._circumstances()[name]!r}, but the readout was fitted when it "
                f"was {before!r}: fit again or set it back. To bend a fitted model on purpose, "
                "pass controls=, or call readout.keep()"
            )
        if not bent and not torch.compiler.is_compiling():
            self.__dict__["_checked"] = revision

    def blank(self, input_size: int, **changes: Any) -> Self:
        """An unfitted readout with these options, but for `changes`."""
        options = {name: value for name, value in self.settings().items() if name in self.options}
        options |= changes | {"device": self.weight.device, "dtype": self.weight.dtype}
        return type(self)(input_size, self.output_size, **options)

    @property
    def adoptable(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(name for name in self.recorded() if name not in self.fixed)

    def adopt(self, settings: Mapping[str, Any]) -> None:
        values = dict(settings)
        remainder = values.get("remainder")
        if remainder is not None:
            checks.one_or_each("the readout's remainder", list(remainder), self.output_size)
        if "input_scale" in values:
            values["input_scale"] = values["input_scale"] and Scale(*values["input_scale"])
        self._loaded_outdated = values.pop("outdated", {})
        super().adopt(values)

    def settings(self) -> Settings:
        names = "input_size", "output_size", *self.options, "remainder"
        scale = self.input_scale.tolist() if self.input_scale else None
        return {name: getattr(self, name) for name in names} | {"input_scale": scale}

    def recorded(self) -> Settings:
        return self.settings() | {"outdated": self._outdated() if self.fitted else {}}

    @classmethod
    def restore(cls, settings: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> Self:
        """The readout with these `settings()` and this `state_dict()`, which are both checked."""
        weight = tensors["weight"]
        groups = checks.integer("groups", settings.get("groups", 1), 1)
        input_size = settings["input_size"]
        output_size = settings["output_size"]
        if weight.shape != (output_size, input_size // groups):
            raise ValueError(f"the readout's sizes do not match its weights, {tuple(weight.shape)}")
        options = {name: settings[name] for name in cls.options}
        readout = cls(input_size, output_size, **options, device=weight.device, dtype=weight.dtype)
        readout.assign(weight, tensors["bias"])
        readout.set_extra_state(tensors["_extra_state"])
        readout.adopt(
            {n: settings[n] for n in readout.adoptable if n in settings and n not in options}
        )
        return readout

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        exact = None if self.remainder is None else self.exact_bias.detach().cpu().clone()
        super()._apply(fn, recurse)
        if exact is not None and not self.bias.is_meta:
            self._keep_digits_of(exact)
        return self

    def _keep_digits_of(self, bias: Tensor) -> None:
        self.remainder = (bias.cpu().double() - self.bias.detach().cpu()).tolist()

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        bias = state.get(prefix + "bias")
        if bias is not None and prefix + SETTINGS not in state:  # of version 0.1
            self.remainder = None
            self.input_scale = None
        super()._load_from_state_dict(state, prefix, *rest)
        self._fitted_to |= self._loaded_outdated
        self._loaded_outdated = {}
        if bias is not None and self.remainder is not None and bias.shape == self.bias.shape:
            self._keep_digits_of(bias.cpu() + torch.tensor(self.remainder, dtype=torch.float64))

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.fitted)

    def set_extra_state(self, state: Tensor) -> None:
        self.fitted = bool(state)
        self.seen = None
        self.keep()

    def extra_repr(self) -> str:
        shown = "input_size", "output_size", *self.options
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in shown)
