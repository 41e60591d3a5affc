"""Scores for predictions."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from reservoir_torch import checks
from reservoir_torch.sequences import Data


def _rows(name: str, data: Data) -> Tensor:
    if isinstance(data, list | tuple) and data and getattr(data[0], "shape", None):
        return torch.cat([_rows(name, part) for part in data])
    values = checks.tensor(name, data).detach()
    values = values.cpu() if values.is_mps else values
    return (values.flatten(0, -2) if values.dim() > 1 else values.view(-1, 1)).double()


def nrmse(prediction: Data, target: Data) -> float:
    """RMS error over the target's standard deviation; always predicting the mean scores 1.

    All steps and channels are pooled, with each channel's variance taken about its own mean.
    """
    prediction, target = _rows("the prediction", prediction), _rows("the target", target)
    if prediction.shape != target.shape:
        raise ValueError(
            f"the prediction has shape {tuple(prediction.shape)}, the target {tuple(target.shape)}"
        )
    return float(nrmse_against(target)(prediction.to(target)))


def nrmse_against(target: Tensor) -> Callable[[Tensor], Tensor]:
    """`nrmse` for rows (R, O), as a function from predictions (..., R, O) to a tensor (...)."""
    target = target.double()
    variance = float((target - target.mean(0)).square().mean())
    if not variance > 0:
        raise ValueError("NRMSE needs a finite target that varies")
    return lambda prediction: ((prediction - target).square_().mean((-2, -1)) / variance).sqrt()


def valid_time(forecast: Data, truth: Data, threshold: float = 0.4, step: float = 1.0) -> float:
    """How long a forecast (T, channels) lasts until its RMS error first reaches `threshold`.

    The error is in each channel's standard deviations, and the time in units of `step` a row: give
    the time step times the largest Lyapunov exponent for Lyapunov times.
    """
    if np.ndim(forecast) > 2 and len(forecast) > 1:
        raise ValueError("valid_time takes one forecast at a time")
    forecast, truth = _rows("the forecast", forecast), _rows("the truth", truth)
    if forecast.shape != truth.shape or not bool((spread := truth.std(0, correction=0)).all()):
        raise ValueError("the forecast needs the truth's shape, and each true channel must vary")
    close = ((forecast.to(truth) - truth) / spread).square().mean(1).sqrt() < threshold
    return int(close.cumprod(0).sum()) * step
