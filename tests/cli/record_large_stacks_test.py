"""Stacks that outgrow the kernel's copy, and the stops that read them."""

import os
import signal
from pathlib import Path

import pytest

from support import BACKSTAY, build, folded, record, run
from support.running import cpu_seconds, eventually, recording, status_of

MAIN = r"^_start;[^[]*;main;"
DEEP = MAIN + "(descend;){5000}"


@pytest.fixture
def program():
    return build("large_stacks.c", "-fno-stack-clash-protection")


def test_five_thousand_frames(program):
    stacks = record(program)
    assert stacks.share(DEEP + "long_burn;burn") > 0.8
    assert stacks.share(rf"^(?!\[broken|{DEEP}long_burn).*burn") == 0
    assert stacks.total == pytest.approx(600, rel=0.25)


def test_a_stack_past_the_limit_says_so(program):
    stacks = record(program, "deep", "70000")
    assert stacks.share(r"^\[broken: too many frames\];(descend;){60000}") > 0.5
    assert stacks.share(MAIN + ".*burn") == 0


def test_a_frame_of_megabytes(program):
    assert record(program, "huge").share(MAIN + "huge_frame;long_burn;burn") > 0.85


def test_a_small_stack_with_an_absent_page_is_read_by_stops(program):
    stacks = record(program, "hollow")
    assert stacks.share(MAIN + "hollow_frame;long_burn;burn") > 0.85
    assert stacks.share(r"^\[broken: stack copy ended early\];hollow_frame") > 0
    assert stacks.share(r"^\[broken: large stack.*hollow_frame") == 0


def test_what_prevents_a_stop_is_named_for_a_small_stack_too(program):
    stacks = record(program, "hollow", flags=["--no-stop"])
    assert stacks.share(r"^\[broken: large stack, --no-stop\];hollow_frame;long_burn") > 0.9


def test_an_alternate_signal_stack(program):
    stacks = record(program, "signal-stack")
    assert stacks.share(MAIN + "use_signal_stack;.*;on_side_stack;long_burn;burn") > 0.85


def test_a_coroutine_is_whole_at_its_own_root(program):
    assert record(program, "coroutine").share(r"^[^[;]+;long_burn;burn") > 0.9


@pytest.mark.plain
def test_deep_and_shallow_keep_their_shares_and_waits_are_not_interrupted(program):
    stacks = record(program, "alternate")
    deep, shallow = stacks.share(DEEP + "short_burn"), stacks.share(MAIN + ".*shallow;burn")
    assert deep + shallow > 0.85
    # About 400 stops: four standard deviations are 0.09.
    assert deep / (deep + shallow) == pytest.approx(0.25, abs=0.09)


def test_no_stop_leaves_them_broken(program):
    assert record(program, flags=["--no-stop"]).share(r"^\[broken: large stack, --no-stop\]") > 0.9


def test_a_thread_that_blocks_the_signal(program):
    assert record(program, "blocked").share(r"^\[broken: .* blocks SIGURG\]") > 0.9


def test_no_time_is_lost_when_it_blocks_the_signal_later(program):
    stacks = record(program, "blocked-later")
    assert stacks.share(r"^\[broken: .* blocks SIGURG\]") == pytest.approx(0.5, abs=0.15)
    assert stacks.total == pytest.approx(1200, rel=0.25)


def test_time_with_the_signal_blocked_is_not_given_to_other_code(program):
    assert record(program, "blocked-often").share(";masked;") == pytest.approx(0.5, abs=0.12)


def test_where_tracing_is_forbidden(program):
    deny = build("deny.c", output="deny")
    environment = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}  # which needs ptrace too
    run(deny, "ptrace", BACKSTAY, "record", "--", program, env=environment)
    assert folded().share(r"^\[broken: .* cannot be traced\]") > 0.9


def test_leak_sanitizer_is_left_alone():
    stacks = record(build("large_stacks.c", "-fsanitize=leak"))
    assert stacks.share(r"^\[broken: .* LeakSanitizer\]") > 0.8


def test_the_programs_own_signals_and_status_pass_through(program):
    assert record(program, "own-signals", status=42).share(DEEP + "own_signals") > 0.7


def test_a_thread_is_let_go_once_its_stacks_are_small(program):
    with recording(program, "steady") as (recorder, pid):
        eventually(lambda: status_of(pid, "TracerPid") != "0")
        Path("shallow").touch()
        eventually(lambda: status_of(pid, "TracerPid") == "0")
        Path("enough").touch()
        assert recorder.wait() == 0


def test_job_control_works_on_a_traced_thread(program):
    with recording(program, "steady") as (recorder, pid):
        eventually(lambda: status_of(pid, "TracerPid") != "0")
        os.kill(pid, signal.SIGSTOP)
        eventually(lambda: status_of(pid, "TracerPid") == "0")
        assert status_of(pid, "State") == "T (stopped)"
        Path("shallow").touch(), Path("enough").touch()
        os.kill(pid, signal.SIGCONT)
        assert recorder.wait() == 0


def test_threads_are_let_go_before_the_recorder_is_suspended(program):
    with recording(program, "steady") as (recorder, pid):
        eventually(lambda: status_of(pid, "TracerPid") != "0")
        recorder.send_signal(signal.SIGTSTP)
        eventually(lambda: status_of(recorder.pid, "State") == "T (stopped)")
        assert status_of(pid, "TracerPid") == "0"
        recorder.send_signal(signal.SIGCONT)
        eventually(lambda: status_of(pid, "TracerPid") != "0")
        Path("shallow").touch(), Path("enough").touch()
        assert recorder.wait() == 0


def test_a_traced_program_survives_the_recorder(program):
    with recording(program, "steady") as (recorder, pid):
        eventually(lambda: status_of(pid, "TracerPid") != "0" and cpu_seconds(pid) > 0.2)
        recorder.kill()
        Path("shallow").touch(), Path("enough").touch()
        assert recorder.stdout.read() == "done\n"
