"""Fits by DDP on two gloo processes, and saves what each has found."""

import sys
from pathlib import Path

import torch
from lightning import Trainer
from oracles import randn
from torch.utils.data import DataLoader, TensorDataset

import reservoir_torch as rt
from reservoir_torch.lightning import ClosedForm

QUIET = {"enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
CASES = [("cholesky", 7), ("qr", 8), ("qr", 1), ("cholesky", 9), ("automatic", 10)]


def data(count, seed=0):
    u = randn(count, 60, 2, seed=seed, dtype=torch.float64)
    units = 1e3 if count == 10 else 1
    return units * u, u.roll(1, 1) ** 2 + 1, 60 - 5 * torch.arange(count)


def model(solver="cholesky"):
    if solver == "automatic":  # it measures its units, and chooses alpha
        return rt.ESN(rt.Reservoir(2, 25, seed=0, dtype=torch.float64), 2)
    return rt.ESN(rt.Reservoir(2, 25, seed=0, dtype=torch.float64), 2, alpha=0.01, solver=solver)


def loader(count, seed=0):
    if count == 9:  # items that are batches already
        return DataLoader([*zip(*(part.split(3) for part in data(count, seed)), strict=True)], None)
    return DataLoader(TensorDataset(*data(count, seed)), batch_size=3)


if __name__ == "__main__":
    for solver, count in CASES:
        options = {"logger": False, "enable_checkpointing": False, **QUIET}
        trainer = Trainer(devices=2, strategy="ddp", max_epochs=1, **options)
        trainer.fit(module := ClosedForm(model(solver), washout=5), loader(count), loader(5, 1))
        found = module.model.readout.weight, trainer.callback_metrics["val_nrmse"]
        torch.save(found, Path(sys.argv[1], f"{solver}-{count}-{trainer.global_rank}"))
