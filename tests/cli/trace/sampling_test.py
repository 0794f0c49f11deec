"""Functions without exit hooks get their times from samples."""

import re

import pytest
from support import BACKSTAY, backstay, build, folded, run
from support.chance import likely_count, stolen
from support.stacks import Stacks

PERIOD_NS = 1e6
PATCHABLE = "-fpatchable-function-entry=5"
MILLISECONDS = {
    "main;light;burn": 40,
    "main;heavy;burn": 120,
    "main;sort;compare;burn": 40,
    "main;split;burn": 80,
    "main;on_signal;burn": 40,
    "worker;burn": 80,
}


def build_shares(*flags):
    return build("trace/shares.c", "-pthread", *flags)


def times(*arguments):
    backstay("trace", *arguments)
    return sampled_times()


def samples(kind):
    report = " ".join(backstay("report", "--caveats").stdout.split())
    return int(re.search(rf"(\d+) {kind}", report)[1])


def sampled_times():
    lost_ns = samples("that were lost") * PERIOD_NS
    return Stacks(folded("--metric", "time"), PERIOD_NS, lost_ns, stolen.ns)


def assert_shares(stacks):
    for stack, milliseconds in MILLISECONDS.items():
        stacks.assert_weight(f"^{stack}", milliseconds * 1e6)
    stacks.assert_weight(";burn", sum(MILLISECONDS.values()) * 1e6)


@pytest.mark.parametrize("hook", ["-pg", "-pg -mfentry", PATCHABLE])
def test_time_goes_to_the_context_that_spent_it(hook):
    assert_shares(times(build_shares(*hook.split())))
    # Only a sample before a function's first hook has none.
    assert samples("that match no context") <= likely_count(1)[1]


def test_a_program_that_a_shell_starts_is_sampled():
    assert_shares(times("--", "sh", "-c", f"{build_shares('-pg')}; true"))


def test_the_time_of_a_filtered_function_goes_to_its_caller():
    stacks = times("--skip", "burn*", build_shares("-pg"))
    stacks.assert_weight("^main;heavy$", 120e6)


def test_sampled_time_is_taken_off_a_caller_with_an_exit_hook():
    only_main = "-finstrument-functions-exclude-file-list=burn.h"
    program = build_shares("-DMAIN_ONLY", "-finstrument-functions", only_main)
    elapsed = float(re.search(r"in ([\d.]+) s", backstay("trace", "--patch", program).stderr)[1])
    stacks = sampled_times()
    stacks.assert_weight("^main;heavy;burn$", 120e6)
    assert stacks.get("main", 0) < elapsed * 1e9 - stacks["main;heavy;burn"]


def test_patches_read_the_clock_so_a_busy_machine_only_adds_time():
    backstay("trace", "--patch", build_shares())
    stacks = folded("--metric", "time")
    for stack, milliseconds in MILLISECONDS.items():
        spent = sum(ns for name, ns in stacks.items() if name.startswith(stack))
        assert spent > 0.9 * milliseconds * 1e6, stack


@pytest.mark.parametrize("hook", ["-pg", PATCHABLE])
def test_time_in_hooks_is_left_out(hook):
    stacks = times(build_shares(hook), "hooks")
    assert stacks.total < samples("in hooks") * 1e6


def test_without_perf_events_the_counts_stay():
    denied = [build("deny.c", output="deny"), "perf_event_open", BACKSTAY]
    assert re.search("no times.*seccomp", run(*denied, "trace", build_shares("-pg")).stderr)
    assert folded()["main;heavy"] == 1
    backstay("export", "--format", "folded", "--metric", "time", status=2)
