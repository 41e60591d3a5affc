"""The open loop in operators that ONNX has. Its exporter turns `scan` into a loop of any length."""

from collections.abc import Callable

import torch
from torch import Tensor

from reservoir_torch.kernels import reference
from reservoir_torch.kernels.layout import Weights


def _product(weights: Weights) -> Callable[[Tensor], Tensor]:
    links = weights.links[0]
    index = weights.indices[0].long()
    size = weights.size
    if not weights.row_starts.shape[1]:
        columns = ((index[:, None] + torch.arange(size, device=index.device)) % size).flatten()
        return lambda x: (x.index_select(1, columns) * links).unflatten(1, (-1, size)).sum(1)
    ends = weights.row_starts[0, 1:].long()
    marks = ends.new_zeros(len(index) + 1).scatter_add(0, ends, torch.ones_like(ends))
    rows = marks.cumsum(0)[:-1]

    def product(x: Tensor) -> Tensor:
        terms = x.index_select(1, index) * links
        return torch.zeros_like(x).scatter_add(1, rows.expand_as(terms), terms)

    return product


def open_loop(
    weights: Weights, inputs: Tensor, controls: Tensor, state: Tensor, lengths: Tensor | None
) -> tuple[Tensor, Tensor]:
    """As `op.run_batch`, without noise."""
    from torch._higher_order_ops.scan import scan

    batch, steps, _ = inputs.shape
    radius, leak, scale, feedback_scale, offset, _ = controls.expand(batch, steps, 6).split(1, 2)
    u = inputs[..., : weights.input_size]
    y = inputs[..., weights.input_size :]
    channels = torch.cat([scale * (u + offset), feedback_scale * y, torch.ones_like(scale)], 2)
    driven = channels @ (weights.drive[0] * weights.gains[0, :, None])
    time = torch.arange(steps, device=inputs.device)[:, None]
    running = (time < (steps if lengths is None else lengths[:, None, None])).expand(batch, -1, -1)
    product = _product(weights)
    rotated = reference.rotate(weights.rotation[0])
    activate = reference.FUNCTIONS[weights.activation]
    leaks = weights.leaks[0].clone()

    def step(x: Tensor, now: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        drive, radius, leak, running = now
        rate = leak * leaks
        old = rotated(x)
        new = rate * activate(radius * product(x) + drive) + (old - rate * old)
        return new.where(running, x), new.where(running, 0)

    each = tuple(part.transpose(0, 1).contiguous() for part in (driven, radius, leak, running))
    last, states = scan(step, state.clone(), each)
    return states.transpose(0, 1), last
