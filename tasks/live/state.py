"""One name's files in the folder that a restart goes on from."""

import json
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

import reservoir_torch as rt
from tasks.common import outputs
from tasks.live.folder import MODEL_SUFFIX


def open_names(folder: Path) -> list[str]:
    """The names that were open when the last server stopped."""
    return [path.stem for path in sorted(folder.glob("*.json"))]


class StateFiles:
    """The last model, the examples, and as JSON the rest of an instrument's state."""

    def __init__(self, folder: Path, name: str) -> None:
        self.model = folder / f"{name}{MODEL_SUFFIX}"
        self.examples = folder / f"{name}.examples"
        self._replaced_model = folder / f"{name}.replaced{MODEL_SUFFIX}"
        self._state = folder / f"{name}.json"
        self._closed_state = folder / f"{name}.closed"
        self._folder = folder
        self._name = name

    def write_state(self, state: Mapping[str, object]) -> None:
        rt.write_atomically(self._state, json.dumps(state).encode())

    def read_state(self) -> dict[str, Any]:
        return json.loads(self._state.read_bytes())

    def mark_closed(self) -> None:
        """A restart then leaves this name closed."""
        self._state.replace(self._closed_state)

    def read_closed_state(self) -> dict[str, Any]:
        """Empty if the name has never been closed."""
        if not self._closed_state.exists():
            return {}
        return json.loads(self._closed_state.read_bytes())

    def replace_model(self, source: Path) -> None:
        if self.model.exists() and self.model.read_bytes() != source.read_bytes():
            self.set_model_aside()
        outputs.copy(source, self.model)

    def set_model_aside(self) -> None:
        """Keeps a copy of the last model, which is about to be replaced."""
        if self.model.exists():
            outputs.replace(self._replaced_model, self.model.read_bytes(), like=self.model)

    def set_all_aside(self) -> Path:
        """Moves the files, as damaged, to a new folder, and returns that."""
        candidates = (self._folder / f"damaged-{number}" for number in count(1))
        aside = next(path for path in candidates if not path.exists())
        aside.mkdir()
        for path in list(self._folder.glob(f"{self._name}.*")):
            path.rename(aside / path.name)
        return aside
