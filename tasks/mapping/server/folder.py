"""The one folder that the server reads and writes."""

from pathlib import Path

STATE = "state"  # what a restart goes on from


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.state = self.root / STATE
        self.state.mkdir(parents=True, exist_ok=True)

    def file(self, name: str, suffix: str) -> Path:
        """Where a message's file name leads, links followed."""
        if Path(name).suffix.lower() not in (suffix, *[".txt", ".tsv"] * (suffix == ".csv")):
            name += suffix
        path = (self.root / name).resolve()
        if not path.is_relative_to(self.root):
            raise ValueError(f"{name} is outside the server's folder")
        if path.relative_to(self.root).parts[0].lower() == STATE:
            raise ValueError(f"the folder {STATE} is the server's own")
        return path

    def new_file(self, name: str, suffix: str) -> Path:
        if (path := self.file(name, suffix)).exists():
            raise ValueError(f"{path.name} exists; choose another name")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path
