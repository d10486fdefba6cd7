"""The manual's links and the names that it gives for code."""

import pkgutil
import re

import pytest

from tests.support import ROOT, mabcss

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


def test_every_page_that_the_code_names_exists():
    kinds = ("py", "cpp", "js", "html", "grc")
    folders = [ROOT / name for name in ("receiver", "policy", "channel_emulator", "benchmarks")]
    folders += [ROOT / "examples", ROOT / "flowgraphs"]
    files = [path for folder in folders for kind in kinds for path in folder.rglob(f"*.{kind}")]
    named = {name for path in files for name in re.findall(r"\w[\w-]*\.md\b", path.read_text())}
    assert named
    assert named <= {page.name for page in PAGES}


def test_every_option_that_the_manual_names_exists():
    commands = re.findall(r"^  ([a-z-]+)  ", mabcss("--help").stdout, re.MULTILINE)
    helps = "".join(mabcss(command, "--help").stdout for command in commands)
    manual = "".join(page.read_text() for page in PAGES if page.name != "CHANGELOG.md")
    option = r"(?<![\w-])--[a-z][a-z0-9-]*"
    unknown = set(re.findall(option, manual)) - set(re.findall(option, helps))
    # Those of apt, useradd and systemctl.
    assert unknown <= {"--no-install-recommends", "--system", "--now"}


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []


def test_the_map_names_every_folder_and_no_other():
    named = set(re.findall(r"`(receiver/\w+)/`", (ROOT / "docs" / "code.md").read_text()))
    assert named == {f"receiver/{path.parent.name}" for path in ROOT.glob("receiver/*/__init__.py")}


def test_the_papers_equations_map_to_code_that_exists():
    text = (ROOT / "docs" / "method.md").read_text()
    names = re.findall(r"`((?:policy|receiver|channel_emulator)(?:\.\w+){2,})`", text)
    assert len(names) > 8
    assert all(callable(pkgutil.resolve_name(name)) for name in names)
