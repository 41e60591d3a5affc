"""Fitting hidden layers and their readout by gradient descent. The reservoir stays as it is."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.common import console
from tasks.drums.transcriber.batches import tapped
from tasks.drums.transcriber.hidden import MEMORY_SECONDS, WIDEST_GATE
from tasks.drums.transcriber.takes import AnnotatedTake
from tasks.drums.transcriber.targets import OutputLayout

_LANES = 2  # of a batch
_ONSETS = 384  # in a lane; the memory costs their square
_LEAST_DEVIATION = 0.05  # so that a feature that hardly varies is not turned up without limit
_DROPOUT = 0.1
_DETAIL = 0.5  # the weight of kinds, levels and pitches in the loss, beside that of labels


@dataclass
class HiddenSettings:
    size: int = 0  # units in the first layer; 0 for no hidden layers
    epochs: int = 8
    learning_rate: float = 0.002
    weight_decay: float = 0.1

    def __post_init__(self) -> None:
        checks.within("hidden.size", self.size, 0, 4096)
        checks.within("hidden.epochs", self.epochs, 1, 10_000)
        checks.within("hidden.learning_rate", self.learning_rate, 1e-6, 1.0)
        checks.within("hidden.weight_decay", self.weight_decay, 0.0, 1.0)


class _Onsets(NamedTuple):
    """The onsets of all takes, end to end."""

    rows: Tensor  # (onsets, features), in float16: there may be a million
    targets: Tensor  # (onsets, outputs)
    times: Tensor  # seconds into the take
    takes: Tensor  # its number
    counts: list[int]  # of each take


class _Layers(nn.Module):
    def __init__(self, features: int, size: int, outputs: int) -> None:
        super().__init__()
        half = math.ceil(size / 2)
        quarter = math.ceil(size / 4)
        self.first = nn.Linear(features, size)
        self.second = nn.Linear(size, half)
        self.gates = nn.Linear(half, quarter)
        self.values = nn.Linear(half, quarter)
        self.joint = nn.Linear(half + 2 * quarter, half)
        self.readout = nn.Linear(half, outputs)
        nn.init.constant_(self.gates.bias, -2)

    def forward(self, rows: Tensor, times: Tensor, takes: Tensor) -> Tensor:
        """(lanes, onsets, features), and two of (lanes, onsets), to (lanes, onsets, outputs)."""
        first = functional.dropout(self.first(rows).relu(), _DROPOUT, self.training)
        alone = self.second(first).relu()
        ages = times[:, :, None] - times[:, None]
        is_past = (takes[:, :, None] == takes[:, None]) & (ages >= 0)
        # The limit keeps the weights from being subnormal numbers, which are slow.
        kept = (ages / -MEMORY_SECONDS).clamp_(-20, 0).exp_().mul_(is_past)
        weights = self.gates(alone).clamp(max=WIDEST_GATE).exp()
        values = self.values(alone)
        sums, totals = (kept @ torch.cat([weights * values, weights], 2)).chunk(2, 2)
        means = sums / (totals + 1)
        return self.readout(self.joint(torch.cat([alone, means, means * values.tanh()], 2)).relu())


def _gathered(
    reservoir: rt.Reservoir,
    delays: Sequence[int],
    outputs: OutputLayout,
    takes: Sequence[AnnotatedTake],
) -> _Onsets:
    device = reservoir.drive.device
    times = [take.onsets(delays).times for take in takes]
    counts = [len(onsets) for onsets in times]
    if not sum(counts):
        raise ValueError("the training recordings are silent")
    features = len(delays) * (reservoir.size + reservoir.input_size)
    rows = torch.empty(sum(counts), features, dtype=torch.float16, device=device)
    filled = 0
    for batch in tapped(reservoir, delays, takes, with_frames=True):
        rows[filled : filled + len(batch.rows)] = batch.rows
        filled += len(batch.rows)
    targets = [
        outputs.targets(onsets, take.truth) for onsets, take in zip(times, takes, strict=True)
    ]
    return _Onsets(
        rows=rows,
        targets=torch.from_numpy(np.concatenate(targets)).to(device),
        times=torch.from_numpy(np.concatenate(times, dtype=np.float32)).to(device),
        takes=torch.from_numpy(np.repeat(range(len(takes)), counts)).to(device),
        counts=counts,
    )


def _epochs(counts: Sequence[int], steps: int, seed: int) -> Iterator[Tensor]:
    """Numbers of onsets, (steps, lanes, onsets). Neighbours stay together, for the memory."""
    rng = np.random.default_rng(seed)
    ends = np.cumsum(counts)
    runs = [
        run
        for onsets in np.split(np.arange(ends[-1]), ends[:-1])
        for run in np.array_split(onsets, len(onsets) // _ONSETS + 1)
    ]
    shape = steps, _LANES, min(_ONSETS, ends[-1])
    while True:
        order = np.concatenate([runs[n] for n in rng.permutation(len(runs))])
        yield torch.from_numpy(np.resize(order, shape))


def _emphases(targets: Tensor, outputs: OutputLayout) -> Tensor:
    """The weight of a yes, for each label and kind. Or a rare kind would seldom be chosen."""
    kinds = targets[:, len(outputs.labels) : outputs.first_level]
    odds = ((kinds == 0).sum(0) + 1) / ((kinds == 1).sum(0) + 1)
    return functional.pad(odds.sqrt(), (len(outputs.labels), 0), value=1)


def _loss(predicted: Tensor, targets: Tensor, emphases: Tensor, outputs: OutputLayout) -> Tensor:
    known = targets.isfinite()
    targets = targets.nan_to_num()
    split = outputs.first_level
    surprise = functional.binary_cross_entropy_with_logits(
        predicted[..., :split], targets[..., :split], pos_weight=emphases, reduction="none"
    )
    misses = functional.huber_loss(predicted[..., split:], targets[..., split:], reduction="none")
    each = (torch.cat([surprise, misses], 2) * known).mean((0, 1))
    return each[: len(outputs.labels)].sum() + _DETAIL * each[len(outputs.labels) :].sum()


def fit(
    reservoir: rt.Reservoir,
    delays: Sequence[int],
    outputs: OutputLayout,
    takes: Sequence[AnnotatedTake],
    settings: HiddenSettings,
) -> dict[str, rt.Ridge]:
    """Each of `hidden.LAYERS`, and the "readout", in modules that a model file can hold."""
    data = _gathered(reservoir, delays, outputs, takes)
    device = data.rows.device
    sample = data.rows[:: len(data.rows) // 20_000 + 1].float()
    mean = sample.mean(0).half()
    gain = (1 / (sample.std(0, correction=0) + _LEAST_DEVIATION)).half()
    data.rows.sub_(mean).mul_(gain)
    emphases = _emphases(data.targets, outputs)
    steps = math.ceil(len(data.rows) / (_LANES * _ONSETS))
    total = settings.epochs * steps
    cards = range(torch.cuda.device_count()) if device.type == "cuda" else []
    with torch.random.fork_rng(cards), console.progress("learning", total) as advance:
        torch.manual_seed(reservoir.seed)
        layers = _Layers(len(mean), settings.size, outputs.size).to(device)
        optimiser = torch.optim.AdamW(
            layers.parameters(),
            settings.learning_rate,
            weight_decay=settings.weight_decay,
            fused=device.type in ("cpu", "cuda"),
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min(20 * (step + 1) / total, 1 - step / total)
        )
        for epoch in islice(_epochs(data.counts, steps, reservoir.seed), settings.epochs):
            for places in epoch.to(device):
                rows = functional.embedding(places, data.rows).float()
                predicted = layers(rows, data.times[places], data.takes[places])
                optimiser.zero_grad()
                _loss(predicted, data.targets[places], emphases, outputs).backward()
                optimiser.step()
                schedule.step()
                advance(1)
    with torch.no_grad():
        layers.first.weight.mul_(gain)
        layers.first.bias.sub_(layers.first.weight @ mean.float())
    return {name: _stored(layer) for name, layer in layers.named_children()}


def _stored(layer: nn.Module) -> rt.Ridge:
    assert isinstance(layer, nn.Linear)
    if not (layer.weight.sum() + layer.bias.sum()).isfinite():
        raise rt.DivergenceError
    stored = rt.Ridge(layer.in_features, layer.out_features, alpha=0, device=layer.weight.device)
    return stored.assign(layer.weight, layer.bias)
