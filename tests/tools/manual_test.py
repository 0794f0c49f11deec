"""The manual's links lead somewhere, and it explains every reason for a broken stack."""

import re

import pytest
from support import ROOT

pytestmark = pytest.mark.plain


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    dead = []
    for page in *ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"):
        for name, anchor in re.findall(r"\]\(([^:#)]*)(?:#([^)]*))?\)", prose(page)):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                dead.append(f"{page.name}: {name}#{anchor}")
    assert dead == []


def test_every_reason_for_a_broken_stack_is_explained():
    source = (ROOT / "src/unwind/ending.c").read_text()
    given = set(re.findall(r'\[ENDING_(?!WHOLE|OTHER)\w+\] = \{"(.*)",\s+"(.*)"', source))
    rows = re.findall(r"(?m)^\| `(.*?)`<br>`(.*?)` \|", prose(ROOT / "docs/broken-stacks.md"))
    explained = {(code, reason) for reason, code in rows}
    assert given and given == explained
