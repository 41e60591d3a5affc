"""Which device `auto` takes, and what a GPU without working kernels does."""

import pytest
import torch

from reservoir_torch.kernels import devices, op, reference
from tasks.bass.thesis.task import ThesisTask
from tasks.common.devices import find_device
from tasks.common.pipeline import Pipeline
from tasks.common.task import Settings

CARD = torch.device("cuda", 0)


@pytest.fixture
def card(monkeypatch):
    """Torch says that there is one, and nothing is known of it yet."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (8, 6))
    monkeypatch.setattr(op, "back_end", op.back_end.__wrapped__)
    devices.obstacle.cache_clear()
    yield
    devices.obstacle.cache_clear()


def no_compiler(_):
    raise RuntimeError("Failed to find C compiler")


@pytest.mark.parametrize(
    ("installed", "launch", "cause"),
    [
        (False, None, "not installed"),
        (True, no_compiler, "C compiler"),
        (True, bool, None),
        (True, lambda _: False, "wrong result"),
    ],
)
def test_a_card_counts_only_once_a_launch_has_worked(card, monkeypatch, installed, launch, cause):
    trials = type("Trials", (), {"launch_works": staticmethod(launch)})
    monkeypatch.setattr(devices, "find_spec", lambda _: installed)
    monkeypatch.setattr(devices, "import_module", lambda _: trials)
    monkeypatch.setattr(torch, "empty", lambda _, device: type("Empty", (), {"device": device}))
    assert find_device("auto") == ("cpu" if cause else "cuda")
    if cause:
        with pytest.warns(RuntimeWarning, match=cause):
            assert op.back_end(CARD) is reference


@pytest.mark.parametrize(
    ("steps", "settings", "given", "taken"),
    [
        (100_000, 1, "auto", "cpu"),
        (100_000, 4000, "auto", "auto"),
        (10**9, 1, "auto", "auto"),
        (100, 1, "cuda", "cuda"),
    ],
)
def test_auto_leaves_a_small_job_to_the_cpu(card, steps, settings, given, taken):
    class Counted(ThesisTask):
        prepare = staticmethod(lambda data: None)

        def steps(self, data):
            return steps

    common = {"data": None, "seed": 0, "device": given, "trainer": {}, "sweep": None}
    tasks = [Counted(Settings(model={"size": 200, "seed": n}, **common)) for n in range(settings)]
    assert {task.settings.device for task in Pipeline().placed(tasks)} == {taken}
