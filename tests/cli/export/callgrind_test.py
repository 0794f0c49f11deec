"""The callgrind export, as callgrind_annotate reads it."""

import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from support import backstay, run
from support.callgrind import read_calls
from support.profiles import Profile, Trace
from support.watching import ALL

COSTS_AND_NAME = re.compile(r"^([\d,. ]+) (PROGRAM TOTALS|[^ :]+:.*?)(?: \[/.*\]| \[\?+\])?$", re.M)


def export(*flags):
    backstay("export", "--format", "callgrind", "-o", "out", *flags)
    return Path("out").read_text()


def annotate(*flags):
    result = run("callgrind_annotate", "--threshold=100", "--show-percs=no", *flags, "out")
    assert result.stderr == ""
    return result.stdout


def costs(*flags):
    """By function, without the markers above the stacks and those that cost nothing."""
    found = {}
    for numbers, name in COSTS_AND_NAME.findall(annotate("--auto=no", *flags)):
        values = [int(word.replace(",", "").replace(".", "0")) for word in numbers.split()]
        if any(values) and ":[" not in name:
            assert found.setdefault(name.split(":", 1)[-1], values) is values
    return found


def assert_totals_are_those_of_the_report(metrics, *flags):
    export(*flags)
    reports = [backstay("report", "--json", "--metric", name, *flags).stdout for name in metrics]
    for key, inclusive in ("own", "no"), ("total", "yes"):
        ours = {}
        for column, report in enumerate(map(json.loads, reports)):
            weights = {function["name"]: function[key] for function in report["functions"]}
            weights["PROGRAM TOTALS"] = report["selection"]["weight"]
            for name in filter(weights.get, weights):
                ours.setdefault(name, [0] * len(metrics))[column] = weights[name]
        assert len(ours) > 4
        assert costs(f"--inclusive={inclusive}") == ours


@pytest.mark.parametrize("flags", [(), ("--by-thread",), ("--function", "a")])
def test_a_recursive_trace_gives_our_totals(flags):
    generator, trace, pairs = random.Random(1), Trace(), Counter()
    entries = {name: trace.frame(name, file=f"{name}.c", binary=f"/{name}") for name in "abcde"}
    for _ in range(300):
        names = generator.choices("abcde", k=generator.randint(1, 6))
        calls, thread = generator.randint(1, 9), (1, generator.randrange(2), "p", "t")
        trace.count([entries[name] for name in names], calls, generator.randrange(99), thread)
        pairs[("[root]", *names)[-2:]] += calls
    trace.save()
    assert_totals_are_those_of_the_report(["calls", "time"], *flags)
    if not flags:
        calls = read_calls("out").items()
        assert {(call.caller.name, call.callee.name): n for call, n in calls} == pairs
        assert all(call.callee.file == call.callee.name for call, _ in calls)


def test_samples_with_inlined_code_and_broken_stacks_give_our_totals():
    generator, profile = random.Random(2), Profile()
    frames = [
        profile.frame(*generator.choices("abcdef", k=generator.randint(1, 3)), file="x.c", line=i)
        for i in range(20)
    ]
    for _ in range(300):
        stack = generator.choices(frames, k=generator.randint(1, 5))
        profile.add(stack, generator.randint(1, 9), broken=generator.choice(["", "lost"]))
    profile.save()
    assert_totals_are_those_of_the_report(["samples"])


def test_the_fullest_recording_keeps_all_its_metrics():
    backstay("record", *ALL, "ls")
    metrics = json.loads(backstay("report", "--json").stdout)["recording"]["metrics"]
    assert len(re.findall("^event: ", export(), re.M)) == len(metrics) > 14


def test_samples_are_not_passed_off_as_calls():
    Profile().add("main f", 500).save()
    export()
    assert set(read_calls("out").values()) == {1}
    assert "Sampling counts no calls" in annotate()


def test_calls_stand_at_their_lines():
    Path("m.c").write_text("int main() {\n  first();\n  second();\n}\nvoid f() {}\n")
    trace = Trace()
    main, first, second = (trace.frame("main", file="m.c", line=line) for line in (1, 2, 3))
    f, outside = trace.frame("f", file="m.c", line=5), trace.frame("qsort", file="q.c", line=4)
    trace.count([main], 1, 7).count([main, (f, first)], 2, 20).count([main, (f, second)], 3, 30)
    trace.count([main, (f, outside)], 4, 40).save()
    export("--metric", "time")
    calls = {(call.site, call.target): n for call, n in read_calls("out").items()}
    assert calls == {("0", "1"): 1, ("2", "5"): 2, ("3", "5"): 3, ("0", "5"): 4}
    assert re.search(r"first\(\);\n *20 +2 +=> m.c:f \(2x\)", annotate())


def test_odd_names_stay_text_and_are_spelled_once():
    names = ["a\nfn=b", "(7) c", "\udcff\x1b[2J", "totals: 9", " "]
    trace = Trace()
    for name in names:
        frame = trace.frame(name, file="f.c\nfl=x", binary="/bin\ncalls=1")
        trace.count([frame, frame], 2, 3)
    trace.save()
    assert export().count("a fn=b") == 1
    shown = ["a fn=b", "(7) c", "\ufffd\ufffd[2J", "totals: 9", "???"]
    found = re.findall(r"^ *2 +3 +f.c fl=x:(.*) \[/bin calls=1\]$", annotate(), re.M)
    assert sorted(found) == sorted(shown)


def test_functions_that_share_only_a_name_do_not_share_a_number():
    profile = Profile()
    for file, binary in ("a.c", "/bin/prog"), ("b.c", "/bin/prog"), ("a.c", "/lib/other.so"):
        profile.add(["main", profile.frame("init", file=file, binary=binary)])
    profile.save()
    assert len(set(re.findall(r"^c?fn=\((\d+)\) init$", export(), re.M))) == 3
