"""The one folder that the server reads and writes."""

import json
import threading
from pathlib import Path

import reservoir_torch as rt
from tasks.common import outputs

STATE = "state"  # what a restart goes on from
MODEL_SUFFIX = ".safetensors"
TABLE_SUFFIX = ".csv"

_ACCEPTED_SUFFIXES = {MODEL_SUFFIX: [MODEL_SUFFIX], TABLE_SUFFIX: [TABLE_SUFFIX, ".txt", ".tsv"]}


class Folder:
    """Keeps the files that messages name inside `root`, and out of the server's own state."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.state = self.root / STATE
        self.state.mkdir(parents=True, exist_ok=True)
        self._owners = self.state / "owners"  # with no suffix, it is no name's file
        self._lock = threading.Lock()  # each name writes from a thread of its own

    def file(self, name: str, suffix: str) -> Path:
        """Where a message's file name leads, links followed."""
        if Path(name).suffix.lower() not in _ACCEPTED_SUFFIXES[suffix]:
            name += suffix
        path = (self.root / name).resolve()
        if not path.is_relative_to(self.root):
            raise ValueError(f"{name} is outside the server's folder")
        if path.relative_to(self.root).parts[0].lower() == STATE:
            raise ValueError(f"the folder {STATE} is the server's own")
        return path

    def new_file(self, name: str, suffix: str) -> Path:
        """As `file`, where nothing may be yet."""
        path = self.file(name, suffix)
        if path.exists():
            raise ValueError(f"{path.name} exists; choose another name")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def export(self, name: str, content: bytes) -> None:
        """Writes a table, under a name that is new or already holds just this."""
        with self._lock:
            path = self.file(name, TABLE_SUFFIX)
            if not (path.is_file() and path.read_bytes() == content):
                outputs.replace(self.new_file(name, TABLE_SUFFIX), content)

    def save(self, path: Path, content: bytes, owner: str) -> None:
        """Writes a model of the name `owner`, unless another name saved the one that is there."""
        with self._lock:
            owners = self._read_owners()
            key = path.relative_to(self.root).as_posix()
            last_owner = owners.get(key, owner)
            if path.exists() and last_owner != owner:
                raise ValueError(f"{path.name} was saved by {last_owner}; choose another name")
            outputs.replace(path, content)
            rt.write_atomically(self._owners, json.dumps(owners | {key: owner}).encode())

    def _read_owners(self) -> dict[str, str]:
        try:
            return dict(json.loads(self._owners.read_bytes()))
        except (OSError, ValueError, TypeError):  # an earlier model is then kept, as any other is
            return {}
