import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import two_processes
from lightning import Trainer
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.plugins import MixedPrecision
from two_processes import CASES, QUIET, data, loader, model

import reservoir_torch as rt
from reservoir_torch.lightning import ClosedForm

pytestmark = pytest.mark.filterwarnings("ignore")


def direct(esn, count):
    """The readout without Lightning, and its NRMSE on the validation data."""
    u, y, lengths = data(count)
    esn.fit(u, y, lengths=lengths, washout=5)
    u, y, lengths = data(5, 1)
    scored = (
        [one[5:n] for one, n in zip(side, lengths, strict=True)] for side in (esn.predict(u), y)
    )
    return esn.readout.weight, rt.nrmse(*scored)


@pytest.mark.parametrize(
    "make", [model, lambda: rt.Network(rt.Squared(model().reservoir), 2, alpha=1)]
)
def test_one_epoch_fits_validates_logs_and_checkpoints(make, tmp_path):
    weight, error = direct(make(), 7)
    trainer = Trainer(max_epochs=2, logger=CSVLogger(tmp_path), **QUIET)
    trainer.fit(module := ClosedForm(make(), washout=5), loader(7), loader(5, 1))
    torch.testing.assert_close(module.model.readout.weight, weight)
    assert "val_nrmse" in Path(trainer.logger.log_dir, "metrics.csv").read_text()
    restored = ClosedForm.load_from_checkpoint(
        trainer.checkpoint_callback.best_model_path, model=make()
    )
    assert trainer.test(restored, loader(5, 1), verbose=False) == [
        {"test_nrmse": pytest.approx(error)}
    ]
    assert trainer.predict(restored, loader(5, 1))[0].shape == (3, 60, 2)


def test_two_processes_equal_one_however_the_sequences_divide(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, two_processes.__file__, tmp_path]
    subprocess.run(command, env=environment, cwd=tmp_path, check=True, timeout=200)
    for solver, count in CASES:
        weight, error = direct(model(solver), count)
        for rank in (0, 1):
            found = torch.load(tmp_path / f"{solver}-{count}-{rank}")
            torch.testing.assert_close(found[0], weight)
            assert float(found[1]) == pytest.approx(error)


def test_each_batch_has_noise_of_its_own_and_a_loss_scaler_does_no_harm():
    weight = direct(model().replace(noise=0.1), 7)[0]
    precision = MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu"))
    trainer = Trainer(
        max_epochs=1, logger=False, enable_checkpointing=False, plugins=precision, **QUIET
    )
    trainer.fit(module := ClosedForm(model().replace(noise=0.1), washout=5), loader(7))
    torch.testing.assert_close(module.model.readout.weight, weight)
