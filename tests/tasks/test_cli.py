import subprocess
import sys
from pathlib import Path

import pytest

from tasks import cli
from tasks.common import usage

PROGRAM = Path(sys.executable).with_name("reservoir-torch")


def run(*arguments, folder=None):
    return subprocess.run(arguments, capture_output=True, text=True, cwd=folder)


def test_it_lists_every_command_of_the_package():
    root = Path(cli.__file__).parent
    scripts = [path for path in root.rglob("*.py") if '== "__main__"' in path.read_text("utf-8")]
    modules = {".".join(path.relative_to(root.parent).with_suffix("").parts) for path in scripts}
    listed = {command.module for command in cli.COMMANDS.values()}
    assert listed == {module.removesuffix(".__main__") for module in modules}
    assert all(name in run(PROGRAM).stdout for name in cli.COMMANDS)


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_help_needs_no_torch_and_minds_no_local_tasks_file(name, tmp_path):
    (tmp_path / "tasks.py").write_text("raise SystemExit('the wrong tasks')")
    done = run(sys.executable, "-Ximporttime", PROGRAM, *name.split(), "--help", folder=tmp_path)
    assert done.returncode == 0 and f"reservoir-torch {name}" in done.stdout
    assert "| tasks.cli\n" in done.stderr and " torch\n" not in done.stderr


@pytest.mark.parametrize("words", [["bas"], ["bass", "paly", "song.mid"]])
def test_an_unknown_command_is_named(words):
    done = run(PROGRAM, *words)
    assert done.returncode and f"no command {' '.join(words[:2])!r}" in done.stderr


@pytest.mark.parametrize("task", ["bass", "drums", "mapping"])
def test_every_key_of_every_config_has_a_meaning(task):
    for group, options in usage.groups(task).items():
        for option in options:
            meanings = usage.meanings(task, usage.composed(task, [f"{group}={option}"]))
            assert len(meanings) > 10 and not [key for key, text in meanings.items() if not text]


def test_a_meaning_comes_from_the_chosen_config(command):
    assert "his feedback" in command("tasks.bass", "model=thesis", "--help").output
    assert "his feedback" not in command("tasks.bass", "model=causal", "--help").output
