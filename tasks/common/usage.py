"""`--help` for a command that trains: each key, with its value and what it means.

A key means what the comment beside it in conf/ says, or else what conf/common/glossary.yaml does.
"""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from omegaconf import DictConfig, OmegaConf

from tasks.common import console, overrides
from tasks.common.configs import CONFIGS

_GLOSSARY = CONFIGS / "common" / "glossary.yaml"
_MARGIN = 40  # columns for a key and its value


def _commented(node: yaml.Node, lines: Sequence[str], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if comment := lines[key.start_mark.line].partition("  # ")[2]:
            yield prefix + key.value, comment
        yield from _commented(value, lines, f"{prefix}{key.value}.")


def _comments(path: Path) -> dict[str, str]:
    """By the whole dotted key."""
    text = path.read_text("utf-8")
    is_at_top = text.startswith("# @package _global_") or path.parent.parent == CONFIGS
    prefix = "" if is_at_top else f"{path.parent.name}."
    return dict(_commented(yaml.compose(text), text.splitlines(), prefix))


def _leaves(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _files(task: str) -> list[Path]:
    return [path for name in ("common", task) for path in sorted((CONFIGS / name).rglob("*.yaml"))]


def _with_bases(path: Path) -> Iterator[Path]:
    """After the files of its own group that it builds on."""
    for name in yaml.safe_load(path.read_text("utf-8")).get("defaults", ()):
        if isinstance(name, str) and name != "_self_":
            yield from _with_bases(path.with_name(f"{name}.yaml"))
    yield path


def meanings(task: str, config: DictConfig) -> dict[str, str]:
    """For each key of a composed config; empty if nothing says."""
    chosen = config.hydra.runtime.choices
    files = [CONFIGS / "common" / "common.yaml", CONFIGS / task / f"{task}.yaml"]
    for path in _files(task):
        if chosen.get(path.parent.name) == path.stem:
            files += _with_bases(path)
    comments = {key: text for path in files for key, text in _comments(path).items()}
    glossary = yaml.safe_load(_GLOSSARY.read_text("utf-8"))
    return {
        key: comments.get(key) or glossary.get(key) or glossary.get(key.rpartition(".")[2], "")
        for key in _values(config)
    }


def _values(config: DictConfig) -> dict[str, Any]:
    plain: Any = OmegaConf.to_container(config)
    del plain["hydra"]
    plain.pop("recipes", None)  # each repeats the other keys
    return dict(_leaves(plain))


def groups(task: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for path in _files(task):
        if path.parent.parent.parent == CONFIGS:
            found.setdefault(path.parent.name, []).append(path.stem)
    return found


def composed(task: str, arguments: Sequence[str]) -> DictConfig:
    with initialize_config_dir(str(CONFIGS / task), version_base="1.3"):
        return compose(task, list(arguments), return_hydra_config=True)


def _entry(setting: str, meaning: str) -> str:
    width = max(shutil.get_terminal_size((120, 0)).columns, 2 * _MARGIN)
    start = f"  {setting}  ".ljust(_MARGIN)
    indent = " " * _MARGIN
    return textwrap.fill(meaning, width, initial_indent=start, subsequent_indent=indent) or start


def _text(task: str, arguments: Sequence[str]) -> str:
    config = composed(task, arguments)
    chosen = config.hydra.runtime.choices
    explained = meanings(task, config)
    lines = [config.hydra.help.header, "Groups. Give one with --help to see its keys:"]
    for group, options in groups(task).items():
        lines.append(_entry(f"{group}={chosen.get(group) or 'NAME'}", ", ".join(options)))
    lines.append("\nKeys. With -m, a,b,c or range(1,5) or interval(0,1) sweeps one:")
    for key, value in _values(config).items():
        shown = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
        lines.append(_entry(f"{key}={shown}", explained[key]))
    lines.append("\nhydra.run.dir=FOLDER chooses the output; --hydra-help has Hydra's own options.")
    return "\n".join(lines)


def answer_help(task: str) -> None:
    """If the command line asks for help, give it and exit."""
    words = sys.argv[1:]
    if "-h" in words or "--help" in words:
        settings = [word for word in overrides.tidied(words) if "=" in word and word[0] != "-"]
        with console.plain_errors(), overrides.one_line_errors():
            console.say(_text(task, settings))
        sys.exit()
