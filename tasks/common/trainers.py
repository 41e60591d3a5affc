"""How a run passes over its data: directly, or in a Lightning Trainer."""

import logging
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, cast

from torch import Tensor

import reservoir_torch as rt

type Batch = Mapping[str, Any] | tuple[Tensor, Tensor]  # the arguments of `fit`

_FIXED = {"accelerator", "devices", "strategy", "num_nodes", "max_epochs"}


class Trainer:
    """Makes each pass straight from the data."""

    def statistics(self, model: rt.ESN | rt.Ridge, batches: Iterable[Batch]) -> rt.Statistics:
        """What a readout needs to know of the batches."""
        return model.statistics(batches)

    def fit(self, esn: rt.ESN, examples: Batch) -> rt.ESN:
        """Fits `esn` to one batch, and returns it."""
        esn.readout.solve(self.statistics(esn, [examples]))
        return esn


DIRECT = Trainer()


class LightningTrainer(Trainer):
    """Makes each pass an epoch of a `lightning.Trainer`, which logs into `folder`."""

    def __init__(self, arguments: Mapping[str, Any], folder: Path) -> None:
        if fixed := _FIXED & arguments.keys():
            raise ValueError(
                f"a task trains for one epoch on its `device`; leave out trainer.{min(fixed)}"
            )
        self._arguments = arguments
        self._folder = folder

    def statistics(self, model: rt.ESN | rt.Ridge, batches: Iterable[Batch]) -> rt.Statistics:
        try:
            import lightning
            from hydra.utils import instantiate

            from reservoir_torch.lightning import ClosedForm
        except ImportError as error:
            advice = "trainer=lightning needs the extra: pip install '.[lightning]'"
            raise ValueError(advice) from error
        device = next(model.parameters()).device
        logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
        try:
            arguments = instantiate(self._arguments, _convert_="all")
            arguments.setdefault("default_root_dir", self._folder)
            trainer = lightning.Trainer(
                max_epochs=1,
                accelerator=device.type,
                devices=[device.index] if device.index else 1,
                **arguments,
            )
        except Exception as error:
            raise ValueError(f"the trainer's settings are refused: {error}") from error
        module = ClosedForm(model)
        with warnings.catch_warnings(action="ignore"):  # advice on validation, which the task does
            trainer.fit(module, (batch for batch in batches))
        model.to(device)  # Lightning leaves it on the CPU
        if module.statistics is None:  # there were no batches
            return model.statistics([])
        return cast("rt.Statistics", module.statistics)
