"""The manual's examples run, its links lead somewhere, and it names everything public."""

import re
from pathlib import Path

import pytest

import ardepth

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.M | re.S)


def read(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(read(p))], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in EXAMPLE.findall(read(page)):
        exec(compile(example, page, "exec"), names)


def test_links_lead_to_files():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", read(page))
    ]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


def test_every_public_name_and_status_is_documented():
    assert [n for n in ardepth.__all__ if f"`{n}`" not in read(ROOT / "docs/library.md")] == []
    assert [s for s in ardepth.Status if f"`{s.name}`" not in read(ROOT / "docs/status.md")] == []
    assert all(getattr(ardepth, name).__doc__ for name in ardepth.__all__)
