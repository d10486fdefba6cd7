"""The manual's links and the names that it gives for code."""

import pkgutil
import re

import pytest

from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []


def test_the_map_names_every_folder_and_no_other():
    named = set(re.findall(r"`(receiver/\w+)/`", (ROOT / "docs" / "code.md").read_text()))
    assert named == {f"receiver/{path.parent.name}" for path in ROOT.glob("receiver/*/__init__.py")}


def test_the_papers_equations_map_to_code_that_exists():
    text = (ROOT / "docs" / "papers.md").read_text()
    names = re.findall(r"`((?:policy|receiver|channel_emulator)(?:\.\w+){2,})`", text)
    assert len(names) > 8
    assert all(callable(pkgutil.resolve_name(name)) for name in names)
