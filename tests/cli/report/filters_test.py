"""The filters that report, export and diff share, and the room that caveats take."""

import itertools
import json
import re
import shutil
from pathlib import Path

import pytest
from support import backstay
from support.mixed_stacks import mixed_profile, shown, summed
from support.profiles import (
    METRIC,
    MAIN_THREAD,
    MILLISECOND,
    SAMPLE,
    THREAD,
    Profile,
    Signed,
    Trace,
)
from support.running import report

BINARIES = {"p1": "1.py", "p2": "2.py", "n1": "lib1.so", "n2": "lib2.so", "s": "[state]"}


def stacks_of(*flags):
    text = backstay("export", "--format", "folded", *flags).stdout.replace("_[py]", "")
    lines = [line.rpartition(" ") for line in text.splitlines()]
    return {tuple(stack.split(";")): int(weight) for stack, _, weight in lines}


def by_binary(stack):
    return tuple(name for name, _ in itertools.groupby(BINARIES.get(f, "python3") for f in stack))


def by_line(stack):
    return tuple(f"{name} ({name[1]}.py:3)" if name[0] == "p" else name for name in stack)


def running(stack):
    return stack[-2] if stack[-1] == "s" else stack[-1]


@pytest.mark.parametrize(
    "flags, change",
    [
        ("--without p1 --without n2", lambda s: not {"p1", "n2"} & set(s) and s),
        ("--binary lib2.so", lambda s: running(s) == "n2" and s),
        ("--binary /app/*", lambda s: running(s)[0] == "p" and s),
        ("--callees p2", lambda s: "p2" in s and s[s.index("p2") :]),
        ("--by binary", by_binary),
        ("--by line", by_line),
    ],
)
def test_report_export_and_diff_choose_alike(flags, change):
    profile, stacks = mixed_profile(2)
    flags = [*flags.split(), "--frames", "mixed", profile.save()]
    unwanted = {"p1", "n2"} if "--without" in flags else set()
    expected = summed(stacks, lambda s: not unwanted & set(s) and change(shown(s, "mixed")))
    assert stacks_of(*flags) == expected
    own = summed(expected, lambda stack: stack[-1])
    assert {each["name"]: each["own"] for each in report(*flags)["functions"] if each["own"]} == own
    compared = json.loads(backstay("diff", "--json", *flags, flags[-1]).stdout)["functions"]
    costs = {each["name"]: each["own"]["new"] / MILLISECOND for each in compared}
    assert {name: cost for name, cost in costs.items() if cost} == pytest.approx(own)


def test_inlined_functions_can_be_folded_or_start_a_tree():
    profile = Profile()
    inlining = profile.frame("print", "pad", "fill")
    profile.add(["main", inlining], 2).add([inlining, "copy"], 3, broken="no frames").save()
    assert stacks_of("--no-inlines") == {
        ("main", "print"): 2,
        ("[broken: no frames]", "print", "copy"): 3,
    }
    assert stacks_of("--callees", "pad") == {("pad", "fill"): 2, ("pad", "fill", "copy"): 3}
    assert re.search(
        r"100% +pad .*\n 100% +40.0% +fill", backstay("report", "--callees=pad").stdout
    )


def test_a_function_to_leave_out_need_be_in_only_one_side_of_a_diff():
    old = Profile().add("main", 200).save("old.data")
    new = Profile().add("main", 200).add("main log", 900).save("new.data")
    assert not json.loads(backstay("diff", "--json", "--without", "log", old, new).stdout)[
        "changed"
    ]
    assert "nearest: 'log'" in backstay("diff", "--without", "lgo", old, new, status=2).stderr


def test_a_range_of_time_has_its_start_and_not_its_end():
    profile = Profile()
    for millisecond in range(1, 7):
        profile.add(f"f{millisecond}")
    profile.save()
    for text, wanted in ("0.002-0.004", "23"), ("5ms-", "56"), ("-0.002s", "1"):
        assert list(stacks_of("--time", text)) == [(f"f{digit}",) for digit in wanted]
    text = backstay("report", "--time", "2ms-5ms").stdout
    assert "6 samples" in text and "Showing 50.0% of the samples: from 2.00 ms to 5.00 ms" in text


@pytest.mark.parametrize(
    "text", ["", "3", "3-2", "1-1", "-0", "a-b", "1-2x", "1--2", "1e30-", ".-"]
)
def test_a_bad_range_is_refused(text):
    assert "--time takes" in backstay("report", "--time", text, status=2).stderr


def test_a_trace_has_neither_moments_nor_lines():
    Trace().count("main").save()
    assert "only sums of calls" in backstay("report", "--time", "1-2", status=2).stderr
    assert "--view sites" in backstay("report", "--by", "line", status=2).stderr


def test_spans_are_cut_to_a_range_and_idle_ones_can_be_hidden():
    profile = Profile(metrics=())
    profile.record(METRIC, "wall", "nanoseconds")
    states = ["[sleeping in poll]", "[blocked in fsync]", "[waiting for a CPU]", "[stopped]"]
    for number, state in enumerate(states):
        profile.node(None, profile.frame(state, binary="[state]", kind="unknown"))
        thread = profile.number(THREAD, *MAIN_THREAD)
        profile.record(SAMPLE, Signed(10**6 * (number > 0)), 0, thread, 0, 0, 10**9)
    profile.save()
    assert stacks_of("--time", "0.75-1.5") == {(states[0],): 250e6, (states[1],): 500e6}
    assert stacks_of("--no-idle") == {(states[1],): 1e9, (states[2],): 1e9}


def test_caveats_take_three_lines_with_warnings_first_and_the_rest_is_a_flag_away():
    profile = Profile().totals(cpu_ms=1000, lost_samples=1, throttles=2).note("long " * 30)
    profile.add("main", 900).add("f", 100, broken="no unwind information").save()
    above = backstay("report", "--width", "60").stdout.split("\n\n")[1].splitlines()
    assert above == [
        "! 10.0% of the stacks are broken: no unwind information.",
        "! Times that the kernel paused sampling because the rate wa…",
        "  And 2 more: see --caveats.",
    ]
    everything = " ".join(backstay("report", "--caveats").stdout.split())
    assert all(each["text"].strip() in everything for each in report()["trust"]["caveats"])
    shutil.copy("backstay.data", "copy.data")
    runs = ["backstay.data", "copy.data"]
    assert backstay("diff", *runs).stdout.count("\n! ") == 3
    assert backstay("diff", "--caveats", *runs).stdout.count("\n! ") == 4


def test_a_profile_that_is_compared_with_itself_has_each_caveat_once():
    Profile().add("main", 900).add("f", 100, broken="no unwind information").save()
    text = backstay("diff", "--svg", "diff.svg", "backstay.data", "backstay.data").stdout
    for output in text, Path("diff.svg").read_text():
        assert output.count("of the stacks are broken") == 1
