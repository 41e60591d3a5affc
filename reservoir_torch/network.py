"""Any layer with any readout."""

from collections.abc import Iterable, Iterator
from typing import Any, Self, final

import numpy as np
import torch
from torch import Tensor

from reservoir_torch import checks
from reservoir_torch.esn import ESN
from reservoir_torch.fitting import Fitted
from reservoir_torch.kernels import to_device
from reservoir_torch.layers import ES2N, NVAR, Reservoir
from reservoir_torch.layers.layer import Layer, checked_layer, running, takes_packed
from reservoir_torch.readouts import Readout, Ridge
from reservoir_torch.readouts.accumulate import Rows, chunk_shape
from reservoir_torch.sequences import Chunk, Data, Examples, Sequences


@torch.no_grad()
def walk(
    layer: Layer, examples: Examples, whole: bool = False, in_order: bool = False
) -> Iterator[tuple[Chunk, Tensor]]:
    """Chunks of the data, with their features (members, steps, size) padded with zeros.

    With `whole`, no sequence is cut. With `in_order`, none starts before the last has ended.
    """
    inputs, like, state = examples.inputs, layer.like, None
    rows, stretch = chunk_shape(like.device, layer.size)
    stretch = rows if in_order else stretch
    values, longest = checks.cast(inputs.values, like), int(inputs.lengths.max(initial=1))
    for chunk in examples.chunks(rows, stretch if layer.causal and not whole else longest, True):
        steps = np.arange(chunk.lengths.max())
        places = (inputs.starts[chunk.members, None] + chunk.first + steps).clip(
            max=len(values) - 1
        )
        u, state = values[to_device(places, like.device)], state if chunk.first else None
        position = {"step": chunk.first, "sequence_ids": examples.first + chunk.members}
        features, state = layer(u, state, chunk.lengths, **position)
        yield chunk, features


def _kept(chunk: Chunk, features: Tensor) -> Tensor:
    if len(features) == 1:
        return features[0, chunk.skips[0] :]
    steps = np.arange(features.shape[1])
    kept = np.flatnonzero((chunk.skips[:, None] <= steps) & (steps < chunk.lengths[:, None]))
    return features.flatten(0, 1)[to_device(kept, features.device)]


@final
class Network(Fitted):
    """y[t] = readout(features[t]). An `ESN` is the fused case of one reservoir and a ridge.

    Args:
        readout: a `Ridge`, `RLS` or `LMS`; or the number of outputs, for a `Ridge` of `options`.
    """

    def __init__(self, layer: Layer, readout: Readout | int, **options: Any) -> None:
        super().__init__()
        self.layer, like = checked_layer(layer), layer.like
        if not isinstance(readout, Readout):
            readout = Ridge(layer.size, readout, **options, device=like.device, dtype=like.dtype)
        elif options or readout.input_size != layer.size:
            raise ValueError(
                f"the readout must take {layer.size} features, and have its own options"
            )
        self.readout = readout.to(like.device, like.dtype)

    @property
    def input_size(self) -> int:
        return self.layer.input_size

    def rows(self, batches: Iterable[Examples]) -> Iterator[Rows]:
        online = not isinstance(self.readout, Ridge)
        for batch in batches:
            if batch.feedback is not None:
                raise ValueError("only an ESN has feedback")
            examples = self.readout.check_targets(batch).like(self.layer.like)
            for chunk, features in walk(self.layer, examples, in_order=online):
                yield self.readout.rows(examples, chunk.rows, [_kept(chunk, features)])

    @takes_packed
    def forward(self, u: Tensor, state: Any = None, lengths: Any = None, **position: Any) -> Any:
        """The outputs (B, T, O), zero past each length, and the layer's state."""
        features, last = self.layer(u, state, lengths, **position)
        y = self.readout(features)
        return y if lengths is None else y * running(y, lengths), last

    @torch.no_grad()
    def predict(self, u: Data, *, lengths: Any = None) -> Any:
        """Outputs for `u`, in the same form, lists included. No features or gradients are kept."""
        self.readout.require_fitted()
        inputs = Sequences.pack("the input", u, self.input_size, lengths)
        out = self.layer.like.new_zeros(len(inputs.values), self.readout.output_size)
        for chunk, features in walk(
            self.layer, Examples(inputs, out, 0 * inputs.lengths, None, None)
        ):
            out[chunk.rows] = self.readout(_kept(chunk, features))
        if not checks.is_finite(out):
            raise checks.DivergenceError
        return inputs.unpack(out)

    @torch.no_grad()
    def generate(self, prefix: Any, steps: int) -> Tensor:
        """(B, steps, O) after `prefix` (B, P, O), with each output as the next input."""
        if not self.layer.causal or self.input_size != self.readout.output_size:
            raise ValueError("generating needs a causal layer, with as many inputs as outputs")
        u, batched = self.layer.as_batch("the prefix", prefix, self.input_size)
        if not u.shape[1]:
            raise ValueError("the prefix is empty")
        steps = checks.integer("steps", steps)
        if fused := self._fused():
            return fused.generate(prefix, steps)
        if isinstance(self.layer, NVAR) and self.readout.activation == "identity":
            weights = self.readout.weight, self.readout.bias
            out = self.layer.closed_loop(checks.finite("the prefix", u), steps, *weights)
            if not checks.is_finite(out):
                raise checks.DivergenceError
            return out if batched else out[0]
        out, state, step = u.new_empty(len(u), steps, u.shape[2]), None, 0
        for t in range(steps):
            features, state = self.layer(u, state, step=step)
            step, u = step + u.shape[1], self.readout(features[:, -1:])
            if not checks.is_finite(u):
                raise checks.DivergenceError
            out[:, t] = u[:, 0]
        return out if batched else out[0]

    def _fused(self) -> ESN | None:
        """The same model as an ESN, whose loop is closed inside the kernel, if there is one."""
        self.readout.require_fitted()
        layer, weight = self.layer, self.readout.weight
        if isinstance(layer, ES2N):
            layer, weight = layer.layers[0], layer.unfolded(weight)
        if not isinstance(layer, Reservoir):
            return None
        esn = ESN(layer, self.readout.output_size, output_activation=self.readout.activation)
        esn.readout.assign(weight, self.readout.bias)
        return esn

    def settings(self) -> dict[str, Any]:
        return {}

    @classmethod
    def assemble(cls, layer: Layer, readout: Readout) -> Self:
        return cls(layer, readout)
