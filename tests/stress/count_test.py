"""`count` on real programs. BACKSTAY_STRESS_SCALE=0.1 makes their inputs smaller."""

import os
import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import ROOT, backstay, folded, run
from support.counts import CACHES, assert_same_at_each_address, needs_translator, ours, theirs

pytestmark = [needs_translator, pytest.mark.timeout(3600)]

SCALE = float(os.environ.get("BACKSTAY_STRESS_SCALE", 1))
REPEATS = 20


def gzip():
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshr", k=chance.randint(2, 9))) for _ in range(3000)]
    Path("text").write_text(" ".join(chance.choices(words, k=int(300_000 * SCALE))))
    return [shutil.which("gzip"), "-9", "-n", "-c", "text"]


def sqlite3():
    query = (ROOT / "bench/query.sql").read_text().replace("1200000", str(int(40_000 * SCALE)))
    return [shutil.which("sqlite3"), ":memory:", query.partition("\n")[2]]


def cc1():
    functions = (
        f"int f{n}(int *p, int n) {{ while (n--) p[n] += n % {n + 2}; return *p; }}"
        for n in range(int(100 * SCALE))
    )
    Path("source.c").write_text("\n".join(functions))
    compiler = run("gcc", "-print-prog-name=cc1").stdout.strip()
    return [compiler, "-quiet", "-nostdinc", "-O2", "source.c", "-o", "-"]


def library_of(command, name):
    listing = subprocess.check_output(["ldd", command], text=True).split()
    return next(Path(word).resolve() for word in listing if f"/{name}" in word)


@pytest.mark.parametrize("make", [gzip, sqlite3])
def test_counts_and_misses_equal_those_of_callgrind(make):
    command = make()
    # Valgrind adds a library to the program, whose loading misses too.
    [added] = Path("/usr/libexec/valgrind").glob("vgpreload_core-amd64-*.so")
    same = {**os.environ, "LD_PRELOAD": str(added)}
    one = ours(*command, flags=CACHES, timeout=3000, env=same)
    other = theirs(*command, flags=CACHES, timeout=3000)
    binary = library_of(command[0], "libsqlite3") if make is sqlite3 else command[0]
    print(assert_same_at_each_address(one, other, binary), "addresses are equal")
    misses = {"first level": ["I1mr", "D1mr", "D1mw"], "last level": ["ILmr", "DLmr", "DLmw"]}
    ratios = {
        level: sum(one.total[event] for event in events)
        / sum(other.total[event] for event in events)
        for level, events in misses.items()
    }
    print(ratios, one.total, other.total, sep="\n")
    assert ratios == pytest.approx(dict.fromkeys(misses, 1), rel=0.01)


@pytest.mark.parametrize("make", [gzip, sqlite3, cc1])
def test_counts_under_load_are_identical(make):
    command = make()
    plain = run(*command).stdout

    def once(number):
        flags = "--fixed-random", "-o", f"{number}.data"
        assert backstay("count", *flags, "--", *command, timeout=3000).stdout == plain
        return folded(f"{number}.data")

    with ThreadPoolExecutor(2 * len(os.sched_getaffinity(0))) as pool:  # they are each other's load
        first, *others = pool.map(once, range(REPEATS))
    print(f"{first.total} instructions")
    assert [other.total for other in others] == [first.total] * len(others)
    assert all(other == first for other in others)
