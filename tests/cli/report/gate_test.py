"""The verdict of `diff --threshold`, and what reports say of exact counts and of a run's end."""

import json
import math
import random
import re
import signal
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest
from support import BACKSTAY, backstay
from support.profiles import Described, Profile

STATUSES = {"passed": 0, "failed": 1, "cannot-tell": 3}
CRASH = 128 + signal.SIGSEGV
WORK = {"main a": 9000, "main b": 9000, "main c": 9000}


def sampled(path, weights, **ending):
    profile = Profile()
    for stack, weight in weights.items():
        profile.add(stack, weight)
    return profile.save(path, **ending)


def counted(path, weights, **ending):
    profile = Described({"instructions": {"method": "exact", "times": "none"}})
    for stack, weight in weights.items():
        profile.add(stack, weight, metric="instructions")
    return profile.save(path, **ending)


def judge(threshold, *arguments):
    command = [BACKSTAY, "diff", "--json", "--threshold", *map(str, [threshold, *arguments])]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    result = json.loads(done.stdout)
    assert done.returncode == STATUSES[result["verdict"]]
    assert result["fails"] == (result["verdict"] == "failed")
    return result


def verdict(threshold, *arguments):
    """Also checks that the status, the text, the JSON and the picture agree."""
    result = judge(threshold, *arguments)
    status = STATUSES[result["verdict"]]
    done = backstay("diff", "--svg", "d.svg", "--threshold", threshold, *arguments, status=status)
    assert result["reason"].lower().startswith(result["verdict"].replace("-", " "))
    assert " ".join(done.stdout.split()).endswith(result["reason"])
    assert result["reason"] in " ".join(
        " ".join(ElementTree.parse("d.svg").getroot().itertext()).split()
    )
    assert status or "past the threshold)" not in done.stdout
    return result["verdict"]


def test_any_growth_of_a_count_is_real_and_the_threshold_is_exact():
    old = counted("old", {"a": 10**12})
    assert verdict(0, old, old) == "passed"
    assert verdict(0, old, counted("new", {"a": 10**12 + 1})) == "failed"
    text = backstay("diff", old, "new").stdout
    assert "(+0.00000000010%)" in text and not re.search("noise|drift|sample", text)
    assert verdict(0.1, old, counted("new", {"a": 1001 * 10**9})) == "passed"
    assert verdict(0.1, old, counted("new", {"a": 1001 * 10**9 + 1})) == "failed"


def test_merged_counts_equal_their_runs():
    run = counted("run", {f"main f{n}": 1000 + n for n in range(50)})
    backstay("merge", *[run] * 7, "-o", "sum")
    assert not judge(0, run, "sum")["changed"]


def test_counts_that_vary_among_runs_have_noise():
    runs = [counted(f"r{n}", {"a": n}) for n in (1000, 1100, 900, 1050, 1150, 950)]
    assert verdict(1, *runs[:3], "--vs", *runs[3:]) == "cannot-tell"


@pytest.mark.parametrize("view", ["functions", "stacks"])
@pytest.mark.parametrize("run", [counted, sampled])
@pytest.mark.parametrize(
    "new",
    [
        {"main a": 9000, "main b": 9000, "main renamed": 9000},
        {"renamed a": 9000, "renamed b": 9000, "renamed c": 9010},
        {"main a": 9000, "main b": 4000, "main c": 14000},
        {"main a": 7000, "main b": 7000, "main c": 13000},
        {"main a": 9000, "main b": 9000, "main c": 8000, "main c helper": 1000},
        {"main a": 27000},
    ],
)
def test_cost_that_only_moved_does_not_fail(run, view, new):
    result = verdict(0.1, "--view", view, run("old", WORK), run("new", new))
    # Two functions that shrank alike could as well be a faster machine.
    assert result == ("cannot-tell" if run is sampled and new.get("main a") == 7000 else "passed")


def test_function_fails_only_if_it_adds_to_the_whole():
    old, new = counted("old", WORK), counted("new", {**WORK, "main c": 9900})
    assert verdict(5, old, new) == "failed"
    assert [row["name"] for row in judge(5, old, new)["functions"] if row["fails"]] == ["c"]
    assert verdict(5, "--min", 4, old, new) == verdict(11, old, new) == "passed"
    assert verdict(5, old, counted("new", {**WORK, "main tiny": 100})) == "passed"


def test_growth_that_drift_could_explain_is_not_passed():
    old, new = sampled("old", {"a": 1000}), sampled("new", {"a": 1500})
    assert verdict(5, old, new) == "cannot-tell"
    assert verdict(60, old, new) == verdict(5, new, old) == "passed"
    assert verdict(5, "--drift", 2, old, new) == "failed"
    assert "assumed, not measured" in " ".join(backstay("diff", old, new).stdout.split())


@pytest.mark.parametrize("samples", [30, 1000, 100000])
def test_smallest_growth_that_could_be_found_is_true(samples):
    old = sampled("old", {"a": samples})
    least = judge(0, old, old)["noise"]["least_ratio"]
    for factor, expected in (0.97, "cannot-tell"), (1.03, "failed"):
        new = sampled("new", {"a": round(samples * least * factor)})
        assert judge(0, old, new)["verdict"] == expected


