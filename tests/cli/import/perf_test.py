"""Importing what perf really records. perf's own reading of the file is the truth."""

import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support import BACKSTAY, PERF_RECORD, backstay, build, folded, run
from support.running import eventually, report

RECORD = [*PERF_RECORD, "-F", "999"]
DWARF = ["--call-graph", "dwarf"]
HASHING = r"^_start;.*;main;hash_file;hash_blocks(;|$)"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


def hasher(*flags):
    return build("import/hash.c", "cfi/hash.S", *flags)


def perf_record(*flags, work=("hash", 300), events="cpu-clock:u", cached=False):
    cache = [] if cached else ["--no-buildid-cache"]
    run(*RECORD, *cache, "-o", "perf.data", "-e", events, *flags, "--", "./prog", *work)


def perf_samples(path="perf.data"):
    """The period, event and function of each."""
    text = run("perf", "script", "-i", path, "-G", "-F", "period,event,ip,sym").stdout
    samples = re.findall(r"^ *(\d+) +([\w-]+)\S*: +\w+ (.*)$", text, re.MULTILINE)
    return [(int(period), event, name) for period, event, name in samples]


def leaves(stacks):
    totals = Counter()
    for stack, weight in stacks.items():
        totals[stack.rpartition(";")[2]] += weight
    return totals


def assert_every(stacks, having, pattern):
    """Some stacks have the one, and all of those match the other, wherever the samples fell."""
    chosen = [stack for stack in stacks if re.search(having, stack)]
    assert chosen and [stack for stack in chosen if not re.search(pattern, stack)] == []


def test_stacks_are_whole_where_perfs_own_are_not():
    hasher()
    perf_record(*DWARF)
    theirs = run("perf", "script", "--no-inline", "-F", "ip,sym").stdout.split("\n\n")
    hashing = [stack for stack in theirs if "hash_blocks" in stack]
    assert hashing and not any("_start" in stack for stack in hashing)
    assert "whole stacks" in backstay("import", "perf.data").stderr
    stacks = folded()
    assert stacks.total == len(perf_samples())
    assert sum(n for stack, n in stacks.items() if re.search(HASHING, stack)) == len(hashing)
    assert_every(stacks, r"hash_|\bmain\b", "^_start;")
    assert report()["recording"]["command"] == "./prog hash 300"


@pytest.mark.parametrize(
    "scene, reason",
    [("hollow", "stack copy ended early"), ("huge", "large stack, past perf's copy")],
)
def test_a_copy_that_ends_early_says_why(scene, reason):
    build("record/large_stacks.c")
    perf_record("--call-graph", "dwarf,65528", work=[scene])
    backstay("import", "perf.data")
    assert_every(folded(), "long_burn", rf"^\[broken: {reason}\];{scene}_frame;long_burn")


def test_each_event_is_a_metric_of_its_periods_also_when_compressed():
    hasher()
    perf_record("-z", *DWARF, work=("pages", 200), events="cpu-clock:u,page-faults:u")
    backstay("import", "perf.data")
    samples = perf_samples()
    assert report()["recording"]["metrics"] == ["samples", "cpu-clock", "page-faults"]
    for metric in "cpu-clock", "page-faults":
        periods = [period for period, event, _ in samples if event == metric]
        assert folded("--metric", metric).total == sum(periods) > len(periods)
    assert_every(folded("--metric", "page-faults"), "__memset", "^_start;.*;main;touch_pages;")


def test_a_pipe_is_read_as_it_comes_and_the_vdso_is_walked():
    hasher()
    command = " ".join([*RECORD, *DWARF, "-e cpu-clock:u -o - ./prog clocks 200"])
    run("sh", "-c", f'{command} | tee perf.data | "$0" import -', BACKSTAY)
    assert folded().total == len(perf_samples())
    assert_every(folded(), "clock_gettime|vdso", "^_start;.*;main;(read_clocks|clock)")
    assert "[vdso]" in {function["binary"] for function in report()["functions"]}


def test_call_chains_are_taken_as_they_are_and_not_called_whole():
    hasher("-fno-omit-frame-pointer")
    perf_record("-g", work=("pages", 200), events="page-faults:u")
    backstay("import", "perf.data")
    assert folded().total == sum(period for period, _, _ in perf_samples())
    # memset keeps no frame pointer, and so hides its caller.
    assert_every(folded(), "__memset", r"^\[broken: call chain not known to be whole\];.*main;__m")
    assert "taken as they are" in backstay("report").stdout


def test_samples_without_stacks_have_their_functions():
    hasher()
    perf_record(work=("hash", 150))
    backstay("import", "perf.data")
    count = sum(name == "hash_blocks" for _, _, name in perf_samples())
    assert folded()["[broken: no stack recorded];hash_blocks"] == count > 0


def test_kernel_frames_have_perfs_names():
    if os.geteuid() != 0:
        pytest.skip("only root may sample the kernel")
    hasher()
    perf_record(*DWARF, work=("pages", 300), events="cpu-clock")
    backstay("import", "perf.data")
    name, count = Counter(name for _, _, name in perf_samples()).most_common(1)[0]
    ours = leaves(folded())
    assert ours[f"{name}_[k]"] + ours[name] == count
    assert folded().share(r"^_start;.*;main;touch_pages;.*\w_\[k\]$") > 0


@pytest.mark.parametrize("flags", [[], ["--no-buildid"], ["--buildid-mmap"]], ids=str)
@pytest.mark.parametrize("in_place", [False, True])
def test_a_changed_binary_is_never_used(flags, in_place):
    program = hasher()
    other = build("import/hash.c", "cfi/hash.S", "-Dhash_file=impostor", "-O1", output="other")
    perf_record(*DWARF, *flags, work=("hash", 60))
    backstay("import", "perf.data")
    assert_every(folded(), "hash_blocks", HASHING)
    hashing = leaves(folded())["hash_blocks"]
    if not in_place:
        program.unlink()
    eventually(
        lambda: Path("other").touch() or other.stat().st_mtime > Path("perf.data").stat().st_mtime
    )
    shutil.copy(other, program)
    assert re.search(
        f"warning: {program} (has changed|is not known)", backstay("import", "perf.data").stderr
    )
    assert folded().share(r"hash_|impostor|\bmain") == 0
    assert folded()["[broken: binary not readable];prog"] >= hashing


def test_a_deleted_binary_is_found_in_perfs_cache():
    program = hasher()
    perf_record(*DWARF, work=("hash", 100), cached=True)
    program.unlink()
    assert "warning" not in backstay("import", "perf.data").stderr
    assert_every(folded(), "hash_blocks", HASHING)
    assert str(program) in {function["binary"] for function in report()["functions"]}


def test_a_killed_perf_leaves_samples_that_are_imported():
    hasher()
    command = [*RECORD, *DWARF, "-o", "perf.data", "-e", "cpu-clock:u", "./prog", "hash", "60000"]
    with subprocess.Popen(command, process_group=0) as perf:
        try:
            eventually(
                lambda: Path("perf.data").exists() and Path("perf.data").stat().st_size > 10**6
            )
        finally:
            os.killpg(perf.pid, signal.SIGKILL)
    assert "perf was killed" in backstay("import", "perf.data").stderr
    assert_every(folded(), "hash_blocks", HASHING)
    assert not report()["trust"]["is_finished"]
