import re
from pathlib import Path

import pytest

import reservoir_torch as rt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")  # Lightning's advice
@pytest.mark.parametrize(
    "page", [p.relative_to(ROOT).as_posix() for p in PAGES if b"```python" in p.read_bytes()]
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    from tasks.bass import synthetic

    monkeypatch.chdir(tmp_path)
    Path("song.mid").write_bytes(synthetic.songs([0])[0].file.content)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


def test_the_reference_has_every_public_name():
    listed = re.findall(r"::: reservoir_torch\.(\w+)", (ROOT / "docs/api.md").read_text("utf-8"))
    assert set(rt.__all__) <= set(listed)


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page, target)
