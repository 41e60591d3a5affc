"""FORCE learning, after Sussillo and Abbott."""

from typing import Any

import torch
from torch import Tensor

from reservoir_torch import checks
from reservoir_torch.esn import ESN
from reservoir_torch.readouts import RLS
from reservoir_torch.stream import Stream


@torch.no_grad()
def force(esn: ESN, u: Any, y: Any, *, alpha: float = 1.0, every: int = 1) -> Stream:
    """Fit `esn` by RLS while it is fed its own outputs, errors and all, and not the targets.

    Args:
        u, y: (T, channels). `u` may be None, or leave channels to the loop as in `generate`.
        every: steps from one correction to the next.

    Returns the stream, to go on from where the lesson ends.
    """
    readout, every = checks.instance("esn", esn, ESN).readout, checks.integer("every", every, 1)
    y, batched = esn.reservoir.as_batch("the target", y, readout.output_size)
    u = y[..., :0] if u is None else esn.reservoir.as_batch("the input", u, None)[0]
    if len(y) > 1 or u.shape[:2] != y.shape[:2] or esn.input_to_readout:
        raise ValueError("force takes one sequence, as long as its target, and no input_to_readout")
    options: Any = {name: getattr(readout, name) for name in ("intercept", "activation")}
    rule = RLS(readout.input_size, readout.output_size, alpha=alpha, **options).to(
        y.device, y.dtype
    )
    learner = esn.around(esn.reservoir, esn.alpha)
    learner.readout.assign(rule.weight, rule.bias)
    stream = learner.stream()
    for start in range(0, y.shape[1], every):
        stream(u[:, start : start + every])
        state: Tensor = stream.state  # type: ignore[assignment]
        rule.partial_fit(state, y[:, min(start + every, y.shape[1]) - 1])
        learner.readout.assign(rule.weight, rule.bias)
    stream.readout, stream.batched = readout.assign(rule.weight, rule.bias), batched
    return stream
