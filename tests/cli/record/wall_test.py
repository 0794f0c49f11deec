"""record --wall, against the program's own clock. The program fails if a wait is cut short."""

import json
import platform
import re
from collections import Counter
from pathlib import Path

import pytest

from support import BACKSTAY, backstay, build, folded, record, run, sampled
from support.chance import likely_count, stolen
from support.running import ordinary_user, report

UNSAMPLED = r"^\[broken: kernel may not be sampled\];\[running\]$"
UNSEEN = r"^\[broken: wait ended before it was seen\]"
WAITING = r"\[waiting for a CPU\]$"
NAP_NS, WATCH_NS, COMPUTE_NS = 300e6, 700e6, 400e6  # what the program asks for


def timed(mode, *build_flags, program=BACKSTAY, **options):
    """Gives the stacks, and the nanoseconds that the program measured in each function."""
    command = program, "record", "--wall", "--", build("record/waits.c", *build_flags), mode
    truth = Counter()
    for name, ns in map(str.split, run(*command, **options).stdout.splitlines()):
        truth[name] += int(ns)
    return sampled("--metric", "wall"), truth


def duration_ns():
    return report()["recording"]["duration_ns"]


def assert_between(wall, ns, least_ns, most_ns):
    """The bounds must hold on any schedule: a sleep lasts from what was asked for to what was
    measured around it. Where records were lost, the gap counts for no thread."""
    assert 0 < ns <= 1.02 * most_ns, wall
    assert ns >= 0.95 * least_ns - stolen.ns or wall.lost, wall


def assert_mixed(wall, truth):
    nap = r"^_start;.*;mixed;nap;.*\[sleeping in clock_nanosleep\]$"
    watch = r"^clone3?;start_thread;watcher;watch;epoll_p?wait;\[sleeping in epoll_p?wait\]$"
    assert_between(wall, wall.weight(nap), NAP_NS, truth["nap"])
    assert_between(wall, wall.weight(watch), WATCH_NS, truth["watch"])
    # A wait for a CPU goes to the thread's next sample, which can be in another function.
    computing = wall.weight(f";mixed;compute;|{UNSAMPLED}")
    strays = wall.without(";mixed;compute;").weight(WAITING)
    assert_between(wall, computing, truth["compute"] - strays, duration_ns() - NAP_NS)


@pytest.mark.parametrize(
    "flags", [["-O2"], ["-O0"], ["-fno-omit-frame-pointer", "-static"]], ids=str
)
def test_sleeping_and_running_are_timed_without_root(flags):
    with ordinary_user() as user:
        wall, truth = timed("mixed", *flags, program="./backstay", **user)
        assert_mixed(wall, truth)
        assert folded() == wall and report()["recording"]["metrics"] == ["wall", "samples"]
        assert re.match(
            r"[\d.]+ m?s of threads' wall time, ", backstay("report").stdout.split("\n")[1]
        )


def test_time_in_the_kernel_counts_even_where_it_may_not_be_sampled():
    with ordinary_user() as user:
        wall, truth = timed("kernel", program="./backstay", **user)
        most_ns = duration_ns()
    assert_between(wall, wall.total, truth.total(), most_ns)
    assert_between(wall, wall.weight(UNSAMPLED + r"|_\[k\]$"), 280e6, most_ns - NAP_NS)


def test_a_timeline_shows_each_wait_where_it_was():
    wall, truth = timed("mixed")
    edges = {}
    for event in json.loads(backstay("export", "--format", "chrome").stdout)["traceEvents"]:
        edges.setdefault(event["name"].replace("pwait", "wait"), []).append(event.get("ts", 0))
    nap, watch = edges["[sleeping in clock_nanosleep]"], edges["[sleeping in epoll_wait]"]
    for times_us, least_ns, most_ns in [
        (nap, NAP_NS, truth["nap"]),
        (watch, WATCH_NS, truth["watch"]),
        (edges["compute"], COMPUTE_NS, duration_ns() - NAP_NS),
    ]:
        assert_between(wall, (times_us[-1] - times_us[0]) * 1000, least_ns, most_ns)
    assert nap[-1] <= edges["compute"][0]


def test_a_timeline_joins_no_sleeps_into_one():
    """The program sleeps 4,000 times. Only those within one millisecond may be drawn as one."""
    wall, _ = timed("brief")
    events = json.loads(backstay("export", "--format", "chrome").stdout)["traceEvents"]
    sleeps = [each for each in events if each["ph"] == "B" and each["name"].startswith("[sleep")]
    assert len(sleeps) > 2000 or wall.lost


def test_a_sleepers_stack_has_no_limit():
    wall, truth = timed("deep")
    nap = r"^_start;.*;(descend;){2001}mixed;nap;.*\[sleeping in"
    assert_between(wall, wall.weight(nap), NAP_NS, truth["nap"])


def test_sleeps_shorter_than_a_period_add_up():
    wall, truth = timed("brief")
    assert_between(wall, wall.total, truth.total(), duration_ns())
    # Without their registers, waits are told apart by length, which a busy machine blurs.
    blurred_ns = 0 if report()["recording"]["sees_kernel"] else truth.total() - 2000 * 750e3
    for name, asked_ns in ("blink", 2000 * 150e3), ("doze", 2000 * 600e3):
        asleep_ns = wall.weight(rf";brief;{name};.*\[sleeping in")
        least_ns = asked_ns - blurred_ns - wall.weight(UNSEEN)
        assert_between(wall, asleep_ns, least_ns, truth[name] + blurred_ns)


def test_waiting_for_a_cpu_is_told_from_running():
    wall, truth = timed("crowded")
    least_ms, most_ms = likely_count(2 * COMPUTE_NS / 1e6)
    running = wall.without(WAITING).weight(f";compute;|{UNSAMPLED}")
    assert_between(wall, running, least_ms * 1e6, most_ms * 1e6 + stolen.ns)
    waited_ns = truth["compute"] - 2 * COMPUTE_NS
    assert_between(wall, wall.weight(WAITING), waited_ns, 2 * (duration_ns() - COMPUTE_NS))
    assert wall.within(WAITING).share(";compute;") > 0.5


def test_a_stopped_process_shows_as_that():
    wall, _ = timed("halt")
    assert wall.weight(r"^_start;.*;halt;.*\[stopped\]$") > 0.29e9


@pytest.mark.parametrize("drops_privilege", [False, True])
def test_a_frame_of_unknown_size_takes_registers_and_is_not_guessed(drops_privilege):
    with ordinary_user() as user:
        wall, _ = timed("alloca", program="./backstay", **(user if drops_privilege else {}))
        sees_kernel = report()["recording"]["sees_kernel"]
    root = "_start;.*;main" if sees_kernel else r"\[broken: asleep, register not known\]"
    assert wall.weight(f"^{root};sized_at_run_time;poll;") > 0.29e9


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is for i386")
def test_a_32_bit_programs_call_is_not_misnamed():
    poll = "mov $168, %eax; xor %ebx, %ebx; xor %ecx, %ecx; mov $300, %edx; int $0x80"
    Path("old.S").write_text(f".globl _start; _start: {poll}; mov $1, %eax; int $0x80\n")
    wall = record(build("old.S", "-m32", "-nostdlib", "-static"), flags=["--wall"])
    assert wall.weight(r"^\[broken: 32-bit code\];[^;]*;\[sleeping\]$") > 0.29e9


def test_the_signal_sampler_cannot_see_sleepers():
    result = backstay("record", "--wall", "--sampler", "signal", "--", "true", status=125)
    assert "--wall needs the kernel's sampler" in result.stderr
