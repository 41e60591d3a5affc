"""Scores for predictions."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from reservoir_torch.data.scale import channel_weights
from reservoir_torch.data.sequences import each_array, has_masks, listed, masked_as_nan
from reservoir_torch.kernels import for_float64
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import Data


def _rows(name: str, data: Data) -> Tensor:
    items = listed(data, None)
    if items:
        return torch.cat([_rows(name, part) for part in items])
    values = checks.tensor(name, data).detach()
    values = values.to(for_float64(values.device))
    return (values.flatten(0, -2) if values.dim() > 1 else values.view(-1, 1)).double()


def nrmse(prediction: Data, target: Data) -> float:
    """RMS error over the target's standard deviation; always predicting the mean scores 1.

    Each channel's error is taken in its own deviations, so all count alike, whatever their units.
    Steps at which the target is masked are left out.
    """
    predicted = _rows("the prediction", prediction)
    true = _rows("the target", each_array(masked_as_nan, target))
    if predicted.shape != true.shape:
        raise ValueError(
            f"the prediction has shape {tuple(predicted.shape)}, the target {tuple(true.shape)}"
        )
    if has_masks(target):
        shown = ~_rows("the target", each_array(np.ma.getmaskarray, target)).any(1)
        predicted = predicted.cpu()[shown]
        true = true[shown]
    return float(nrmse_against(true)(predicted.to(true)))


def nrmse_against(target: Tensor, weights: Tensor | None = None) -> Callable[[Tensor], Tensor]:
    """`nrmse` for rows (R, O), as a function from predictions (..., R, O) to a tensor (...)."""
    target = target.double()
    shares = target.new_ones(len(target)) if weights is None else weights.to(target)
    shares = shares / shares.sum()
    deviations = target - target[:1]  # so that a constant has no variance at all
    mean = shares @ deviations
    variance = shares @ (deviations - mean).square()
    if not (bool(variance.isfinite().all()) and bool((variance > 0).any())):
        raise ValueError("NRMSE needs a finite target that varies")
    counts = channel_weights(mean + target[0], variance)
    return lambda prediction: (shares @ (prediction - target).square_() @ counts).sqrt()


def valid_time(
    forecast: ArrayLike, truth: ArrayLike, threshold: float = 0.4, step: float = 1.0
) -> float:
    """How long a forecast (T, channels) lasts until its RMS error first reaches `threshold`.

    The error is in each channel's standard deviations, and the time in units of `step` a row: give
    the time step times the largest Lyapunov exponent for Lyapunov times.
    """
    if np.ndim(forecast) > 2 and np.shape(forecast)[0] > 1:
        raise ValueError("valid_time takes one forecast at a time")
    forecast = _rows("the forecast", forecast)
    truth = _rows("the truth", truth)
    if forecast.shape != truth.shape or not bool(truth.std(0, correction=0).all()):
        raise ValueError("the forecast needs the truth's shape, and each true channel must vary")
    spread = truth.std(0, correction=0)
    close = ((forecast.to(truth) - truth) / spread).square().mean(1).sqrt() < threshold
    return int(close.cumprod(0).sum()) * step
