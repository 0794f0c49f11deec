"""Links to and in the manual lead somewhere, and it explains every reason for a broken stack."""

import re

import pytest
from support import ROOT

pytestmark = pytest.mark.plain


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each, of which one may be empty."""
    return re.findall(r"\]\(([^:#)]*)(?:#([^)]*))?\)", prose(page))


def test_links_lead_somewhere():
    dead = []
    for page in *ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"):
        for name, anchor in links(page):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                dead.append(f"{page.name}: {name}#{anchor}")
    assert dead == []


def test_sources_name_only_pages_that_exist():
    """Comments and messages name a page by its path from the root, so that this can find them."""
    folders = "bench", "debian", "examples", "include", "shell", "src", "tests", "tools", "web"
    files = [ROOT / "dev", *(path for name in folders for path in (ROOT / name).rglob("*"))]
    mentions = {
        (str(path.relative_to(ROOT)), page)
        for path in files
        if path.is_file() and path.suffix != ".pyc"
        for page in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", path.read_text(errors="replace"))
    }
    assert mentions
    assert sorted(mention for mention in mentions if not (ROOT / mention[1]).exists()) == []


def test_every_page_can_be_reached_from_the_readme():
    reached, waiting = set(), [ROOT / "README.md"]
    while waiting:
        page = waiting.pop().resolve()
        if page not in reached and page.exists():
            reached.add(page)
            waiting += [page.parent / name for name, _ in links(page) if name.endswith(".md")]
    assert set(ROOT.glob("docs/**/*.md")) - reached == set()


def test_every_reason_for_a_broken_stack_is_explained():
    source = (ROOT / "src/unwind/ending.c").read_text()
    given = set(re.findall(r'\[ENDING_(?!WHOLE|OTHER)\w+\] = \{"(.*)",\s+"(.*)"', source))
    rows = re.findall(r"(?m)^\| `(.*?)`<br>`(.*?)` \|", prose(ROOT / "docs/broken-stacks.md"))
    explained = {(code, reason) for reason, code in rows}
    assert given and given == explained
