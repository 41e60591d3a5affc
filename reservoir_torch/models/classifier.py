"""One label for each sequence."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self, final

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from reservoir_torch.data.examples import Examples
from reservoir_torch.data.folding import FoldDealer
from reservoir_torch.data.sequences import Sequences
from reservoir_torch.data.units import Normalise, Units
from reservoir_torch.engine.runner import Runner
from reservoir_torch.layers.changes import replaced
from reservoir_torch.layers.compose import Part, checked_layer
from reservoir_torch.layers.layer import Layer, check_shape, running
from reservoir_torch.models.model import Model, units_for
from reservoir_torch.readouts import Ridge
from reservoir_torch.readouts.calibration import softmax_sharpness
from reservoir_torch.readouts.folds import CrossValidation
from reservoir_torch.readouts.ridge import FOLDS
from reservoir_torch.readouts.summary import Alpha
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import Data, PerSequence
from reservoir_torch.support.configured import Settings
from reservoir_torch.support.precision import full_precision

SUMMARIES = "mean", "max", "last"
OWN_SETTINGS = "summary", "splits", "alpha", "normalise"


class Labelled(NamedTuple):
    """The sequences that count, in the order that they are learned in."""

    order: np.ndarray
    labels: Tensor
    weights: Tensor


def pool(
    features: Tensor,
    lengths: PerSequence | None = None,
    summary: str = "mean",
    splits: Sequence[float] = (),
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
class SequenceClassifier(Model):
    """A ridge readout, on a layer's features as `pool` sums them up over each sequence.

    Args:
        classes: how many there are; a label is a number from 0. Or a readout with so many outputs.
        alpha: the ridge penalty. By default each fit chooses one by cross-validation.
        normalise: as for a `Network`.
    """

    adoptable = "units", "summary", "splits", "sharpness"
    readout: Ridge

    def __init__(
        self,
        layer: Part,
        classes: int | Ridge,
        *,
        summary: str = "mean",
        splits: Sequence[float] = (),
        alpha: float | None = None,
        normalise: Normalise = None,
    ) -> None:
        super().__init__()
        layer = checked_layer(layer)
        self.summary = summary
        self.splits = [checks.number("a split", split) for split in np.atleast_1d(splits)]
        self.sharpness: float | None = None  # of the softmax that gives probabilities
        like = layer.like
        width = layer.size * pool(like.new_zeros(1, 1, 1), None, summary, self.splits).shape[1]
        if not isinstance(classes, Ridge):
            classes = Ridge(width, classes, device=like.device, dtype=like.dtype)
        if classes.input_size != width:
            raise ValueError(f"the readout must take {width} features")
        if not classes.fitted:
            classes.alpha = alpha if alpha is None else checks.number("alpha", alpha, 0)
        self.units = units_for(layer, normalise)
        self.layer = layer
        self.readout = classes

    @property
    def alpha(self) -> Alpha | None:
        """As it was given. `readout.alpha` tells which one a fit chose."""
        return self.readout.given_alpha

    @alpha.setter
    def alpha(self, value: float | None) -> None:
        self.readout.alpha = value

    def circumstances(self) -> Settings:
        return {"summary": self.summary, "splits": self.splits}

    def forward(self, u: Tensor, lengths: PerSequence | None = None) -> Tensor:
        """Scores (B, classes) for (B, T, K): about 1 for the right class, and 0 for the others."""
        if isinstance(u, PackedSequence):
            u, lengths = pad_packed_sequence(u, batch_first=True)
        u = checks.tensor("the input", u)
        check_shape("the input", u, self.input_size)
        scaled, batched = self.layer.as_batch("the input", self.units.scaled(u), None)
        features, _ = self.layer.run(scaled, None, lengths, {})
        scores = self.readout(pool(features, lengths, self.summary, self.splits))
        return scores if batched else scores[0]

    def sequences(self, u: Data, lengths: PerSequence | None = None) -> Sequences:
        """`u` (B, T, input_size) or a list of (T, input_size), checked and packed."""
        inputs = Sequences.pack("the input", u, self.input_size, lengths)
        if not inputs.lengths.all():
            raise ValueError(f"sequence {inputs.lengths.argmin()} is empty")
        return inputs

    def units_of(self, inputs: Sequences) -> Units:
        """The units that a fit to these inputs would have."""
        units = self.units.afresh()
        if units.measures:
            units.measure([inputs.unpadded(inputs.values)], series=False)
        return units

    def pooled_by(self, runner: Runner, inputs: Sequences, units: Units) -> Tensor:
        """(S, B, width), for each of the runner's layers."""
        scaled = inputs.holding(units.inward(inputs.values, runner.like))
        width = runner.layer.size * (len(self.splits) + 1)
        rows = runner.like.new_empty(runner.count, len(inputs.lengths), width)
        for chunk, features in runner.features(Examples.without_targets(scaled), whole=True):
            padded = features.view(runner.count * len(chunk.members), -1, features.shape[2])
            summaries = pool(
                padded, np.tile(chunk.lengths, runner.count), self.summary, self.splits
            )
            rows[:, chunk.members] = summaries.unflatten(0, (runner.count, -1))
        return rows

    def pooled(self, u: Data, lengths: PerSequence | None = None) -> Tensor:
        """What the readout sees of each sequence; `u` is as for `Network.fit`."""
        return _finite(self.pooled_by(Runner([self.layer]), self.sequences(u, lengths), self.units))

    def labelled(self, count: int, labels: ArrayLike, weights: ArrayLike | None) -> Labelled:
        """Checked `labels` and `weights`, each (count,), of the sequences that count."""
        if np.shape(labels) != (count,):
            raise ValueError(f"there are {count} sequences, but labels of shape {np.shape(labels)}")
        shares = np.ones(count)
        if weights is not None:
            shares *= checks.one_or_each("weights", weights, count, low=0)
        if checks.is_masked(labels):
            shares = shares * ~labels.mask
            labels = labels.filled(0)
        # Shuffled, since data is often sorted by class, and a fold is a stretch of rows.
        order = np.random.default_rng(0).permutation(count)
        order = order[shares[order] > 0]
        known = checks.per_sequence("labels", np.asarray(checks.plain(labels))[order], len(order))
        checks.integer("a label", known.max(initial=0), 0, self.readout.output_size - 1)
        return Labelled(order, torch.from_numpy(known), torch.from_numpy(shares[order]))

    def fit(
        self,
        u: Data,
        labels: ArrayLike,
        *,
        lengths: PerSequence | None = None,
        weights: ArrayLike | None = None,
    ) -> Self:
        """`labels` and `weights` have one value for each sequence. Masked labels are left out."""
        inputs = self.sequences(u, lengths)
        known = self.labelled(len(inputs.lengths), labels, weights)
        units = self.units_of(inputs)
        self.learn(_finite(self.pooled_by(Runner([self.layer]), inputs, units)), known)
        self.units.scale = units.scale
        return self

    def learn(self, pooled: Tensor, known: Labelled) -> None:
        """Fit the readout to `pooled` rows, and the probabilities to its held-out scores."""
        readout = self.readout
        rows = pooled[known.order]
        targets = nn.functional.one_hot(known.labels, readout.output_size).to(rows)
        examples = Examples.pack((None, None), rows, targets, weights=known.weights)
        dealer = FoldDealer(np.zeros(FOLDS, np.int64), last_only=self.alpha is not None)
        (examples,) = dealer([examples.beside(rows)])
        whole = readout.gather(readout.rows([examples]), rows.device, dealer, 1, [self.alpha])
        readout.solve(whole)

        assert whole.folds and examples.folds is not None and readout.alpha is not None
        scores = []
        places = []
        for split in CrossValidation(whole.folds, whole, readout.intercept).splits:
            places.append(torch.from_numpy(np.flatnonzero(examples.folds == split.fold)))
            weight, bias = readout.solutions(split.learned, [readout.alpha])
            scores.append(rows[places[-1]].cpu().double() @ weight[0].cpu().T + bias[0].cpu())
        self.sharpness = 1.0
        if places:
            held = torch.cat(places)
            labels = known.labels[held]
            weights = known.weights[held]
            self.sharpness = softmax_sharpness(torch.cat(scores), labels, weights)

    @torch.no_grad()
    def scores(self, u: Data, lengths: PerSequence | None = None) -> Tensor:
        """As `forward`, for data in any form, and with no gradients."""
        self.readout.require_fitted()
        return self.readout(self.pooled(u, lengths))

    def predict(self, u: Data, lengths: PerSequence | None = None) -> Tensor:
        """(B,) the likeliest labels."""
        return self.scores(u, lengths).argmax(1)

    def predict_proba(self, u: Data, lengths: PerSequence | None = None) -> Tensor:
        """(B, classes): a softmax of the scores, as sharp as suited sequences held out in `fit`."""
        scores = self.scores(u, lengths)
        if self.sharpness is None:
            raise RuntimeError("this classifier has no calibration for probabilities: fit it again")
        return (self.sharpness * scores).softmax(1)

    def replace(self, **changes: Any) -> "SequenceClassifier":
        """An unfitted classifier like this one, but for its own settings or its layer's."""
        options = {name: changes.pop(name) for name in OWN_SETTINGS if name in changes}
        return self.around(replaced(self.layer, changes), **options)

    def around(self, layer: Layer, **changes: Any) -> "SequenceClassifier":
        """An unfitted classifier like this one but for `changes`, on another layer."""
        options = {name: getattr(self, name) for name in OWN_SETTINGS} | changes
        return SequenceClassifier(layer, self.readout.output_size, **options)

    def adopt(self, settings: Mapping[str, Any]) -> None:
        if settings["sharpness"] is not None:
            checks.number("sharpness", settings["sharpness"], 0)
        super().adopt(settings)

    def assigned(self) -> Settings:
        names = "summary", "splits", "sharpness"
        return {name: getattr(self, name) for name in names} | super().assigned()

    @classmethod
    def assemble(
        cls,
        layer: Layer,
        readout: Ridge,
        *,
        units: Settings,
        sharpness: float | None,
        **settings: Any,
    ) -> Self:
        """From its parts and `settings()`, as a saved file has them."""
        model = cls(layer, checks.instance("the readout", readout, Ridge), **settings)
        model.adopt({"units": units, "sharpness": sharpness})
        return model


def _finite(pooled: Tensor) -> Tensor:
    """Of one model."""
    if not checks.is_finite(pooled):
        raise checks.DivergenceError
    return pooled[0]
