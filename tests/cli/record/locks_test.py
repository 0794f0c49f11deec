"""--locks: who held a lock while others waited, and which lock that was."""

import re

import pytest

from support import PROGRAMS, backstay, build, folded, run

HOLD_NS = 20e6


def by_lock(metric, pattern=""):
    """Without the offsets of calls, which are the compiler's choice."""
    sums = {}
    for stack, ns in folded("--metric", metric).items():
        assert not stack.startswith("[broken")
        lock = re.sub(r"( at \w+)\+0x\w+", r"\1", stack.rpartition(";")[2])
        if re.search(pattern, stack):
            sums[lock] = sums.get(lock, 0) + ns
    return sums


@pytest.mark.parametrize("sampler", ["perf", "signal"])
def test_each_wait_is_charged_to_the_holder_of_a_named_lock(sampler):
    program = build("watch/holders.cc", "-std=c++17", compiler="g++")
    lines = backstay("record", "--locks", "--sampler", sampler, program).stdout.splitlines()
    took = {lock: int(ns) for lock, _, ns in (line.rpartition(" ") for line in lines)}
    waits, blame = by_lock("lock-wait"), by_lock("lock-blame")
    assert waits.keys() == blame.keys() == took.keys()
    for lock, ns in waits.items():
        assert HOLD_NS <= ns <= took[lock]
        assert blame[lock] == pytest.approx(ns, rel=0.01)

    def charged(pattern):
        return {lock for lock, ns in by_lock("lock-blame", pattern).items() if ns >= HOLD_NS}

    assert len(charged(";main;hold;pthread_mutex_unlock;")) == 3
    assert by_lock("lock-blame", ";main;hold;")["[lock shop::till]"] >= 3 * HOLD_NS
    assert charged(r";main;\[taken in\];end_with_a_jump;pthread_mutex_unlock;") == {"[lock table]"}
    assert charged(";outlast_a_deadline;pthread_rwlock_unlock;") == {"[lock catalog]"}
    assert charged(";read_at_length;pthread_rwlock_unlock;") == {"[lock atlas]"}
    assert not by_lock("lock-blame", ";glance;")
    assert charged(";release_by_waiting;.*pthread_cond_clockwait;") == {"[lock shop::shelves]"}
    assert charged(r"^\[holder not seen\];") == {"[unnamed lock]"}
    assert by_lock("condition-wait").keys() == {"[condition bell]"}


def test_the_locks_of_rust_are_told_from_its_conditions():
    run("rustc", "-O", "-o", "prog", PROGRAMS / "watch/holders.rs")
    words = backstay("record", "--locks", "./prog").stderr
    lock = "[lock holders::STOCK]"
    assert by_lock("lock-wait", "::want;.*;futex;")[lock] >= HOLD_NS
    assert by_lock("lock-blame", "::hoard;.*futex;")[lock] >= HOLD_NS
    assert not by_lock("lock-wait", "::receive;|Condvar")
    assert not by_lock("condition-wait", "::want;")
    for function in "idle", "receive":
        ((condition, ns),) = by_lock("condition-wait", f"::{function};").items()
        assert condition.startswith("[condition allocated at ") and ns >= HOLD_NS
    assert re.search(r"locks: .* in \d waits?\n.*conditions: .* in \d waits", words)


def callers(metric):
    """The functions that spend a hold or more on a semaphore or a futex."""
    sums = folded("--metric", metric).items()
    stacks = [stack for stack, ns in sums if ns >= HOLD_NS and re.search(";sem_|;futex;", stack)]
    return {frame for stack in stacks for frame in stack.split(";")}


@pytest.mark.parametrize("flags", [[], ["-fno-plt"]])
def test_semaphores_and_futexes_are_told_apart_by_their_use(flags):
    backstay("record", "--locks", build("watch/uses.c", *flags))
    locks = {"want_semaphore", "want_one_of_two", "want_futex", "want_from_process"}
    idle = {"await_job", "await_own", "await_process", "await_latch", "park"}
    assert callers("lock-wait") & (locks | idle) == locks
    assert callers("condition-wait") & (locks | idle) == idle
    waited, blamed = (sum(folded("--metric", m).values()) for m in ("lock-wait", "lock-blame"))
    assert blamed == pytest.approx(waited, rel=0.01)
    for call in "sem_post", "pthread_mutex_unlock":
        assert by_lock("lock-blame", f";hold_in_child;{call};")["[unnamed lock]"] >= HOLD_NS
    holders = {stack.partition(";main;")[2] for stack in folded("--metric", "lock-blame")}
    assert {holder for holder in holders if ";futex;" in holder} == {
        "hold_futex;futex;[lock word]",
        "hold_futex_too;release_futex_by_call;futex;[lock word]",
        "[indirect call];futex;[lock word]",
    }


def test_idle_threads_of_python_wait_for_no_lock():
    backstay("record", "--locks", "/usr/bin/python3", PROGRAMS / "watch/idle.py")
    locks, idle = {"want_[py]"}, {"await_event_[py]", "await_job_[py]", "await_end_[py]"}
    assert callers("lock-wait") & (locks | idle) == locks
    assert callers("condition-wait") & idle == idle
    assert "hoard_[py]" in callers("lock-blame")


def test_a_stripped_lock_goes_by_its_address():
    program = build("watch/locks.c")
    address = int(re.search(r"(\w+) b mutex\n", run("nm", program).stdout)[1], 16)
    run("strip", "-o", "bare", program)
    backstay("record", "--locks", "./bare")
    assert f"[lock bare+{address:#x}]" in by_lock("lock-wait")
