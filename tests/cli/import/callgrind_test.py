"""Importing Callgrind's format, which has calls but no stacks."""

import random
import re
from collections import Counter

import pytest
from support import backstay, build, folded, run
from support.importing import costs, imported, metrics
from support.profiles import Profile

ESTIMATED = "[broken: callers estimated from a call graph];"


def annotated(*flags):
    """By function, the cost of the first event that is shown."""
    text = run("callgrind_annotate", "--threshold=100", "--auto=no", *flags, "out").stdout
    sums = Counter()
    for cost, name in re.findall(r"^ *([\d,]+) \(.*?%\)  [^:\n]*:(.*?)(?: \[[/?].*)?$", text, re.M):
        sums[name] += int(cost.replace(",", ""))
    return sums


@pytest.mark.plain
def test_totals_are_those_of_callgrind_annotate():
    program = build("import/sorts.c", "-g", "-O0")
    flags = (
        "--dump-instr=yes",
        "--collect-jumps=yes",
        "--branch-sim=yes",
        "--callgrind-out-file=out",
    )
    run("valgrind", "-q", "--tool=callgrind", *flags, program)
    assert "warning" not in backstay("import", "out").stderr
    for metric, event in ("instructions", "Ir"), ("Bc", "Bc"):
        ours = {name: own for name, (own, _) in costs("--metric", metric).items() if own}
        assert ours == annotated(f"--show={event}", f"--sort={event}") and len(ours) > 50
    ours, theirs = costs(), annotated("--inclusive=yes", "--show=Ir")
    for name in "main", "sort_few", "sort_many", "sort", "compare":
        assert ours[name][1] == theirs[name] > 0


def graph_of(stacks):
    """What a profiler of calls keeps of the stacks."""
    own, calls = Counter(), Counter()
    for stack, cost in stacks.items():
        own[stack[-1]] += cost
        for call in zip(stack, stack[1:]):
            calls[call] += cost
    text = "events: Cost\n" + "".join(f"fn={name}\n1 {cost}\n" for name, cost in own.items())
    text += "".join(f"fn={a}\ncfn={b}\ncalls=1 1\n2 {cost}\n" for (a, b), cost in calls.items())
    return text, own, calls


@pytest.mark.parametrize("seed", range(30))
def test_only_what_the_graph_proves_is_shown_as_a_fact(seed):
    rng, truth, recurs = random.Random(seed), Counter(), seed % 3 == 0
    for _ in range(rng.randint(2, 25)):
        count = rng.randint(0, 4)
        names = (
            rng.choices("abcdefg", k=count) if recurs else sorted(rng.sample("abcdefghijk", count))
        )
        truth[("main", *names)] += rng.choice([1, 1000, 10**7]) * rng.randint(1, 99)
    text, own, calls = graph_of(truth)
    imported(text)
    ours = Counter()
    for stack, cost in folded().items():
        frames = tuple(stack.removeprefix(ESTIMATED).split(";"))
        ours[frames] += cost
        assert stack.startswith(ESTIMATED) or cost <= truth[frames]
    _, our_own, our_calls = graph_of(ours)
    assert our_own == own and set(our_calls) <= set(calls)
    assert recurs or our_calls == calls
    assert all(frames[0] == "main" for frames in ours)


def test_a_shared_function_is_split_in_proportion_and_says_so():
    stacks = {"m a s x": 300, "m b s y": 100, "m a leaf": 5, "m b leaf": 7}
    imported(graph_of({tuple(stack.split()): cost for stack, cost in stacks.items()})[0])
    guesses = {"m;a;s;x": 225, "m;a;s;y": 75, "m;b;s;x": 75, "m;b;s;y": 25}
    assert folded() == {
        "m;a;leaf": 5,
        "m;b;leaf": 7,
        **{ESTIMATED + k: n for k, n in guesses.items()},
    }
    assert "callers estimated" in backstay("report").stdout


COMPRESSED = """# callgrind format
positions: instr line
events: Ir Dr
ob=(1) /a
fl=(1) a.c
fn=(1) main
0x10 20 5
jfi=(2) b.h
jump=1 +8 3
+2 *
fi=(2)
+4 -17 6 1
fe=(1)
cob=(2) /lib
cfi=(3) c.c
cfn=(2) f
calls=2 0x90 7
* +18 40 2
cfn=(3) f
calls=1 +9 30
* * 3
fn=(3)
+9 30 3 .
ob=(2)
fl=(3)
fn=(2)
0x90 7 40 2
totals: 54 3

part: 2
events: Dr Ir
fn=(2)
0x90 8 4 100
totals: 100
"""


