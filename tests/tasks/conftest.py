import csv
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from runpy import run_module

import pytest
from live_server import Server


@dataclass
class Run:
    folder: Path
    output: str
    error: object  # what the command exited with

    @property
    def metrics(self):
        assert self.error is None
        return json.loads((self.folder / "metrics.json").read_text())

    def table(self, name="results.csv"):
        with open(self.folder / name, newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `python -m MODULE ...` in this process."""

    def run(module, *arguments, folder=None):
        monkeypatch.setattr(sys, "argv", [module, *map(str, arguments)])
        error = None
        try:
            run_module(module, run_name="__main__")
        except SystemExit as stop:
            error = stop.code or None
        return Run(folder, "".join(capsys.readouterr()), error)

    return run


@pytest.fixture
def experiment(command, tmp_path_factory):
    def run(module, *arguments):
        folder = tmp_path_factory.mktemp("run")
        return command(module, *arguments, f"hydra.run.dir={folder}", folder=folder)

    return run


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("live")) as running:
        yield running
