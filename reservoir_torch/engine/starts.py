"""From a user's prefix and inputs to where a run starts, and what drives it."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from reservoir_torch.data.examples import Examples
from reservoir_torch.data.sequences import Sequences
from reservoir_torch.engine.predictor import START, Position, Predictor
from reservoir_torch.layers.layer import map_tensors
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import Data, PerSequence, Prefix


def primed(
    predictor: Predictor, prefix: Prefix, sequence_ids: PerSequence | None = None
) -> tuple[Position, bool]:
    """After a known past, as `Stream.prime` takes it; and whether that had a batch axis."""
    units = predictor.units
    like = predictor.runner.like
    if isinstance(prefix, tuple) and len(prefix) != 2:
        raise ValueError(f"a prefix is one tensor or a pair (u, y), got {len(prefix)} items")
    signal = prefix[1] if isinstance(prefix, tuple) else prefix
    y = Sequences.pack("the prefix", signal, predictor.outputs)
    if 0 in y.lengths.tolist():
        raise ValueError("the prefix is empty; pass None to start from the zero state")
    if isinstance(prefix, tuple):
        u = Sequences.pack("the prefix's input", prefix[0], units.inputs)
        if u.lengths.tolist() != y.lengths.tolist():
            raise ValueError(f"the prefix's u has {u.describe()}, but its y {y.describe()}")
        examples = Examples(u, _fed_back(predictor, y.values), np.zeros_like(u.lengths))
        scaled = units.teacher_forced(examples, like).inputs
        last = u
    else:
        # The signal's last step is what the first output is made from.
        wiring, _ = predictor.wiring(0)
        fed = wiring.feed(units.changes(y) if units.differences else y.values)
        scaled = Sequences(units.inward(fed, like), y.starts, y.lengths - 1, None)
        last = scaled.holding(y.values)
    output = y.last(y.values)
    level = last.last(units.levels(last.values), output) if units.differences else None
    position = predictor.after(scaled, output, level, sequence_ids)
    return position, y.is_batched


def inputs_of(
    predictor: Predictor, u: Data, lengths: PerSequence | None, all_of_them: bool = False
) -> Sequences:
    """`u` may leave the last channels to the loop, if the outputs can fill them."""
    fillable = predictor.sampler is not None or predictor.outputs <= predictor.units.inputs
    # The width also tells whether a nested list holds steps or sequences.
    known = all_of_them or not fillable or (predictor.units.inputs == 1 and isinstance(u, list))
    return Sequences.pack("the input", u, predictor.units.inputs if known else None, lengths)


def begun(
    predictor: Predictor,
    prefix: Prefix | None,
    steps: int | None,
    inputs: ArrayLike | None,
    lengths: PerSequence | None,
) -> tuple[Position, Sequences]:
    """The arguments of `Network.generate`, for `Predictor.run`."""
    if not predictor.runner.layer.causal:
        raise ValueError("generating needs a causal layer")
    position = START
    batched = True
    if prefix is not None and (inputs is None or isinstance(prefix, tuple)):
        position, batched = primed(predictor, prefix)
    elif prefix is not None:
        position = predictor.run(inputs_of(predictor, prefix, None)).checked().position
    return position, driving(inputs, steps, lengths, position.batch or 1, batched)


def repeated(predictor: Predictor, position: Position, times: int) -> Position:
    """With each model's whole batch so many times over."""
    if position.batch is None:
        return position

    def lanes(part: Tensor) -> Tensor:
        by_model = part.unflatten(0, (predictor.runner.count, 1, -1))
        return by_model.repeat_interleave(times, 1).flatten(0, 2)

    def tiled(part: Tensor) -> Tensor:
        return torch.cat([part] * times)

    state = position.state
    return Position(
        batch=position.batch * times,
        state=lanes(state) if isinstance(state, Tensor) else map_tensors(tiled, state),
        step=np.tile(position.step, times) if np.ndim(position.step) else position.step,
        fed=map_tensors(lanes, position.fed),
        output=map_tensors(lambda part: part.repeat(1, times, 1), position.output),
        level=map_tensors(lambda part: part.repeat(1, times, 1), position.level),
    )


def _fed_back(predictor: Predictor, y: Tensor) -> Tensor:
    """What the feedback channels get of the outputs `y`."""
    width = predictor.units.feedback
    table = predictor.sampler and predictor.sampler.embeddings
    if table is not None and width and width != y.shape[1]:
        return (y @ table.to(y))[:, -width:]
    if width not in (0, y.shape[1]):
        raise ValueError(f"{y.shape[1]} outputs cannot feed {width} feedback channels")
    return y


def driving(
    inputs: ArrayLike | None,
    steps: int | None,
    lengths: PerSequence | None,
    batch: int,
    batched: bool,
) -> Sequences:
    """The arguments of a stream's call; `batch` and `batched` are for when there are no inputs."""
    if inputs is None:
        steps = checks.integer("steps", steps)
        shape = (batch, steps) if batched else (steps,)
        nothing = torch.empty(batch, steps, 0, device="cpu")
        lengths = checks.lengths_within("the run", nothing, lengths)
        return Sequences(nothing.view(batch * steps, 0), np.arange(batch) * steps, lengths, shape)
    if steps is not None:
        inputs = checks.tensor("the input", inputs)
        available = inputs.shape[-2] if inputs.dim() > 1 else 0
        inputs = inputs[..., : checks.integer("steps", steps, 0, available), :]
    return Sequences.pack("the input", checks.tensor("the input", inputs), None, lengths)
