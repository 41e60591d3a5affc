"""Gathers the manual's pages in one folder, so that links that work in git work on the site too."""

import re
import shutil
from pathlib import Path

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
STAGE = ROOT / "outputs" / "manual"
OUTSIDE = {
    ROOT / "README.md": "index.md",
    ROOT / "CHANGELOG.md": "changelog.md",
    ROOT / "LICENSE": "licence.md",
    ROOT / "tasks/bass/models/README.md": "bass-models.md",
    ROOT / "tasks/drums/models/README.md": "drum-models.md",
}


def staged_name(path: Path) -> str:
    return OUTSIDE.get(path) or path.relative_to(DOCS).as_posix()


def stage(page: Path) -> None:
    def moved(link: re.Match[str]) -> str:
        return "](" + staged_name((page.parent / link[1]).resolve())

    text = re.sub(r"\]\((?!http)([^)#]+)", moved, page.read_text("utf-8"))
    (STAGE / staged_name(page)).write_text(text, "utf-8")


if __name__ == "__main__":
    shutil.rmtree(STAGE, ignore_errors=True)
    shutil.copytree(DOCS / "pictures", STAGE / "pictures", ignore=shutil.ignore_patterns("*.py"))
    for page in (*OUTSIDE, *DOCS.glob("*.md")):
        stage(page)
