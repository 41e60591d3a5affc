"""FORCE learning, after Sussillo and Abbott."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from reservoir_torch.data.examples import Examples
from reservoir_torch.data.sequences import Sequences
from reservoir_torch.data.units import Units
from reservoir_torch.engine.executors import Compiled
from reservoir_torch.engine.predictor import START, Predictor, Readouts
from reservoir_torch.engine.runner import Runner
from reservoir_torch.engine.stream import Stream
from reservoir_torch.kernels import cpu
from reservoir_torch.kernels.cpu.learning import RLSArrays
from reservoir_torch.models.network import Network
from reservoir_torch.readouts.readout import starting_bias
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import Data


def _measured(model: Network, u: Sequences, y: Tensor) -> Units:
    """The units of the channels, as they would be if the outputs were the targets."""
    units = model.units.afresh()
    if units.measures:
        copies = (model.input_size + model.layer.feedback_size - u.values.shape[1]) // y.shape[1]
        units.measure([u.values, *[y] * copies], series=False)
    return units


@torch.no_grad()
def force(esn: Network, u: Data | None, y: Data, *, alpha: float = 1.0, every: int = 1) -> Stream:
    """Fit a model by RLS while it is fed its own outputs, errors and all, and not the targets.

    Each step depends on the last correction, so it runs on the CPU, wherever the model is.

    Args:
        u, y: (T, channels). `u` may be None, or leave channels to the loop as in `generate`.
        every: steps from one correction to the next.

    Returns the stream, to go on from where the data ends.
    """
    readout = checks.instance("esn", esn, Network).readout
    like = esn.layer.like
    alpha = checks.number("alpha", alpha, 1e-12)
    every = checks.integer("every", every, 1)
    targets = Sequences.pack("the target", y, readout.output_size)
    given = targets.values[:, :0] if u is None else targets.beside("the input", u, None)
    inputs = targets.holding(given.cpu())
    y = targets.values.cpu()
    runner = Runner([esn.layer if like.is_cpu else deepcopy(esn.layer).cpu()])
    executor = runner.executor
    if len(targets.lengths) > 1 or not len(y) or not isinstance(executor, Compiled):
        raise ValueError("force takes one sequence, and a built-in layer that is causal")
    if esn.differences or readout.groups > 1:
        raise ValueError("force takes neither differences nor a readout in groups")

    readout.check_targets(Examples(inputs, y, np.zeros(1, np.int64)))
    linear = readout.linear_part(y).double()
    centre, far = starting_bias(linear if readout.intercept else torch.zeros_like(linear))
    exact = far and y.dtype == torch.float64 and like.dtype == torch.float32
    weight = runner.like.new_zeros(1, readout.output_size, readout.input_size)
    bias = centre[None] if exact else centre[None].to(weight)
    readouts = Readouts(weight, bias, readout.activation, groups=1)
    given_width = inputs.values.shape[1]
    Predictor(runner, readouts, esn.units).loop(given_width, START, 1)  # refuses a wrong width
    units = _measured(esn, inputs, y)
    predictor = Predictor(runner, readouts, units)
    loop = predictor.loop(given_width, START, 1)

    width = readout.input_size + 1
    weights = np.zeros((readout.output_size, width))
    weights[:, -1] = loop.bias[0].numpy()
    wanted = (linear - centre if exact else linear).contiguous().numpy()
    rls = RLSArrays(
        targets=wanted,
        inverse=np.eye(width) / alpha,
        weights=weights,
        spare=np.zeros((2, width)),
        every=every,
        intercept=float(readout.intercept),
    )
    out = loop.blank(len(y))
    state = weight.new_zeros(1, executor.program.state_size)
    lanes = predictor.lanes(inputs, START, None)
    scaled = units.inward(inputs.values, runner.like)
    state, _ = cpu.forward_loop(
        executor.program, lanes, scaled, executor.controls(), state, out, loop, rls
    )
    if not (checks.is_finite(state) and np.isfinite(weights).all()):
        raise checks.DivergenceError

    outside = centre if exact else torch.zeros_like(centre)
    readout.assign(weights[:, :-1], outside + torch.from_numpy(weights[:, -1]), exact=exact)
    esn.units.scale = units.scale
    stream = esn.stream().resume(executor.nested(state), out[-1:] + outside, len(y))
    stream.batched = targets.is_batched
    return stream
