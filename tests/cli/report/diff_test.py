"""The statistics are tested on seeded, made-up runs; `./dev bench diff` tries real ones."""

import json
import math
import random
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import backstay, build
from support.profiles import METRIC, Profile, Trace

SHARES = {"scan": 30, "parse": 25, "emit": 15, **{f"small{n}": 0.5 for n in range(60)}}


def diff(*arguments, **options):
    return json.loads(backstay("diff", "--json", *arguments, **options).stdout)


def changes(result, cost="own"):
    rows = result.get("functions", result.get("stacks"))
    return {row["name"]: row[cost]["change"] for row in rows if row[cost]["change"] != "none"}


def save(path, weights, **options):
    profile = Profile(**options)
    for stack, weight in weights.items():
        profile.add(stack, weight)
    return profile.save(path)


def sampled(path, chance, samples=20000, slower=1.0, drift=0.1, period_ms=1):
    """A run on a machine of its own speed, in which `parse` may do more work."""
    scale = samples / 100 * chance.lognormvariate(0, drift) / period_ms
    means = {f"main {name}": scale * share for name, share in SHARES.items()}
    means["main parse"] *= slower
    counts = {stack: round(chance.gauss(mean, math.sqrt(mean))) for stack, mean in means.items()}
    return save(path, {stack: n for stack, n in counts.items() if n > 0}, period_ms=period_ms)


@pytest.mark.plain
def test_unchanged_runs_seldom_differ_and_a_slower_function_is_found():
    chance = random.Random(1)
    alarms = found = 0
    for trial in range(40):
        old = sampled("old", chance)
        view = ["functions", "stacks"][trial % 2]
        same = sampled("same", chance, period_ms=[1, 1, 10][trial % 3])
        alarms += diff("--view", view, old, same)["changed"]
        found += changes(diff(old, sampled("new", chance, slower=1.2))).get("parse") == "more"
    assert alarms <= 2 and found >= 34


def test_more_runs_find_a_smaller_change():
    chance = random.Random(2)
    old = [sampled(f"old{n}", chance, 5000) for n in range(12)]
    new = [sampled(f"new{n}", chance, 5000, slower=1.07) for n in range(12)]
    assert sum("parse" in changes(diff(*pair)) for pair in zip(old, new)) <= 3
    assert changes(diff(*old, "--vs", *new)) == {"parse": "more"}
    assert not diff(*old[:6], "--vs", *old[6:])["changed"]


def test_function_that_varies_between_runs_is_not_accused():
    runs = [
        save(f"run{n}", {"steady": 9000, "calm": 9000, "wild": weight})
        for n, weight in enumerate([1000, 6000, 2000, 9000, 2500, 4000])
    ]
    assert not diff(*runs[:3], "--vs", *runs[3:])["changed"]


def test_drift_in_one_phase_is_not_a_change():
    def run(path, phases, is_shuffled):
        stacks = [name for name, count in phases.items() for _ in range(count)]
        if is_shuffled:
            random.Random(3).shuffle(stacks)
        profile = Profile()
        for stack in stacks:
            profile.add(stack)
        return profile.save(path)

    old, new = dict.fromkeys("abcd", 800), {"a": 1250, "b": 900, "c": 950, "d": 820}
    assert not diff(run("old", old, False), run("new", new, False))["changed"]
    assert changes(diff(run("old", old, True), run("new", new, True))) == {"a": "more"}


def test_whole_program_changes_only_beyond_drift():
    old = save("old", {"a": 5000, "b": 5000})
    drifted, tripled = save("drifted", {"a": 6500, "b": 6500}), save("x3", {"a": 15000, "b": 15000})
    result = diff(old, drifted)
    assert not result["changed"] and result["noise"]["drift"] == pytest.approx(1.3, abs=0.02)
    for result in diff(old, tripled), diff("--drift", 1, old, drifted):
        assert result["whole"]["change"] == "more" and changes(result) == {"a": "more", "b": "more"}


def test_dominant_function_is_blamed_and_not_the_rest():
    old, new = save("old", {"a": 18000, "b": 2000}), save("new", {"a": 21600, "b": 2000})
    assert changes(diff(old, new)) == {"a": "more"}


def test_threshold_is_a_gate():
    old = save("old", {"main a": 9000, "main b": 9000, "main c": 9000})
    new = save("new", {"main a": 9000, "main b": 9000, "main c": 11700})
    text = backstay("diff", old, new).stdout
    assert "9.00 s  11.7 s  +30.0%  c" in text and "  a " not in text
    assert "past the threshold" in backstay("diff", "--threshold", "20%", old, new, status=1).stdout
    assert diff("--threshold", 20, old, new, status=1)["fails"]
    backstay("diff", "--threshold", 40, old, new)
    backstay("diff", "--threshold", 20, "--min", 50, old, new)
    backstay("diff", "--threshold", 0, new, old)


def test_counts_of_a_trace_have_no_noise():
    def trace(path, calls):
        return Trace().count("main", 1, 10**9).count("main f", calls, 10**9).save(path)

    old, new = trace("old", 10**9), trace("new", 10**9 + 1)
    assert changes(diff(old, new)) == changes(diff(old, old, "--vs", new, new)) == {"f": "more"}
    assert not diff(old, old)["changed"] and not diff("--metric", "time", old, new)["changed"]
    backstay("diff", "--threshold", 0, old, new, status=1)


def test_stacks_tell_callers_apart_and_are_drawn():
    old = save("old", {"main a <f>": 6000, "main b <f>": 9000, "main gone": 3000, "main": 9000})
    new = save("new", {"main a <f>": 9000, "main b <f>": 6000, "main": 9000})
    assert changes(diff(old, new)) == {"gone": "less"}
    text = backstay("diff", "--view", "stacks", "--svg", "diff.svg", old, new).stdout
    assert "+50.0%  main → a → <f>" in text and "-33.3%  main → b → <f>" in text
    hues = []
    for title, box, *_ in ElementTree.parse("diff.svg").findall("{*}g"):
        red, _, blue = bytes.fromhex(box.get("fill")[1:])
        hues.append((title.text.split()[0], (red > blue + 20) - (blue > red + 20)))
    assert hues[2:] == [("a", 1), ("<f>", 1), ("b", -1), ("<f>", -1), ("gone", -1)]
    assert "one of the profiles" in backstay("diff", "--svg", old, old, new, status=2).stderr


@pytest.mark.parametrize(
    "metric, unit, heap_interval, old, near, far",
    [
        ("alloc-bytes", "bytes", 4096, 10**7, 10**7 + 8192, 12 * 10**6),
        ("alloc-bytes", "bytes", 2**20, 10**7, 12 * 10**6, 10**8),
        ("leaks", "count", 1, 500, 510, 800),
        ("io-calls", "count", 0, 500, 510, 800),
    ],
)
def test_one_sum_over_many_calls_is_not_one_sample(metric, unit, heap_interval, old, near, far):
    def run(weight):
        profile = Profile(metrics=())
        profile.metrics = (metric,)
        profile.record(METRIC, metric, unit, heap_interval)
        return profile.add("main grow", weight, metric=metric).save(f"{weight}.data")

    assert changes(diff(run(old), run(near))) == {}
    assert changes(diff(run(old), run(far))) == {"grow": "more"}


def test_functions_are_matched_across_builds():
    def run(path, program, version, suffix):
        profile, library = Profile(), f"libx.so.{version}"
        for name, binary, weight in [
            (f"f{suffix}", program, 9000),
            ("init", program, 3000),
            ("init", library, 6000),
            (f"{library}+0x{version}0", library, 5000),
        ]:
            frame = profile.frame(name, binary=f"/{path}/{binary}", build_id=f"0{version}")
            profile.add([frame], weight)
        return profile.save(path)

    result = diff(run("old", "prog-1", 1, ".isra.0"), run("new", "prog-2", 2, ".constprop.3"))
    assert not result["changed"]
    assert sorted((row["name"], row["own"]["old"] / 10**9) for row in result["functions"]) == [
        ("[code without names]", 5),
        ("f", 9),
        ("init", 3),
        ("init", 6),
    ]


def test_nameless_code_is_followed_only_within_one_build():
    def run(path, program):
        profile = Profile()
        for binary in "libx.so", program:
            profile.add([profile.frame(f"{binary}+0x10", binary=binary, build_id="01")], 100)
        return profile.save(path)

    rows = diff(run("old", "one"), run("new", "other"))["functions"]
    assert {row["name"]: row["binary"] for row in rows} == {
        "libx.so+0x10": "libx.so",
        "[code without names]": "",
    }


def test_real_rebuild_differs_only_where_the_program_does():
    for name, flags in ("old", ["-DROUNDS=7"]), ("new", ["-DROUNDS=9", "-O0"]):
        program = build(
            "report/annotated.c", "-g", "-finstrument-functions", *flags, output=f"{name}-prog"
        )
        backstay("trace", "-o", name, "--", program)
    assert changes(diff("old", "new")) == {"mix": "more"}


@pytest.mark.parametrize(
    "other, flags, reason",
    [
        (Trace().count("f"), [], "new is a trace, and old is sampled"),
        (Profile(metrics=("cycles",)).add("f", metric="cycles"), [], "new measures cycles"),
        (Profile(sees_kernel=False).add("f"), [], "new could not see it"),
        (Profile(period_ms=0).add("f"), [], "new does not say how much time"),
        (Profile(), [], "new has no samples"),
        (Profile().add("g"), ["--function", "f"], "cannot compare new: no function"),
        (Profile().add("f"), ["old"], "give OLD and NEW"),
        (Profile().add("f"), ["--vs"], "give OLD and NEW"),
    ],
)
def test_unlike_profiles_are_refused(other, flags, reason):
    result = backstay("diff", save("old", {"f": 1}), other.save("new"), *flags, status=2)
    assert reason in result.stderr


def test_merged_profile_counts_as_the_mean_of_its_runs():
    run = save("run", {"a": 5000, "b": 3000})
    backstay("merge", run, run, run, "-o", "sum")
    result = diff(run, Path("sum"))
    assert not result["changed"] and result["whole"]["ratio"] == pytest.approx(1)
