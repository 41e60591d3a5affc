"""From a ridge classifier's scores to probabilities."""

import torch
from torch import Tensor


def softmax_sharpness(scores: Tensor, labels: Tensor, weights: Tensor | None = None) -> float:
    """The factor on held-out `scores` (B, classes) under which `labels` (B,) are likeliest."""
    from scipy.optimize import minimize_scalar  # a tenth of a second that few programs need

    # As in Platt's scaling, so that a few examples with no error do not give certainty.
    doubt = 1 / (len(labels) + 2)
    shares = scores.new_ones(len(labels)) if weights is None else weights.to(scores)

    def loss(power: float) -> float:
        losses = torch.nn.functional.cross_entropy(
            10**power * scores, labels, reduction="none", label_smoothing=doubt
        )
        return float(losses @ shares)

    return float(10 ** minimize_scalar(loss, bounds=(-2, 4), method="bounded").x)
