"""The backward pass, around its time loop.

With r the units' leaks and h = f(z) their activations, going back from the last step:

    l[t]   = g[t] + (1 - r[t+1]) l[t+1] + rho[t+1] W' d[t+1]     the gradient of the state
    d[t]   = l[t] r[t] f'(z[t])                                  the gradient of z

h follows from two states in a row, so the forward pass keeps nothing but its result. A back end's

    backward_loop(transposed, lengths, rates, first, states, rotated, grads, last)
        -> (deltas, dots, first_grad)

runs that loop. `rates` is (B, T, 2): the radius and the leak. `dots` is their gradients, and like
`deltas` it is zero past each length. `first` is the state before the first step, and `last` the
gradient of the one after the last. With a rotation O, `rotated` is O times each step's old state,
and the second term of l[t] passes through O', whose diagonal d is at the offset 1 - d.
"""

from types import ModuleType

import numpy as np
import torch
from torch import Tensor

from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels import reference
from reservoir_torch.kernels.layout import Weights

_RATES = slice(at.RADIUS, at.LEAK + 1)


def transposed(weights: Weights) -> Weights:
    """One model's weights, with W' for W and O' for O."""
    links = weights.links[0]
    index = weights.indices[0]
    starts = weights.row_starts[0]
    size = weights.size
    units = torch.arange(size + 1, device=links.device, dtype=index.dtype)
    turns = weights.rotation.shape[1]
    if turns:
        columns = (units[:-1] + 1 - units[:turns, None]) % size
        weights = weights._replace(rotation=weights.rotation.gather(2, columns[None].long()))
    if not len(starts):
        links = links.view(-1, size).gather(1, ((units[:-1] - index[:, None]) % size).long())
        return weights._replace(links=links.view(1, -1), indices=(-index % size)[None])
    columns, order = index.sort(stable=True)
    rows = torch.searchsorted(starts[1:], order.int(), right=True, out_int32=True)
    starts = torch.searchsorted(columns, units, out_int32=True)
    return weights._replace(links=links[order][None], indices=rows[None], row_starts=starts[None])


def rotated(weights: Weights, first: Tensor, states: Tensor) -> Tensor:
    if not weights.rotation.shape[1]:
        return states
    old = torch.cat([first[:, None], states], 1)[:, :-1]
    return reference.rotate(weights.rotation[0])(old)


def gradients(
    back_end: ModuleType,
    weights: Weights,
    lanes: np.ndarray,
    inputs: Tensor,
    given: Tensor,
    first: Tensor,
    states: Tensor,
    grad: Tensor,
    last_grad: Tensor,
    tuned: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """Of the `inputs`, the `given` controls and the `first` state.

    `grad` is that of the `states`, and `last_grad` that of the last one. That of the controls is
    left at zero unless they are `tuned`.
    """
    controls = given.expand(*inputs.shape[:2], 6)
    split = weights.input_size
    lengths = lanes[:, at.LENGTH].copy()
    rates = controls[..., _RATES]
    turned = rotated(weights, first, states)
    arrays = (part.contiguous() for part in (rates, first, states, turned, grad, last_grad))
    deltas, dots, first_grad = back_end.backward_loop(transposed(weights), lengths, *arrays)

    drive = weights.drive[0, :-1] * weights.gains[0, :-1, None]
    channels = deltas @ drive.T
    _, _, scale, feedback_scale, offset, noise = given.split(1, -1)
    u = channels[..., :split]
    y = channels[..., split:]
    input_grad = torch.cat([u * scale, y * feedback_scale], 2) if y.shape[2] else u * scale
    if not tuned:
        return input_grad, given.new_zeros(given.shape), first_grad
    values = inputs.where(channels != 0, 0)  # padding may be NaN
    found = torch.zeros_like(controls, memory_format=torch.contiguous_format)
    found[..., _RATES] = dots
    found[..., at.INPUT_SCALE] = (u * (values[..., :split] + offset)).sum(2)
    found[..., at.FEEDBACK_SCALE] = (y * values[..., split:]).sum(2)
    found[..., at.OFFSET] = (u * scale).sum(2)
    if given.dim() == 3 and bool(noise.any()):  # the level is learnable only as a control
        found[..., at.NOISE] = (deltas * reference.noise_of(lanes, deltas)).sum(2)
    return input_grad, found.sum_to_size(given.shape), first_grad
