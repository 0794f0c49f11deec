"""Python's own tests of signals, processes, waits and threads must not notice backstay."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import BACKSTAY, folded, run

pytestmark = pytest.mark.timeout(3600)

PARTS = (
    "signal subprocess select poll epoll selectors threading eintr resource faulthandler".split()
)
MODES = {
    "perf": ["record", "--sampler", "perf"],
    "wall": ["record", "--wall"],
    "signal": ["record", "--sampler", "signal"],
    "watch": ["record", "--heap", "--locks", "--io"],
    "trace": ["trace", "--patch"],
    "count": ["count"],
}

# Each level passes through C, which makes about 280 KB of stack.
ON_A_LARGE_STACK = """
from test.libregrtest import main

def descend(depth):
    return sorted([depth - 1], key=descend) if depth else main()

descend(100)
"""


def verdicts(folder, *prefix):
    """What became of each test: nothing if it passed, or the kinds of its remarks."""
    results, script = Path(folder, "results.xml").resolve(), Path(folder, "suite.py").resolve()
    script.write_text(ON_A_LARGE_STACK)
    parts = [f"test_{part}" for part in PARTS]
    command = "/usr/bin/python3", script, "--junit-xml", results, *parts
    run(*prefix, *command, status=None, timeout=3000)
    return {
        case.get("name"): {remark.tag for remark in case} & {"skipped", "failure", "error"}
        for case in ElementTree.parse(results).iter("testcase")
    }


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    found = verdicts(tmp_path_factory.mktemp("plain"))
    assert sum(not remarks for remarks in found.values()) > 500
    return found


@pytest.mark.parametrize("mode", MODES)
def test_the_results_are_those_of_a_plain_run(plain, mode):
    assert verdicts(".", BACKSTAY, *MODES[mode], "--") == plain
    print(f"{len(plain)} tests")
    if mode == "perf":
        assert any(s.startswith("_start;") and s.count(";") > 500 for s in folded())
