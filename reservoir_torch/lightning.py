"""Closed-form fitting inside a Lightning Trainer."""

from collections.abc import Mapping
from typing import Any, cast, final

import torch
from lightning import LightningModule
from torch import Tensor, distributed
from torch.utils.data import DistributedSampler

from reservoir_torch.data.examples import Examples
from reservoir_torch.data.intake import LOOK_AHEAD, Intake
from reservoir_torch.data.scale import channel_weights
from reservoir_torch.engine.runner import Runner
from reservoir_torch.models.network import Network
from reservoir_torch.readouts import Ridge, Statistics
from reservoir_torch.readouts.accumulate import accumulate
from reservoir_torch.readouts.folds import Folds
from reservoir_torch.readouts.ridge import summed
from reservoir_torch.readouts.summary import Summary
from reservoir_torch.support.aliases import Batch, Outputs, PerSequence


def _is_distributed() -> bool:
    return distributed.is_available() and distributed.is_initialized()


class _Epoch:
    """The pass of a `fit`, for batches that come one at a time, perhaps to several processes."""

    def __init__(
        self, model: Network | Ridge, readout: Ridge, device: torch.device, rank: int
    ) -> None:
        self.model = model
        self.readout = readout
        self.device = device
        dealer = readout.dealer(afresh=True)
        if isinstance(model, Ridge):
            self.intake = Intake(dealer=dealer)
        else:  # no two sequences may share their noise
            self.intake = model.intake(model.units.afresh(), dealer, first_sequence=rank << 40)
        self.sums = self._empty()
        self.held: list[Examples] | None = [] if self.intake.looks_ahead else None
        self.held_bytes = 0

    def _empty(self) -> Summary | Folds:
        return self.readout.empty(self.device, self.intake.dealer)

    def add(self, group: list[Examples]) -> None:
        if self.held is None:
            return self._learn(group)
        self.held += [examples.copied() for examples in group]
        self.held_bytes += sum(examples.nbytes for examples in group)
        total = torch.tensor(self.held_bytes, device=self.device if _is_distributed() else "cpu")
        if _is_distributed():
            distributed.all_reduce(total)
        if total >= LOOK_AHEAD:
            self._release()

    def _release(self) -> None:
        group = self.held or []
        self.held = None
        units = self.intake.units
        if units and self.intake.must_measure and _is_distributed():
            ranks: list[Any] = [None] * distributed.get_world_size()
            distributed.all_gather_object(ranks, [rows.cpu() for rows in units.rows_of(group)])
            parts = zip(*filter(None, ranks), strict=True)
            count = torch.tensor(
                sum(len(examples.washout) for examples in group), device=self.device
            )
            distributed.all_reduce(count)
            units.measure([torch.cat(rows) for rows in parts], series=int(count) == 1)
        self._learn(group)

    def _learn(self, group: list[Examples]) -> None:
        batches = self.intake.take(group)
        if isinstance(self.model, Ridge):
            rows = self.readout.rows(batches)
        else:
            rows = Runner([self.model.layer]).rows(self.readout, batches)
        accumulate(rows, self._empty, into=self.sums)

    def statistics(self) -> Summary:
        if self.held is not None:
            self._release()
        self.intake.finish()
        sums = self.sums.all_reduced() if _is_distributed() else self.sums
        whole = summed(sums, self.intake.dealer)
        whole.scale = self.intake.units.scale if self.intake.units else None
        return whole


