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


def test_a_stripped_lock_goes_by_its_address():
    program = build("watch/locks.c")
    address = int(re.search(r"(\w+) b mutex\n", run("nm", program).stdout)[1], 16)
    run("strip", "-o", "bare", program)
    backstay("record", "--locks", "./bare")
    assert f"[lock bare+{address:#x}]" in by_lock("lock-wait")
