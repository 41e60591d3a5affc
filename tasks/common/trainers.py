"""How a run passes over its data: directly, or in a Lightning Trainer."""

import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import reservoir_torch as rt
from tasks.common.networks import Config

_current = ContextVar[tuple[Config, Path] | None]("trainer", default=None)


@contextmanager
def chosen(settings: Config, folder: Path) -> Iterator[None]:
    """`settings` is the config group `trainer`: nothing, or the arguments of a Trainer."""
    token = _current.set((settings, folder) if settings else None)
    try:
        yield
    finally:
        _current.reset(token)


def statistics(model: rt.ESN | rt.Ridge, batches: Iterable[Any]) -> Any:
    if not (current := _current.get()):
        return model.statistics(batches)
    try:
        from hydra.utils import instantiate
        from lightning import Trainer

        from reservoir_torch.lightning import ClosedForm
    except ImportError as error:
        raise ValueError("trainer=lightning needs the extra: pip install '.[lightning]'") from error
    settings, folder = current
    if given := {"accelerator", "devices", "strategy", "num_nodes", "max_epochs"} & {*settings}:
        raise ValueError(
            f"a task trains for one epoch on its `device`; leave out trainer.{min(given)}"
        )
    device = next(model.parameters()).device
    module = ClosedForm(model)
    place: Any = {"accelerator": device.type, "devices": [device.index] if device.index else 1}
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    try:
        options = {"default_root_dir": folder, **instantiate(settings, _convert_="all")}
        trainer = Trainer(max_epochs=1, **place, **options)
    except Exception as error:
        raise ValueError(f"the trainer's settings are refused: {error}") from error
    with warnings.catch_warnings(action="ignore"):  # advice on validation, which the task does
        trainer.fit(module, (batch for batch in batches))
    model.to(device)  # Lightning leaves it on the CPU
    return module.statistics or model.statistics([])


def fit(esn: rt.ESN, **examples: Any) -> rt.ESN:
    esn.readout.solve(statistics(esn, [examples]))
    return esn
