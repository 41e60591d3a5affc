"""The server's files and its errors' words, on a registry in this process."""

import re
from pathlib import Path
from queue import Queue

import pytest

from tasks.live import osc
from tasks.live.commands import Reply, commands_of
from tasks.live.folder import Folder
from tasks.live.instrument import Resources
from tasks.live.journal import Journal
from tasks.live.registry import Registry


class InlineWorker:
    def run(self, function, *arguments):
        return function(*arguments)


class Live:
    def __init__(self, root):
        self.root = root
        self.start()
        for name in ("main", "other"):
            self.ask(name, "open")
            self.registry.handle(name, "sizes", Reply(len, ""), [1, 1])
            self.ask(name, "randomise", len(name))

    def start(self):
        self.registry = Registry(Resources(Folder(self.root), InlineWorker(), None))

    def restart(self):
        self.registry.close()
        self.start()

    def ask(self, name, verb, *values):
        replies = Queue()
        self.registry.handle(name, verb, Reply(replies.put, ""), [*values])
        address, values = osc.decode(replies.get(timeout=60))
        return " ".join(map(str, [address[1:], *values]))

    def held(self, pattern):
        return [path.read_bytes() for path in sorted(self.root.glob(pattern))]


@pytest.fixture
def live(tmp_path):
    yield (made := Live(tmp_path))
    made.registry.close()


def test_a_save_keeps_the_earlier_and_refuses_another_names(live):
    for _ in range(2):
        assert live.ask("main", "save", "x") == "saved x"
    (first,) = live.held("x.*")
    live.restart()
    assert "saved by main" in live.ask("other", "save", "x") and live.held("x.*") == [first]
    live.ask("main", "randomise", 9)
    live.ask("main", "save", "x")
    assert live.held("x.*.bak") == [first] != live.held("x.safetensors")


def test_numbers_are_whole_names(live):
    assert live.ask("main", "save", 1234567.0) == "saved 1234567"


def test_an_export_may_only_be_repeated(live):
    live.ask("main", "example", 1, 0.0, 1.0)
    assert live.ask("main", "export", "x") == live.ask("main", "export", "x") == "exported x"
    earlier = live.held("x.*")
    live.ask("main", "example", 1, 1.0, 1.0)
    assert "exists" in live.ask("main", "export", "x") and live.held("x.*") == earlier


def test_every_clearing_is_kept_and_stays_private(live):
    (live.root / "state/main.examples").chmod(0o600)
    for target in (1.0, 2.0):
        live.ask("main", "example", 1, 0.0, target)
        live.ask("main", "clear")
    for name, target in (("main.cleared.1.bak", 1), ("main.cleared", 2)):
        (journal := Journal(path := live.root / "state" / name)).close()
        assert journal.takes()[0].targets.item() == target and path.stat().st_mode & 0o777 == 0o600


def test_a_model_outlasts_many_loads(live):
    (mine,) = live.held("state/main.safetensors")
    for file in ("a", "b"):
        live.ask("other", "randomise", ord(file))
        live.ask("other", "save", file)
    (live.root / "a.safetensors").chmod(0o600)
    for file in "abababa":
        live.ask("main", "load", file)
    assert mine in (kept := live.held("state/main.replaced.*")) and len(kept) == 4
    assert (live.root / "state/main.safetensors").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("verb", ["train", "randomise"])
def test_only_a_model_changed_by_hand_is_set_aside(live, verb):
    live.ask("main", "example", 1, 0.0, 1.0)
    live.ask("main", "put", "bias", 0, 0.5)
    mine = live.held("state/main.safetensors")
    live.restart()
    for _ in range(3):
        assert "error" not in live.ask("main", verb)
    assert live.held("state/main.replaced.*") == mine


def test_damaged_files_do_not_replace_earlier_ones(live):
    (live.root / "state/damaged-2").mkdir()
    (live.root / "state/damaged-2/lost.json").write_text("first")
    (live.root / "state/lost.json").write_text("second")
    live.restart()
    assert sorted(live.held("state/damaged-*/lost.json")) == [b"first", b"second"]


def test_errors_spell_messages_as_the_manual_does(live):
    manual = (Path(__file__).parents[2] / "docs/mapping.md").read_text("utf-8")
    spelled = set(re.findall(r"`([^`\n]+)`", manual.replace("\\|", "|")))
    instruments = live.registry.instruments.values()
    commands = [command for one in instruments for command in one.commands.values()]
    usages = {f"{c.verb} {c.usage}".removesuffix(" no arguments") for c in commands}
    assert len(usages) > 30
    assert sorted(usages - spelled) == []
    assert commands_of(live.registry)["close"].usage == "NAME"
