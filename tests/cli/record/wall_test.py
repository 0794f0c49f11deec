"""record --wall, against the program's own clock. The program fails if a wait is cut short."""

import json
import platform
import re
from collections import Counter
from pathlib import Path

import pytest

from support import BACKSTAY, backstay, build, folded, record, run
from support.running import ordinary_user, report

UNSAMPLED = r"^\[broken: kernel may not be sampled\];\[running\]$"


def timed(mode, *build_flags, program=BACKSTAY, **options):
    """Gives the stacks, and the nanoseconds that the program measured in each function."""
    command = program, "record", "--wall", "--", build("record/waits.c", *build_flags), mode
    truth = Counter()
    for name, ns in map(str.split, run(*command, **options).stdout.splitlines()):
        truth[name] += int(ns)
    return folded("--metric", "wall"), truth


def ns_in(stacks, pattern):
    return stacks.share(pattern) * stacks.total


def assert_mixed(wall, truth):
    nap = r"^_start;.*;mixed;nap;.*\[sleeping in clock_nanosleep\]$"
    watch = r"^clone3?;start_thread;watcher;watch;epoll_p?wait;\[sleeping in epoll_p?wait\]$"
    assert ns_in(wall, nap) == pytest.approx(truth["nap"], rel=0.05)
    assert ns_in(wall, watch) == pytest.approx(truth["watch"], rel=0.05)
    assert ns_in(wall, ";mixed;compute;|" + UNSAMPLED) == pytest.approx(truth["compute"], rel=0.05)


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
    assert wall.total == pytest.approx(truth.total(), rel=0.05)
    assert ns_in(wall, UNSAMPLED + r"|_\[k\]$") > 0.25e9


def test_a_timeline_shows_each_wait_where_it_was():
    _, truth = timed("mixed")
    edges = {}
    for event in json.loads(backstay("export", "--format", "chrome").stdout)["traceEvents"]:
        edges.setdefault(event["name"], []).append(event.get("ts", 0) * 1000)
    for name in "nap", "watch", "compute":
        assert edges[name][-1] - edges[name][0] == pytest.approx(truth[name], rel=0.05)
    assert edges["nap"][-1] <= edges["compute"][0]


def test_a_sleepers_stack_has_no_limit():
    wall, truth = timed("deep")
    nap = r"^_start;.*;(descend;){2001}mixed;nap;"
    assert ns_in(wall, nap) == pytest.approx(truth["nap"], rel=0.05)


def test_sleeps_shorter_than_a_period_add_up():
    wall, truth = timed("brief")
    assert ns_in(wall, ";brief;(blink|doze);") == pytest.approx(truth.total(), rel=0.05)
    # Without their registers, waits are told apart by length, which a busy machine blurs.
    blurred_ns = 0 if report()["recording"]["sees_kernel"] else truth.total() - 2000 * 750e3
    error_ns = abs(ns_in(wall, ";brief;doze;") - truth["doze"])
    assert error_ns < 0.05 * truth.total() + blurred_ns


def test_waiting_for_a_cpu_is_told_from_running():
    wall, truth = timed("crowded")
    waiting = ns_in(wall, r";compute;.*\[waiting for a CPU\]$")
    assert ns_in(wall, ";compute;") == pytest.approx(truth["compute"], rel=0.05)
    assert waiting == pytest.approx(truth["compute"] - 800e6, rel=0.1)


def test_a_stopped_process_shows_as_that():
    wall, _ = timed("halt")
    assert ns_in(wall, r"^_start;.*;halt;.*\[stopped\]$") > 0.29e9


@pytest.mark.parametrize("drops_privilege", [False, True])
def test_a_frame_of_unknown_size_takes_registers_and_is_not_guessed(drops_privilege):
    with ordinary_user() as user:
        wall, _ = timed("alloca", program="./backstay", **(user if drops_privilege else {}))
        sees_kernel = report()["recording"]["sees_kernel"]
    root = "_start;.*;main" if sees_kernel else r"\[broken: asleep, register not known\]"
    assert ns_in(wall, f"^{root};sized_at_run_time;poll;") > 0.29e9


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is for i386")
def test_a_32_bit_programs_call_is_not_misnamed():
    poll = "mov $168, %eax; xor %ebx, %ebx; xor %ecx, %ecx; mov $300, %edx; int $0x80"
    Path("old.S").write_text(f".globl _start; _start: {poll}; mov $1, %eax; int $0x80\n")
    wall = record(build("old.S", "-m32", "-nostdlib", "-static"), flags=["--wall"])
    assert ns_in(wall, r"^\[broken: 32-bit code\];[^;]*;\[sleeping\]$") > 0.29e9


def test_the_signal_sampler_cannot_see_sleepers():
    result = backstay("record", "--wall", "--sampler", "signal", "--", "true", status=125)
    assert "--wall needs the kernel's sampler" in result.stderr
