"""How outputs or drawn tokens are wired back into the channels that the inputs leave open."""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from reservoir_torch import kernels
from reservoir_torch.engine.sampler import Sampler
from reservoir_torch.layers import Layer
from reservoir_torch.support.precision import full_precision


@lru_cache(maxsize=16)
def _unsampled(width: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, ...]:
    """Nothing writes to these, and making them is a tenth of a short call."""
    with torch.inference_mode(False):
        start = torch.zeros(width, dtype=dtype, device=device)
        heads = start.new_zeros(0, 3, dtype=torch.int64)
        return start, heads, start.new_zeros(0), start.new_zeros(0, width)


class Wiring(NamedTuple):
    """The parts of a `kernels.Loop` that do not depend on the readout's weights."""

    start: Tensor  # (E,), fed before the first output
    heads: Tensor
    sharpness: Tensor
    embeddings: Tensor

    @classmethod
    def between(cls, layer: Layer, outputs: int, given: int, sampler: Sampler | None) -> Self:
        """Wire `outputs` to all but the first `given` channels, inputs first and then feedback."""
        like = layer.like
        width = layer.input_size + layer.feedback_size - given
        if sampler is not None and not isinstance(sampler, Sampler):
            raise ValueError(f"sampler must be a Sampler, got a {type(sampler).__name__}")
        if sampler and sampler.size != outputs:
            raise ValueError(f"the sampler covers {sampler.size} outputs, but there are {outputs}")
        table = sampler.embeddings if sampler else None
        open_inputs = max(layer.input_size - given, 0)
        feedback = min(layer.feedback_size, width)
        if table is None:
            fits = {open_inputs, feedback} <= {0, outputs}
            what = f"{outputs} outputs"
        else:
            fits = table.shape[1] == width or (table.shape[1], feedback) == (open_inputs, outputs)
            what = f"embeddings of width {table.shape[1]}"
        if not fits or width < 0:
            raise ValueError(
                f"the model takes {layer.input_size} inputs and {layer.feedback_size} "
                f"feedback channels, but {given} are given, and {what} do not fill the rest"
            )

        if sampler is None:
            return cls(*_unsampled(width, like.dtype, like.device))
        start = like.new_zeros(width)
        heads = sampler.heads
        embeddings = like.new_zeros(outputs, 0)
        if table is not None:
            embeddings = table.to(like, non_blocking=like.is_cuda)
        if table is not None and heads[0].rest is not None:
            start[: table.shape[1]] = embeddings[heads[0].rest]
        copies = (width - embeddings.shape[1]) // outputs
        if copies:
            one_hot = torch.eye(outputs, dtype=like.dtype, device=like.device)
            embeddings = torch.cat([embeddings, one_hot.repeat(1, copies)], 1)
        rules = [(head.size, head.rule, -1 if head.rest is None else head.rest) for head in heads]
        real = f"float{8 * like.itemsize}"
        return cls(
            start,
            kernels.to_device(np.array(rules, np.int64).reshape(-1, 3), like.device),
            kernels.to_device(np.array([head.sharpness for head in heads], real), like.device),
            embeddings,
        )

    def feed(self, outputs: Tensor) -> Tensor:
        """What known outputs (..., O), one-hot where there is a sampler, feed back: (..., E)."""
        if len(self.heads):
            with full_precision(outputs.device):
                return outputs.to(self.embeddings) @ self.embeddings
        copies = len(self.start) // outputs.shape[-1]
        return outputs if copies == 1 else outputs.tile(copies)
