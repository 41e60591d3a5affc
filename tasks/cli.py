"""`reservoir-torch`: every command under one name. It imports only the one that is asked for."""

import runpy
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import NamedTuple


class Subcommand(NamedTuple):
    module: str
    summary: str


COMMANDS = {
    "bass play": Subcommand("tasks.bass.play", "write a bass line for MIDI songs or a chord chart"),
    "bass": Subcommand("tasks.bass", "train a bassist on your songs"),
    "drums classify": Subcommand("tasks.drums.classify", "label drum samples"),
    "drums transcribe": Subcommand("tasks.drums.transcribe", "turn drum takes into hits and MIDI"),
    "drums collect": Subcommand("tasks.drums.collection", "gather freely licensed training sounds"),
    "drums": Subcommand("tasks.drums", "train a classifier of any sounds, or a transcriber"),
    "mapping serve": Subcommand("tasks.mapping.serve", "play all the tasks live, over OSC"),
    "mapping": Subcommand("tasks.mapping", "train a mapping from gestures to sound parameters"),
}


def _overview() -> str:
    rows = (f"  {name:18}{command.summary}" for name, command in COMMANDS.items())
    return "\n".join(
        [
            "usage: reservoir-torch COMMAND ...",
            "",
            *rows,
            "",
            "COMMAND --help says more. Those that train take key=value, and sweep with -m.",
        ]
    )


def _is_stray_word(argument: str) -> bool:
    return argument.isalpha()  # a training command takes only key=value and options


def _find(words: Sequence[str]) -> tuple[Subcommand, Sequence[str]]:
    """The command, and its arguments."""
    pair = " ".join(words[:2])
    if len(words) > 1 and pair in COMMANDS:
        return COMMANDS[pair], words[2:]
    if words[0] in COMMANDS and not any(map(_is_stray_word, words[1:2])):
        return COMMANDS[words[0]], words[1:]
    unknown = pair if words[0] in COMMANDS else words[0]
    sys.exit(f"error: there is no command {unknown!r}\n\n{_overview()}")


def main() -> None:
    words = sys.argv[1:]
    if not words or words[0] in ("-h", "--help"):
        print(_overview())
    elif words[0] == "--version":
        print(version("reservoir_torch"))
    else:
        command, arguments = _find(words)
        sys.argv[1:] = arguments
        runpy.run_module(command.module, run_name="__main__", alter_sys=True)