def test_compressed_names_and_positions_in_several_parts():
    assert "warning" not in imported(COMPRESSED)
    assert folded() == {"main": 11, "main;f": 43, "f": 100}
    assert folded("--metric", "Dr") == {"main": 1, "main;f": 2, "f": 4}
    assert folded("--binary", "lib").total == 140
    assert re.search(r" 6 +main \(b\.h:3", backstay("report", "--by", "line").stdout)
    assert "but 'totals:' says 155" in imported(COMPRESSED.replace("totals: 54", "totals: 55"))


def test_xdebugs_dialect():
    head = "version: 1\ncreator: xdebug 3.2\ncmd: /x.php\npositions: line\n\n"
    head += "events: Time_(10ns) Memory_(bytes)\n\n"
    body = "fl=(1) php:internal\nfn=(1) php::trim\n3 7 -8\n\nfl=(1)\nfn=(1)\n3 2 0\n\n"
    body += "fl=(2) /x.php\nfn=(2) {main}\n1 50 9\n" + "".join(
        f"cfl=(1)\ncfn=(1)\ncalls=1 0 0\n3 {cost} 0\n" for cost in (7, 2)
    )
    assert "Memory is left out" in imported(head + body + "\nsummary: 61 4000\n")
    assert metrics() == ["Time"] and folded() == {"{main}": 500, "{main};php::trim": 90}


def test_pyprof2calltrees_dialect():
    text = "event: ns : Nanoseconds\nevents: ns\nsummary: 9\nfl=a.py\nfn=run\n4 1000\ncfl=b.py\n"
    imported(text + "cfn=run\ncalls=3 8\n4 1999\n\nfl=b.py\nfn=run\n8 2000\n")
    assert metrics() == ["time"] and folded() == {"run": 1000, "run;run": 2000}


def test_costs_without_calls_have_no_stacks():
    imported("desc: I1 cache: 64 B\ncmd: x\nevents: Ir\nfl=a.c\nfn=f\n1 2\nsummary: 2\n")
    assert folded() == {"[broken: no stack recorded];f": 2}


def test_an_export_comes_back_the_same():
    profile = Profile()
    profile.add(["main", "a", profile.frame("sys", binary="[kernel]", kind="kernel")], 7)
    profile.add(["main", "b"], 2).add(["main"], 1).add(["x", "y"], 4, "why").save("first.data")
    text = backstay("export", "--format", "callgrind", "first.data").stdout
    assert "warning" not in imported(text)
    assert metrics() == ["samples"] and folded() == folded("first.data")
    assert "truncated" in imported(text[: text.rindex("totals:")])


@pytest.mark.plain
def test_a_graph_with_endless_paths_takes_bounded_work():
    text, depth = "events: Cost\n", 3000
    for level in range(depth):
        for side in "ab":
            text += f"fn={side}{level}\n1 {10**6}\n"
            cost = (depth - 1 - level) * 10**6 // 2
            text += "".join(f"cfn={to}{level + 1}\ncalls=1 1\n1 {cost}\n" for to in "ab" if cost)
    assert f"{2 * depth * 10**6:,} Cost" in imported(text, timeout=100)


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("events: A\nfn=(4)\n", "line 2: the name (4) has not been defined"),
        ("events: A\nfn=f\n1 2 3\n", "line 3: it has more costs than"),
        ("events: A\nfn=f\n1 1,234\n", "not '1,234'"),
        ("events: A\nfn=f\ncalls=1 1\n", "before any 'cfn='"),
        ("events: A\nfn=f\ncfn=g\ncalls=1 1\nfn=g\n", "must have the call's cost"),
        (f"events: A\nfn=f\n1 {2**62}\n2 {2**62}\n", "add up to more than"),
        ("version: 2\nevents: A\n", "only version 1"),
        ("# callgrind format\n", "has no line 'events:'"),
        ("events: A\nWhat?\n", "'What?' is no line"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused(text, complaint):
    assert complaint in imported(text, status=2)
