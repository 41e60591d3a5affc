"""Readouts that learn a row at a time.

They take rows in blocks, by matrix products, with the very result of the rule for single rows.
"""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Self, final

import torch
from torch import Tensor
from torch.types import Device

from reservoir_torch.data.folding import FoldDealer
from reservoir_torch.kernels import for_float64
from reservoir_torch.readouts.readout import Readout, starting_bias
from reservoir_torch.readouts.summary import Rows
from reservoir_torch.support import checks

_BLOCK = 64
_WIND_UP = 1e3  # times its first value


class _Online(Readout):
    seen: Tensor | None

    @abstractmethod
    def _update(
        self, x: Tensor, errors: Tensor, memory: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        """The change of the weights (F, O), and the new memory, for a block of rows."""

    @torch.no_grad()
    def learn(
        self, chunks: Iterable[Rows], device: torch.device, afresh: bool, dealer: FoldDealer | None
    ) -> Self:
        home = for_float64(device)
        bias = self.exact_bias.to(home, torch.float64)
        weights = torch.cat([self.weight.T.to(home, torch.float64), bias[None]])
        if afresh:
            weights.zero_()
        memory = None if afresh else self.seen
        count = 0
        exact = not afresh and self.remainder is not None
        for chunk in chunks:
            *features, targets = chunk.columns
            importance = chunk.weights
            x = torch.cat([part.flatten(0, -2).to(home) for part in features], 1).double()
            x = torch.nn.functional.pad(x, (0, 1), value=float(self.intercept))
            y = targets.to(home, torch.float64)
            root = x.new_ones(len(x), 1)
            if importance is not None:
                kept = importance.to(home) > 0
                x = x[kept]
                y = y[kept]
                root = importance.to(x)[kept, None].sqrt()
            if not count and (afresh or not self.fitted) and self.intercept and len(y):
                weights[-1], exact = starting_bias(y)
                exact &= targets.dtype == torch.float64
            x = x * root
            y = y * root
            count += len(x)
            for start in range(0, len(x), _BLOCK):
                rows = x[start : start + _BLOCK]
                wanted = y[start : start + _BLOCK]
                change, memory = self._update(rows, wanted - rows @ weights, memory)
                weights += change
        if not count:
            raise ValueError("nothing is left to fit: the data is empty, or all of it is washout")
        if not checks.is_finite(weights.to(self.weight.dtype)):
            raise checks.DivergenceError(
                "learning diverged: lower the rate, or raise alpha or forgetting"
            )
        self.assign(weights[:-1].T, weights[-1], exact=exact)
        self.seen = memory
        return self


@final
class RLS(_Online):
    """Recursive least squares, the rule of FORCE learning.

    Args:
        alpha: the ridge penalty that it starts from, on the intercept too.
        forgetting: how much a row counts beside the one after it: 1, or such as 0.999.
    """

    options = "alpha", "forgetting", "intercept", "activation"

    def __init__(
        self,
        input_size: int,
        output_size: int,
        *,
        alpha: float = 1e-3,
        forgetting: float = 1.0,
        intercept: bool = True,
        activation: str = "identity",
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(input_size, output_size, intercept, activation, device, dtype)
        self.alpha = checks.number("alpha", alpha, 1e-12)
        self.forgetting = checks.fraction(
            "forgetting", checks.number("forgetting", forgetting, 0.8)
        )

    def _update(
        self, x: Tensor, errors: Tensor, memory: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        inverse = torch.eye(x.shape[1]).to(x) / self.alpha if memory is None else memory.to(x)
        ages = self.forgetting ** torch.arange(1, len(x) + 1).to(x)
        reach = x @ inverse
        lower, failed = torch.linalg.cholesky_ex(reach @ x.T + ages.diag())
        gains = torch.linalg.solve_triangular(lower, reach, upper=False)
        innovations = torch.linalg.solve_triangular(lower, errors, upper=False)
        inverse = torch.addmm(inverse, gains.T, gains, alpha=-1)
        if self.forgetting < 1:
            # Where the rows tell nothing, doubt would grow without end.
            inverse /= ages[-1]
            excess = (inverse.diagonal() * self.alpha / _WIND_UP).clamp(min=1).rsqrt()
            inverse = (inverse + inverse.T) / 2 * excess * excess[:, None]
        return (gains.T @ innovations).where(failed == 0, torch.nan), inverse

    def get_extra_state(self) -> Tensor:
        return super().get_extra_state() if self.seen is None else self.seen

    def set_extra_state(self, state: Tensor) -> None:
        if not state.dim():
            return super().set_extra_state(state)
        if state.shape != (self.input_size + 1,) * 2:
            raise ValueError(f"the readout's memory does not match its {self.input_size} features")
        super().set_extra_state(torch.tensor(True))
        self.seen = checks.finite("the readout's memory", state).double().clone()


@final
class LMS(_Online):
    """Least mean squares: each row moves the weights by `rate` times its error.

    Args:
        normalised: divide by the row's squared length, so that any rate below 2 is stable.
    """

    options = "rate", "normalised", "intercept", "activation"

    def __init__(
        self,
        input_size: int,
        output_size: int,
        *,
        rate: float = 0.5,
        normalised: bool = True,
        intercept: bool = True,
        activation: str = "identity",
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(input_size, output_size, intercept, activation, device, dtype)
        self.rate = checks.number("rate", rate, 0)
        self.normalised = checks.flag("normalised", normalised)

    def _update(
        self, x: Tensor, errors: Tensor, memory: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        products = x @ x.T
        rates = self.rate / products.diagonal().clamp(min=1e-12) if self.normalised else self.rate
        # Each row's error is less what the earlier rows of the block have corrected.
        errors = torch.linalg.solve_triangular(
            products * rates, errors, upper=False, unitriangular=True
        )
        return (x.T * rates) @ errors, None
