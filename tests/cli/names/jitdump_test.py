"""Generated code whose addresses are reused. What it calls says which function it was."""

import re
import shutil

import pytest
from support import PERF_RECORD, backstay, build, folded, record, run
from support.running import report


def callers(stacks):
    return {found.groups() for s in stacks if (found := re.search(r";([^;]+);work_(.)", s))}


@pytest.mark.parametrize("sampler", ["perf", "signal"])
def test_each_sample_has_the_name_of_its_time(sampler):
    stacks = record(build("names/reused_code.c"), flags=["--sampler", sampler])
    assert callers(stacks) == {("made_a", "a"), ("made_b", "b")}
    stacks.assert_callers(r"^_start;.*;main;made_.;work_.;")
    backstay("merge", "-o", "merged.data", "backstay.data", "backstay.data")
    assert callers(folded("merged.data")) == callers(stacks)


def test_a_bad_dump_is_named_and_not_used():
    assert callers(record(build("names/reused_code.c"), "junk")) == {("[jit]", "a"), ("[jit]", "b")}
    assert re.search(r"not using \S+/jit-\d+\.dump: it is not a jitdump", str(report()))


@pytest.mark.parametrize("clock, names", [(["-k", "mono"], "made_{}"), ([], "[jit]")])
def test_an_import_needs_the_runtimes_clock(clock, names):
    perf = [*PERF_RECORD, "--no-buildid-cache", "-e", "cpu-clock:u", "-F500"]
    run(
        *perf,
        *clock,
        "-o",
        "perf.data",
        "--call-graph",
        "dwarf",
        "--",
        build("names/reused_code.c"),
    )
    errors = backstay("import", "perf.data").stderr
    assert callers(folded()) == {(names.format(work), work) for work in "ab"}
    assert ("no clock in common" in errors) == (not clock)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_node():
    script = """
        function spin(n) { let x = 0; for (let i = 0; i < n; i++) x = x * 31 + i | 0; return x; }
        while (process.cpuUsage().user < 500000) spin(1e6);"""
    assert record("node", "--perf-prof", "-e", script).share(r";\w+:.spin\b") > 0.3
