"""A run folder holds one run. To the rule in `outputs`, that run's files are one result."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tasks.common import console, outputs

Digests = dict[str, str]  # by a file's path within the folder

MODEL = "model.safetensors"
METRICS = "metrics.json"
RESULTS = "results.csv"
SWEEP_CONFIG = "multirun.yaml"
CONFIG = ".hydra/config.yaml"
HYDRA_CONFIG = ".hydra/hydra.yaml"
OVERRIDES = ".hydra/overrides.yaml"

_MANIFEST = ".hydra/files.json"
_COMMAND_LINE = SWEEP_CONFIG, HYDRA_CONFIG, OVERRIDES  # which differ between ways to say the same
_TIMINGS = re.compile(rb'(?<=_seconds": )[\d.e+-]+')

# Folders from before there were manifests: a file that shows what ran, and what came with it.
_UNLISTED = {
    CONFIG: f"{HYDRA_CONFIG} {OVERRIDES} {MODEL}",
    SWEEP_CONFIG: f"{RESULTS} heatmaps.png best.yaml {MODEL}",
    METRICS: "hits.png recordings.csv outputs.png figure[35678].png energy.png oscillation.png "
    "presets.png mutants/[0-9].safetensors",
    "songs.csv": "piano_roll.png activations.png midi/**/*.mid",
    "confusion.csv": "confusion.png classes.csv misclassified.csv "
    "test/confusion.* test/classes.csv test/misclassified.csv",
}


@contextmanager
def draft_for(folder: Path, inputs: Sequence[Path] = ()) -> Iterator[Path]:
    """An empty folder to write a run into. Its files take the earlier run's place at the end.

    A run that fails leaves `folder` alone, unless it got as far as a new model or table of results.
    """
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise ValueError(f"cannot write into {folder}")
    with TemporaryDirectory() as name:
        draft = Path(name)
        try:
            yield draft
        except BaseException:
            reached = _digests(draft, (MODEL, RESULTS))
            if reached != _digests(folder, reached):
                _publish(draft, folder, inputs)
            raise
        _publish(draft, folder, inputs)


def _publish(draft: Path, folder: Path, inputs: Sequence[Path]) -> None:
    new = _digests(draft, _matching(draft, ["**/*"]))
    listed = _manifest(folder)
    earlier = _digests(folder, {*new, *(listed or _unlisted(folder))})
    spared = {name for name in earlier if _is_input(folder / name, folder, inputs)}
    earlier = {name: digest for name, digest in earlier.items() if name not in spared}

    untouched = {name for name in _COMMAND_LINE if earlier.get(name) == listed.get(name)}
    if any(digest != new.get(name) for name, digest in earlier.items() if name not in untouched):
        _back_up(folder, earlier)
    for name in earlier.keys() - new.keys():
        (folder / name).unlink()
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # it is not empty
                (folder / parent).rmdir()

    written = {name: digest for name, digest in new.items() if name not in spared}
    outputs.replace(folder / _MANIFEST, json.dumps(written, indent=2).encode(), expendable=True)
    for name in written:
        outputs.replace(folder / name, (draft / name).read_bytes(), expendable=True)
    if refused := new.keys() & spared:
        raise outputs.refuse_input(folder / min(refused))


def _back_up(folder: Path, files: Digests) -> None:
    backup = outputs.backup_name(folder / "run", lambda kept: _digests(kept, files) == files)
    if not backup:
        return
    backup.mkdir()
    for parent in sorted({parent for name in files for parent in Path(name).parents[:-1]}):
        (backup / parent).mkdir()
        shutil.copymode(folder / parent, backup / parent)
    for name in files:
        outputs.copy(folder / name, backup / name)
    console.say(f"The earlier run differs, and is kept in {backup}")


def _is_input(path: Path, folder: Path, inputs: Sequence[Path]) -> bool:
    """A folder of data that holds the whole run folder does not make results into inputs."""
    return any(
        path.resolve().is_relative_to(one) and not folder.resolve().is_relative_to(one)
        for one in map(Path.resolve, inputs)
    )


def _manifest(folder: Path) -> Digests:
    try:
        listed = dict(json.loads((folder / _MANIFEST).read_bytes()))
        inside = not any(Path(name).anchor or ".." in Path(name).parts for name in listed)
    except (OSError, ValueError, TypeError):
        return {}
    return listed if inside else {}


def _unlisted(folder: Path) -> list[str]:
    signs = [sign for sign in _UNLISTED if (folder / sign).is_file()]
    if CONFIG not in signs and SWEEP_CONFIG not in signs:
        return []
    return signs + _matching(folder, " ".join(_UNLISTED[sign] for sign in signs).split())


def _matching(folder: Path, patterns: Iterable[str]) -> list[str]:
    paths = (path for pattern in patterns for path in folder.glob(pattern))
    return [path.relative_to(folder).as_posix() for path in paths]


def _digests(folder: Path, names: Iterable[str]) -> Digests:
    """Of those that exist. How long a run took is no part of its result."""
    digests = {}
    for name in sorted(names):
        if (folder / name).is_file():
            content = (folder / name).read_bytes()
            content = _TIMINGS.sub(b"", content) if name == METRICS else content
            digests[name] = hashlib.sha256(content).hexdigest()
    return digests
