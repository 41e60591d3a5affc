"""One label for each sequence."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self, final

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from reservoir_torch import checks
from reservoir_torch.layers.layer import Layer, checked_layer, running
from reservoir_torch.network import walk
from reservoir_torch.precision import full_precision
from reservoir_torch.readouts import Ridge
from reservoir_torch.sequences import Data, Examples, Sequences

SUMMARIES = "mean", "max", "last"

_ALPHAS = tuple(np.logspace(-4, 3, 15).tolist())


def pool(
    features: Tensor, lengths: Any = None, summary: str = "mean", splits: Sequence[float] = ()
) -> Tensor:
    """(B, T, N) to (B, spans * N): each span's "mean", "max" or "last".

    `splits` are where one span ends and the next begins, as shares of each sequence's length.
    """
    checks.choice("summary", summary, SUMMARIES)
    if any(not 0 <= earlier <= later <= 1 for earlier, later in pairwise([0, *splits, 1])):
        raise ValueError(f"splits must rise from 0 to 1, got {splits}")
    ends = running(features, lengths).sum(1)
    shares = torch.tensor([0, *splits], dtype=torch.float64, device="cpu")
    starts = (shares * ends.cpu()).round().long().to(ends.device).minimum(ends - 1).clamp(min=0)
    ends = torch.cat([starts[:, 1:], ends], 1).maximum(starts + 1)
    if summary == "last":
        return features.take_along_dim(ends[..., None] - 1, 1).flatten(1)
    time = torch.arange(features.shape[1], device=features.device)
    inside = (starts[..., None] <= time) & (time < ends[..., None])
    if summary == "mean":
        with full_precision(features.device):
            return (inside.to(features) / (ends - starts)[..., None] @ features).flatten(1)
    spans = inside[..., None].unbind(1)
    return torch.cat([features.where(span, -torch.inf).amax(1) for span in spans], 1)


@final
class SequenceClassifier(nn.Module):
    """A ridge readout, on a layer's features as `pool` sums them up over each sequence.

    Args:
        classes: how many there are; a label is a number from 0. Or a readout with so many outputs.
        alpha: the ridge penalty. By default each fit chooses one by cross-validation.
    """

    def __init__(
        self,
        layer: Layer,
        classes: int | Ridge,
        *,
        summary: str = "mean",
        splits: Sequence[float] = (),
        alpha: float | None = None,
    ) -> None:
        super().__init__()
        self.layer, self.summary, self.splits = checked_layer(layer), summary, [*map(float, splits)]
        like, self.alpha = layer.like, alpha if alpha is None else checks.number("alpha", alpha, 0)
        width = layer.size * pool(like.new_zeros(1, 1, 1), None, summary, splits).shape[1]
        if not isinstance(classes, Ridge):
            classes = Ridge(width, classes, device=like.device, dtype=like.dtype)
        if classes.input_size != width:
            raise ValueError(f"the readout must take {width} features")
        self.readout = classes

    def forward(self, u: Tensor, lengths: Any = None) -> Tensor:
        """Scores (B, classes) for (B, T, K): about 1 for the right class, and 0 for the others."""
        if isinstance(u, PackedSequence):
            u, lengths = pad_packed_sequence(u, batch_first=True)
        u, batched = self.layer.as_batch("the input", u, self.layer.input_size)
        features = self.layer(u, None, lengths)[0]
        scores = self.readout(pool(features, lengths, self.summary, self.splits))
        return scores if batched else scores[0]

    def pooled(self, u: Data, lengths: Any = None) -> Tensor:
        """What the readout sees of each sequence; `u` is as for `ESN.fit`."""
        inputs, like = (
            Sequences.pack("the input", u, self.layer.input_size, lengths),
            self.layer.like,
        )
        if not inputs.lengths.all():
            raise ValueError(f"sequence {inputs.lengths.argmin()} is empty")
        rows = like.new_empty(len(inputs.lengths), self.readout.input_size)
        examples = Examples(inputs, like, 0 * inputs.lengths, None, None)
        for chunk, features in walk(self.layer, examples, whole=True):
            rows[chunk.members] = pool(features, chunk.lengths, self.summary, self.splits)
        return rows

    def fit(self, u: Data, labels: Any, *, lengths: Any = None, weights: Any = None) -> Self:
        """`labels` and `weights` have one value for each sequence."""
        rows, classes = self.pooled(u, lengths), self.readout.output_size
        if np.shape(labels) != (len(rows),):
            raise ValueError(
                f"there are {len(rows)} sequences, but labels of shape {np.shape(labels)}"
            )
        labels = checks.per_sequence("labels", labels, len(rows))
        checks.integer("a label", labels.max(initial=0), 0, classes - 1)
        # Shuffled, since data is often sorted by class, and a fold is a stretch of rows.
        order = np.random.default_rng(0).permutation(len(rows))
        if weights is not None:
            weights = np.full(len(rows), checks.one_or_each("weights", weights, len(rows)))[order]
        data = rows[order], torch.eye(classes)[labels[order]].to(rows)
        if self.alpha is None and len(rows) > 1:
            self.readout.choose(self.readout.statistics(*data, weights=weights, folds=5), _ALPHAS)
        else:
            self.readout.alpha = 1 if self.alpha is None else self.alpha
            self.readout.fit(*data, weights=weights)
        return self

    @torch.no_grad()
    def scores(self, u: Data, lengths: Any = None) -> Tensor:
        """As `forward`, for data in any form, and with no gradients."""
        return self.readout(self.pooled(u, lengths))

    def predict(self, u: Data, lengths: Any = None) -> Tensor:
        return self.scores(u, lengths).argmax(1)

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("summary", "splits", "alpha")}

    @classmethod
    def assemble(cls, layer: Layer, readout: Ridge, **settings: Any) -> Self:
        return cls(layer, readout, **settings)