@pytest.mark.parametrize("functions", [2, 4, 30])
def test_smallest_growth_of_one_function_that_could_be_found_is_true(functions):
    weights = {f"f{n}": 12000 // functions for n in range(functions)}
    old = sampled("old", weights)
    least = judge(0, old, old)["noise"]["least_local_ratio"]
    weights["f0"] += round(12000 * (least - 1) * 1.3)
    assert judge(0, old, sampled("new", weights))["verdict"] == "failed"


def test_headline_does_not_call_noise_what_the_rows_call_a_change():
    new = {"main a": 9900, "main b": 9900, "main c": 14000}
    headline = backstay("diff", sampled("old", WORK), sampled("new", new)).stdout.split("\n\n")[1]
    assert "+25.2%" in headline and "can explain" not in headline


@pytest.mark.parametrize("run", [counted, sampled])
@pytest.mark.parametrize(
    "old, new, expected",
    [
        ([0], [CRASH], "failed"),
        ([CRASH], [0], "failed"),
        ([CRASH], [CRASH], "failed"),
        ([0], [1], "failed"),
        ([0], [128 + signal.SIGTERM], "failed"),
        ([0, 0], [0, CRASH, 0], "failed"),
        ([1, 1], [1, 0], "failed"),
        ([0, 1], [0, 1], "failed"),
        ([-1, -1], [-1, CRASH], "failed"),
        ([0], [0, -1], "cannot-tell"),
        ([-1], [0], "cannot-tell"),
        ([-1], [-1, -1], "passed"),
        ([1, 1], [1], "passed"),
        ([128 + signal.SIGTERM], [128 + signal.SIGTERM], "passed"),
    ],
)
def test_runs_must_end_alike(run, old, new, expected):
    old = [run(f"old{n}", WORK, status=status) for n, status in enumerate(old)]
    new = [run(f"new{n}", WORK, status=status) for n, status in enumerate(new)]
    assert verdict(5, *old, "--vs", *new) == expected
    backstay("merge", *old, "-o", "old")
    backstay("merge", *new, "-o", "new")
    backstay("merge", "new", "new", "-o", "new")
    assert judge(5, "old", "new")["verdict"] == expected
    assert ("not be comparable" in backstay("diff", "old", "new").stdout) == (expected != "passed")


def test_profile_that_is_cut_short_is_not_judged():
    whole, part = counted("whole", WORK), counted("part", {"main a": 10}, finished=False)
    assert verdict(5, whole, part) == verdict(5, part, whole) == "cannot-tell"


def test_report_opens_with_how_the_program_died():
    script = "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done; ulimit -c 0; kill -SEGV $$"
    subprocess.run([BACKSTAY, "record", "--", "sh", "-c", script], capture_output=True, timeout=60)
    assert "death by SIGSEGV" in backstay("report").stdout.splitlines()[1]
    caveat = json.loads(backstay("report", "--json").stdout)["trust"]["caveats"][0]
    assert (caveat["kind"], caveat["is_warning"]) == ("died", True)
    for status, words in (3, "exited with status 3"), (255, "status 255."), (168, "signal 40"):
        assert words in backstay("report", counted("run", WORK, status=status)).stdout


def test_counts_are_shown_as_exact():
    profile = Described({"instructions": {"method": "exact", "times": "none"}})
    frame = profile.frame("f", file="f.c", line=1)
    profile.add([frame], 1234567, metric="instructions").totals(cpu_ms=900).save()
    report, annotation = backstay("report").stdout, backstay("annotate", "f").stdout
    assert "1,234,567 instructions, counted exactly" in report
    assert re.search(r"1,234,567 +100% ", annotation)
    assert "sample" not in report + annotation


SHAPES = {
    "one": {"hot": 100},
    "two": {"hot": 30, "other": 70},
    "many": {"hot": 25, "scan": 30, "emit": 15, **{f"small{n}": 1.5 for n in range(20)}},
}


def simulate(shares, change, runs, trials, seed=1):
    """Counts the verdicts at a threshold of 5%, for runs of 5,000 samples on a machine that drifts
    as far as `--drift` assumes. `change` adds to the shares of the new side."""
    chance = random.Random(seed)

    def run(path, shares):
        scale = 50 * chance.lognormvariate(0, 0.2 / math.sqrt(2))
        means = {f"main {name}": scale * share for name, share in shares.items() if share}
        return sampled(path, {k: round(chance.gauss(n, math.sqrt(n))) for k, n in means.items()})

    changed = {name: shares.get(name, 0) + change.get(name, 0) for name in {**shares, **change}}
    verdicts = Counter()
    for _ in range(trials):
        old = [run(f"old{n}", shares) for n in range(runs)]
        new = [run(f"new{n}", changed) for n in range(runs)]
        verdicts[judge(5, *old, "--vs", *new)["verdict"]] += 1
    return verdicts


@pytest.mark.plain
@pytest.mark.parametrize("runs", [1, 5])
@pytest.mark.parametrize(
    "shape, change",
    [
        ("one", {}),
        ("many", {}),
        ("many", {"hot": -25, "renamed": 25}),
        ("many", {"hot": 10, "scan": -10}),
        ("two", {"hot": 15, "other": -15}),
    ],
)
def test_build_whose_total_held_seldom_fails(shape, change, runs):
    assert simulate(SHAPES[shape], change, runs, 80)["failed"] <= 2


@pytest.mark.plain
@pytest.mark.parametrize("shape, growth, runs", [("one", 75, 1), ("one", 25, 5), ("many", 15, 1)])
def test_growth_that_could_be_found_seldom_passes(shape, growth, runs):
    verdicts = simulate(SHAPES[shape], {"hot": growth}, runs, 80)
    assert verdicts["passed"] <= 4 and verdicts["failed"] >= 16