@final
class ClosedForm(LightningModule):
    """Fits an `ESN`, `Network` or `Ridge` in one epoch, on batches as `ESN.fit` takes them.

    It logs `val_nrmse` and `test_nrmse`. Under DDP every process gets the readout of all the
    data. To restore it, call `ClosedForm.load_from_checkpoint(path, model=like_the_first)`.

    Attributes:
        statistics: what the readout was last solved from.
    """

    def __init__(self, model: Network | Ridge, washout: int = 0) -> None:
        super().__init__()
        self.model = model
        self.washout = washout
        self.automatic_optimization = False
        if not isinstance(self._readout, Ridge):
            raise ValueError("a closed-form fit needs a model with a Ridge readout")
        self.save_hyperparameters({"washout": washout})
        self.statistics: Summary | None = None
        self._epoch: _Epoch | None = None
        self._solved = True
        self._taken: dict[tuple[bool, int], int] = {}  # items, by training and loader
        self._scores: dict[int, Statistics] = {}

    @property
    def _readout(self) -> Ridge:
        return cast(Ridge, getattr(self.model, "readout", self.model))

    def forward(self, *arguments: Any, **options: Any) -> Any:
        """Calls the model."""
        return self.model(*arguments, **options)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # Lightning counts a step of an optimiser as progress, and checkpoints only after some.
        return torch.optim.SGD(self._readout.parameters(), lr=0)

    def _without_repeats(self, batch: Any, loaders: Any, number: int = 0) -> Any:
        """To give each process as many items, a DistributedSampler repeats a few at the end."""
        loaders = [*loaders.values()] if isinstance(loaders, Mapping) else loaders
        loader = loaders[number] if isinstance(loaders, list | tuple) else loaders
        sampler = getattr(loader, "sampler", None)
        if not isinstance(sampler, DistributedSampler):
            return batch
        real = len(range(sampler.rank, len(sampler.dataset), sampler.num_replicas))  # type: ignore[arg-type]
        size = len(batch["u"] if isinstance(batch, Mapping) else batch[0])
        key = (self.training, number)
        size = 1 if loader.batch_sampler is None else size  # then each item is a whole batch
        self._taken[key] = self._taken.get(key, 0) + size
        kept = size - max(self._taken[key] - real, 0)
        if kept <= 0:
            return None
        if kept == size:
            return batch
        if isinstance(batch, Mapping):
            return {
                k: v[:kept] if getattr(v, "ndim", isinstance(v, list)) else v
                for k, v in batch.items()
            }
        return [part[:kept] for part in batch]

    def on_train_epoch_start(self) -> None:
        self._taken = {}
        self._epoch = _Epoch(self.model, self._readout, self.device, self.global_rank)

    def training_step(self, batch: Batch, _: int) -> None:
        assert self._epoch is not None
        batch = self._without_repeats(batch, self.trainer.train_dataloader)
        sizes = self.model.input_size, self._readout.output_size
        self._epoch.add([] if batch is None else [Examples.of_batch(sizes, batch, self.washout)])
        self._solved = False
        if getattr(self.trainer.precision_plugin, "scaler", None):  # it takes no step without one
            self.manual_backward(0 * (self._readout.weight.sum() + self._readout.bias.sum()))
        self.optimizers().step()  # type: ignore[union-attr]

    def on_train_epoch_end(self) -> None:
        if self._epoch and not self._solved:
            self.statistics = self._epoch.statistics()
            self._readout.absorb(self.statistics)
            self._solved = True

    def on_validation_epoch_start(self) -> None:
        self.on_train_epoch_end()  # which Lightning calls only after validating
        self._scores = {}
        self._taken = {
            (training, number): count
            for (training, number), count in self._taken.items()
            if training
        }

    def _score(self, batch: Batch, loaders: object, number: int) -> None:
        outputs = self._readout.output_size
        # The errors' mean square and the targets' variance follow from these statistics.
        sums = self._scores.setdefault(number, Statistics(2 * outputs, 1, device=self.device))
        if not self._readout.fitted:
            return
        batch = self._without_repeats(batch, loaders, number)
        if batch is None:
            return
        examples = Examples.of_batch((None, outputs), batch, self.washout)
        inputs = examples.inputs
        kept = examples.scored_rows()
        if self.model is self._readout:
            y = self.model(inputs.values)
        else:
            y = self._predict(
                inputs.unpack(inputs.values), None if inputs.shape is None else inputs.lengths
            )
            y = torch.cat(y) if isinstance(y, list) else y.flatten(0, -2)
        target = examples.targets[kept]
        both = torch.cat([y[kept].to(target) - target, target], 1)
        sums.update(both, both[:, :1], None if examples.weights is None else examples.weights[kept])

    def validation_step(self, batch: Batch, _: int, dataloader_idx: int = 0) -> None:
        self._score(batch, self.trainer.val_dataloaders, dataloader_idx)

    def test_step(self, batch: Batch, _: int, dataloader_idx: int = 0) -> None:
        self._readout.require_fitted()
        self._score(batch, self.trainer.test_dataloaders, dataloader_idx)

    def predict_step(self, batch: Any, *_: int) -> Outputs:
        if isinstance(batch, Tensor):
            batch = {"u": batch}
        elif not isinstance(batch, Mapping):
            batch = dict(zip(("u", "y", "lengths"), batch, strict=False))
        return self._predict(batch["u"], batch.get("lengths"))

    def _predict(self, u: Tensor | list[Tensor], lengths: PerSequence | None) -> Outputs:
        if isinstance(self.model, Ridge):
            return self.model(u)
        return self.model.predict(u, lengths=lengths)

    def _report(self, name: str) -> None:
        for number, local in self._scores.items():
            sums = local.all_reduced() if _is_distributed() else local
            if sums.count > 0:
                variances = sums.gram[0].diagonal() / sums.count
                means = sums.mean[0, :-1]
                error_variance, target_variance = variances.chunk(2)
                error_mean, target_mean = means.chunk(2)
                weights = channel_weights(target_mean, target_variance)
                error = float(((error_variance + error_mean.square()) @ weights).sqrt())
                self.log(
                    f"{name}_{number}" if number else name, error, prog_bar=True, sync_dist=True
                )

    def on_validation_epoch_end(self) -> None:
        self._report("val_nrmse")

    on_test_epoch_start = on_validation_epoch_start

    def on_test_epoch_end(self) -> None:
        self._report("test_nrmse")
