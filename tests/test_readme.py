"""The manual's first page works as it is written, and no page links to nothing."""

import re
import shlex
from pathlib import Path

import pytest

from clipshard.cli.main import main
from tests.support.builds import write_corpus

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.slow
@pytest.mark.filterwarnings("error::UserWarning")
def test_the_readme_builds_and_trains(tmp_path, monkeypatch):
    readme = (ROOT / "README.md").read_text()
    write_corpus(tmp_path, videos=10)
    monkeypatch.chdir(tmp_path)
    assert main(shlex.split(re.search(r"^clipshard (build .*)", readme, re.MULTILINE)[1])) == 0
    names = {}
    exec(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], names)
    assert len(names["model"].history.history["val_accuracy"]) == 2


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor
