"""Single calls: timed under --patch, their percentiles, and --slower-than."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from support import backstay, build, folded

SLOW = ["--slower-than", "20ms"]
KILLED = -9
CLOCKS_DIFFER = 0.002
PERCENTILES = {"median_ns": 1000, "p90_ns": 1800, "p99_ns": 1980, "p999_ns": 1998}  # of 2,000


def report(*flags):
    return json.loads(backstay("report", "--json", *flags).stdout)


def durations(*flags):
    return {row["name"]: row for row in report("--view", "durations", *flags)["durations"]}


def is_between(ns, least, most, slack=CLOCKS_DIFFER):
    return int(least) * (1 - slack) <= ns <= int(most) * (1 + slack)


def check_every_ending(result):
    """Holds a trace of patch/slow.cc against what that has printed."""
    assert "not timed" not in result.stderr
    calls = report()["slow_calls"]
    left = sorted(calls, key=lambda call: call["start_ns"] + call["duration_ns"])
    for names, least, most in map(str.split, result.stdout.splitlines()):
        for name in names.split(","):
            call = next(call for call in left if call["name"] == name)
            left.remove(call)
            assert is_between(call["duration_ns"], least, most), name
    # On a busy machine, any call may be held up.
    others = Counter(call["name"] for call in left)
    assert others >= Counter(main=1, in_thread=1, coroutine=2, is_killed=1)
    thrown = [calls[call["parent"]]["name"] for call in calls if call["name"] == "throws"]
    assert thrown == ["main", "is_thrown_through"]
    times = folded("--metric", "time")
    assert times["main;throws"] > 24e6 and times["main;jumps"] > 24e6


@pytest.mark.parametrize("flags", ["-foptimize-sibling-calls", "-O0 -fcf-protection -no-pie"])
def test_a_slow_call_is_kept_however_it_ends(flags):
    program = build("patch/slow.cc", "-pthread", *flags.split(), compiler="g++")
    check_every_ending(backstay("trace", "--patch", *SLOW, program, status=KILLED))


@pytest.mark.parametrize("hooks, flags", [([], ["--patch"]), (["-finstrument-functions"], [])])
def test_percentiles_and_slow_calls_agree_with_the_programs_clock(hooks, flags):
    result = backstay("trace", *flags, *SLOW, build("patch/requests.c", *hooks))
    bounds = [tuple(map(int, line.split())) for line in result.stdout.splitlines()]
    inside, around = (sorted(side) for side in zip(*bounds))
    serve = durations()["serve"]
    assert serve["timed_calls"] == len(bounds) == 2000
    for key, rank in PERCENTILES.items():
        assert is_between(serve[key], inside[rank - 1], around[rank - 1], 0.065), key
    assert is_between(serve["longest_ns"], inside[-1], around[-1])
    kept = [call for call in report()["slow_calls"] if call["name"] == "serve"]
    assert sum(ns > 20.1e6 for ns in inside) <= len(kept) <= sum(ns > 19.9e6 for ns in around)


def test_every_view_has_the_slow_calls():
    backstay("trace", "--patch", *SLOW, build("patch/requests.c"))
    calls = report()["slow_calls"]
    events = json.loads(backstay("export", "--format", "chrome").stdout)["traceEvents"]
    drawn = [(event["name"], round(event["dur"] * 1e3)) for event in events if event["ph"] == "X"]
    assert drawn == [(call["name"], call["duration_ns"]) for call in calls]
    text = backstay("report", "--limit", "1000").stdout
    assert len(re.findall(r"(?m)^ *\d+\.\d{6} s ", text)) == len(calls)
    spans = folded("--metric", "slow-time")
    assert spans["main;serve"] == sum(c["duration_ns"] for c in calls if c["name"] == "serve")
    assert re.search(
        r"Longest.*\n.*main.*\n.*serve +2,000", backstay("report", "--view=durations").stdout
    )

    longest_ns = durations()["serve"]["longest_ns"]
    backstay("merge", "-o", "twice.data", "backstay.data", "backstay.data")
    merged = durations("twice.data")["serve"]
    assert (merged["timed_calls"], merged["longest_ns"]) == (4000, longest_ns)
    assert len(report("twice.data")["slow_calls"]) == 2 * len(calls)


def test_a_run_without_slow_calls_says_so():
    backstay("trace", "--patch", "--slower-than", "1000s", build("patch/library.c"))
    assert re.search("took .* or more: 0\n", backstay("report").stdout)
    assert json.loads(backstay("export", "--format", "chrome").stdout)["traceEvents"] == []


def test_awkward_functions_are_timed_at_every_call_or_named():
    program = build("patch/awkward.c", "patch/awkward.S")
    backstay("trace", "--patch", "--counts", program)
    counts = folded()
    backstay("trace", "--patch", program)
    assert folded() == counts
    notes = " ".join(backstay("report", "--caveats").stdout.split())
    untimed = set(", ".join(re.findall(r"not timed[^:]*: ((?:\w+, )*\w+)", notes)).split(", "))
    assert "falls_through" in untimed and not untimed & {"doubled", "long_sum", "short_branch"}
    calls = {row["name"]: row["calls"] for row in report()["functions"]}
    timed = {name: row["timed_calls"] for name, row in durations().items()}
    assert timed == {name: count for name, count in calls.items() if name not in untimed}


@pytest.mark.parametrize("flags", [[], ["-static-libgcc", "-static-libstdc++"]], ids=str)
def test_calls_that_exceptions_leave_are_timed_even_if_the_unwinder_is(flags):
    backstay("trace", "--patch", build("patch/throw.cc", *flags, compiler="g++"))
    timed = durations()
    assert [timed[name]["timed_calls"] for name in ("guarded", "check", "release")] == [200] * 3


def test_a_debian_program_returns_from_each_timed_call():
    Path("text").write_text("".join(f"{n * n}\n" for n in range(5000)))
    sorted_text = backstay("trace", "--patch", "--", "sort", "-rn", "text").stdout
    assert sorted_text.split() == Path("text").read_text().split()[::-1]
    calls = {row["name"]: row["calls"] for row in report()["functions"]}
    timed = {name: row["timed_calls"] for name, row in durations().items()}
    assert timed.items() <= calls.items() and len(timed) > 0.8 * len(calls)


@pytest.mark.parametrize(
    "flags, complaint",
    [
        ("--slower-than 30", "with its unit"),
        ("--slower-than -1ms", "with its unit"),
        ("--slower-than nanms", "with its unit"),
        ("--slower-than 1ms --counts", "needs the clock"),
        ("--timeline --slower-than 1ms", "one of the two"),
    ],
)
def test_bad_options_are_refused_before_the_program_starts(flags, complaint):
    result = backstay("trace", *flags.split(), "--", "touch", "ran", status=125)
    assert complaint in " ".join(result.stderr.split()) and not Path("ran").exists()


def test_a_call_whose_end_was_not_seen_says_so_everywhere():
    backstay(
        "trace", "--patch", *SLOW, build("patch/slow.cc", "-pthread", compiler="g++"), status=KILLED
    )
    calls = report()["slow_calls"]
    ends = {(call["name"], call["end"]) for call in calls if call["end"] != "returned"}
    unwound = {(name, "unwound") for name in ("throws", "is_thrown_through", "jumps")}
    assert ends == unwound | {("main", "unfinished"), ("is_killed", "unfinished")}
    assert {call["name"] for call in calls if call["is_at_least"]} == {"main", "is_killed"}
    timed = durations()
    assert timed["is_killed"]["at_least"] == [*PERCENTILES, "longest_ns"]
    assert (timed["is_killed"]["unfinished_calls"], timed["throws"]["at_least"]) == (1, [])
    text = backstay("report", "--view=durations", "--limit=1000").stdout
    assert re.search(r" s +≥.* is_killed +\(unfinished\)", text)
    assert re.search(r"(≥\S+ \S+ +){5}is_killed", text)
    events = json.loads(backstay("export", "--format", "chrome").stdout)["traceEvents"]
    assert {e["name"] for e in events if e.get("args", {}).get("is_at_least")} == {
        "main",
        "is_killed",
    }
    spans = folded("--metric", "slow-time")
    assert "main;is_killed;[unfinished]" in spans and "main;is_killed" not in spans
    backstay("merge", "-o", "twice.data", "backstay.data", "backstay.data")
    assert durations("twice.data")["is_killed"]["unfinished_calls"] == 2
    assert sum(call["is_at_least"] for call in report("twice.data")["slow_calls"]) == 4


def test_a_jump_that_no_hook_sees_adds_no_time_to_the_call_that_it_leaves():
    Path("prog.c").write_text(
        """#include <setjmp.h>
        #include <stdio.h>
        #include <time.h>
        #include <unistd.h>
        static jmp_buf landing;
        static struct timespec start, end;
        __attribute__((noipa)) void nap(void) { usleep(25000); }
        __attribute__((noipa)) void jumps(void) { nap(); longjmp(landing, 1); }
        int main(void) {
            clock_gettime(CLOCK_MONOTONIC, &start);
            if (!setjmp(landing))
                jumps();
            clock_gettime(CLOCK_MONOTONIC, &end);
            printf("%ld", (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec);
            usleep(100000);
        }"""
    )
    most_ns = backstay("trace", *SLOW, build("prog.c", "-finstrument-functions")).stdout
    (call,) = (call for call in report()["slow_calls"] if call["name"] == "jumps")
    assert call["end"] == "unfinished" and is_between(call["duration_ns"], 25e6, most_ns)
    assert "longest_ns" in durations()["jumps"]["at_least"]


def callees_within(calls, index):
    """The calls and the time of each function below a slow call, whether they are slow or quick."""
    counts, times = Counter(), Counter()
    slow = [(i, call) for i, call in enumerate(calls) if call["parent"] == index]
    for callee in calls[index]["quick_callees"] + [call for _, call in slow]:
        counts[callee["name"]] += callee.get("calls", 1)
        times[callee["name"]] += callee["duration_ns"]
    for i, _ in slow:
        more_counts, more_times = callees_within(calls, i)
        counts, times = counts + more_counts, times + more_times
    return counts, times


@pytest.mark.parametrize("hooks, flags", [([], ["--patch"]), (["-finstrument-functions"], [])])
def test_a_slow_call_shows_the_quick_calls_that_it_made(hooks, flags):
    result = backstay("trace", *flags, *SLOW, build("patch/quick_callees.c", "-pthread", *hooks))
    lines = [tuple(map(int, line.split())) for line in result.stdout.splitlines()]
    calls = report()["slow_calls"]
    # On a busy machine any request may be slow, and then its callees may be too light to keep.
    shown = [
        (call["tid"], *callees_within(calls, i))
        for i, call in enumerate(calls)
        if call["name"] == "request" and call["has_all_callees"]
    ]
    large = [line for line in lines if line[1] >= 10000]
    assert len(large) == 4
    for tid, rows, least_ns, most_ns in large:
        ((counts, times),) = (s[1:] for s in shown if s[0] == tid and s[1]["row"] == rows)
        held_up = sum(call["name"] == "row" for call in calls)
        assert 3 * (rows - held_up) <= counts["field"] <= 3 * rows
        assert is_between(times["field"], least_ns, most_ns, 0.01)
    assert re.search(
        r"request .*\n.* \d+,\d{3} +row\n.* \d+,\d{3} +field",
        backstay("report", "--limit=1000").stdout,
    )


def test_idle_threads_take_no_rows_from_a_slow_call():
    Path("prog.c").write_text(
        """#include <pthread.h>
        #include <unistd.h>
        static volatile int sink;
        __attribute__((noipa)) void *idle(void *unused) { for (;;) pause(); }
        __attribute__((noipa)) void request(void) { usleep(25000); sink++; }
        int main(void) {
            for (int i = 0; i < 40; i++)
                pthread_create(&(pthread_t){0}, NULL, idle, NULL);
            request();
            usleep(200000);
        }"""
    )
    backstay("trace", "--patch", *SLOW, build("prog.c", "-pthread"))
    assert re.search(r" s .* main .*\n.* s .* request ", backstay("report").stdout)


def test_callees_in_too_many_contexts_are_lower_bounds():
    backstay("trace", "--patch", "--slower-than=200ms", build("patch/quick_callees.c"), "sprawl")
    calls = report()["slow_calls"]
    index = next(i for i, call in enumerate(calls) if call["name"] == "sprawl")
    assert not calls[index]["has_all_callees"]
    assert 10 <= callees_within(calls, index)[0]["branch"] <= 10 * 2**14
    assert re.search(r"\? +sprawl .*\n +≥.* ≥\d+ +branch", backstay("report").stdout)
