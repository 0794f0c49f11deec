"""Stacks that outgrow the kernel's copy, and the holds that read them."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from support import BACKSTAY, PROGRAMS, build, record, run, sampled
from support.chance import stolen
from support.holds import (
    BEFORE_HOLDS,
    DEEP,
    FALSE_STACK,
    HARMS,
    assert_held,
    readers_of,
    whole_turns,
)
from support.running import eventually, ordinary_user, recording, report, status_of
from support.stacks import BROKEN, MAIN, THREAD

DEEP_IN_A_THREAD = THREAD + "in_thread;(descend;){5000}"

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")


@pytest.fixture
def program():
    return build("record/large_stacks.c", "-fno-stack-clash-protection")


@pytest.fixture(params=[pytest.param("root", marks=needs_root), "user"])
def anyone(request):
    """Records a program, and gives its stacks and its output. A hold of root's is proven by
    registers, and an ordinary user's by time."""

    def recorded(source, *arguments):
        built = build(source, "-fno-stack-clash-protection")
        options = user if request.param == "user" else {}
        output = run("./backstay", "record", "--", built, *arguments, **options).stdout
        return sampled(), output

    with ordinary_user() as user:
        yield recorded


def record_while_holding(*command):
    return record(build("record/after_holds.c", output="after_holds"), *command)


def test_five_thousand_frames(anyone):
    stacks, _ = anyone("record/large_stacks.c")
    assert_held(stacks, DEEP, "long_burn;burn")
    stacks.assert_weight("long_burn;burn", 600)


@pytest.mark.parametrize(
    "scene, callers, work",
    [
        ("huge", MAIN + "huge_frame;", "long_burn"),
        ("signal-stack", MAIN + "use_signal_stack;.*;on_side_stack;", "long_burn"),
        ("coroutine", r"^[^[;]+;", "long_burn"),
        ("deep-coroutines", r"^[^[;]+;take_turns;(descend;){5000}", "short_burn"),
    ],
    ids=["huge", "signal-stack", "coroutine", "deep-coroutines"],
)
def test_stacks_of_other_shapes(anyone, scene, callers, work):
    assert_held(anyone("record/large_stacks.c", scene)[0], callers, work + ";burn")


def test_brief_threads(anyone):
    """On a busy machine, one can end before it has had a hold."""
    stacks, _ = anyone("record/large_stacks.c", "threads")
    assert_held(stacks, DEEP_IN_A_THREAD, "brief_burn;burn", share=0.5)


def test_a_frame_larger_than_any_copy(program):
    stacks = record("prlimit", f"--stack={100 << 20}", program, "vast")
    assert_held(stacks, MAIN, "vast_frame;burn")


@needs_root
def test_a_stack_past_the_limit_says_so(program):
    work = record(program, "deep", "70000").within("long_burn;burn")
    assert work.weight(r"^\[broken: too many frames\];(descend;){60000}") > 0
    assert not work.without(r"^\[broken: (too many frames|large stack|stack copy ended early)")


@pytest.mark.plain
def test_two_stacks_in_quick_turns_are_never_mixed(anyone):
    stacks, truth = anyone("record/two_stacks.c", "2000")
    assert stacks.weight(FALSE_STACK) == 0
    assert_held(stacks, MAIN + ".*", "(east|west)_leaf")
    whole_turns(stacks).assert_share("east_leaf", float(truth))


@pytest.mark.plain
def test_deep_and_shallow_keep_their_shares(program):
    """A burn goes on to the end of a round of its loop, which lengthens a short one most."""
    stacks = record(program, "alternate")
    assert_held(stacks, DEEP, "short_burn;burn")
    stacks.within(";burn").assert_share("short_burn", 0.25, bias=0.02)


@pytest.mark.plain
def test_stacks_that_are_dear_to_copy_keep_their_share(anyone):
    stacks, _ = anyone("record/large_stacks.c", "unequal")
    whole = f"{MAIN}.*(dear|cheap)_to_copy;"
    stacks.assert_at_least(whole, 0.85)
    stacks.within(whole).assert_share("dear_to_copy", 0.5, bias=stacks.share(BROKEN) / 2)


def test_one_hold_serves_two_clocks(program):
    assert_held(record(program, flags=["-e", "samples,task-clock"]), DEEP, "long_burn;burn")
    assert_held(sampled("--metric", "task-clock"), DEEP, "long_burn;burn")


@needs_root
@pytest.mark.parametrize("scene, work", [("reading", "read_zeros"), ("mapping", "map_and_unmap")])
def test_samples_in_the_kernel(program, scene, work):
    stacks = record(program, scene)
    stacks.assert_at_least(r"_\[k\]$", 0.7)
    assert_held(stacks, DEEP, work + r";.*_\[k\]$")


def test_an_untouched_page_needs_no_hold(program):
    work = record(program, "hollow", flags=["--no-stop"]).within("hollow_frame;long_burn;burn")
    whole, cut = MAIN + "hollow_frame;", r"^\[broken: stack copy ended early\];hollow_frame;"
    assert work.weight(cut) > 0 and work.weight(whole) > 0
    work.without(cut).assert_at_least(whole, 0.995)


def test_memory_next_to_a_stack_is_left_alone(program):
    assert_held(record(program, "neighbour"), DEEP_IN_A_THREAD, "long_burn;burn")


def test_no_stop_holds_nothing(program):
    with recording(program, "steady", flags=["--no-stop"]) as (recorder, pid):
        eventually(lambda: Path("warm").exists())
        assert readers_of(recorder) == 0
        Path("shallow").touch(), Path("enough").touch()
        assert recorder.wait() == 0
    deep = sampled().within("until_shallow;(until;)?burn")
    deep.assert_at_least(r"^\[broken: large stack, --no-stop\]", 0.995)


def test_holding_ends_once_stacks_are_small(program):
    with recording(program, "steady", flags=["-F", "4000"]) as (recorder, _):
        eventually(lambda: readers_of(recorder) > 0)
        Path("shallow").touch()
        eventually(lambda: readers_of(recorder) == 0)
        Path("enough").touch()
        assert recorder.wait() == 0
    result = report()
    assert result["trust"]["unseen_other_ns"] < 0.2 * result["recording"]["cpu_ns"] + stolen.ns


def test_wall_time_has_large_stacks_too(program):
    assert_held(record(program, flags=["--wall"]), DEEP, "long_burn;burn")


@needs_root
def test_a_real_time_thread_is_not_held_and_no_stack_is_guessed():
    if run("chrt", "--fifo", "5", "true", status=None).returncode:
        pytest.skip("real-time scheduling is forbidden here")
    stacks = record_while_holding("chrt", "--fifo", "5", build("record/two_stacks.c"), "150")
    unheld = r"^\[broken: large stack, thread could not be held\]"
    stacks.within("(east|west)_leaf").assert_at_least(unheld, 0.995)
    assert stacks.weight(FALSE_STACK) == 0


def test_where_memory_may_not_be_read(program):
    run(build("deny.c", output="deny"), "process_vm_readv", BACKSTAY, "record", "--", program)
    sampled().assert_callers(r"^\[broken: large stack, thread cannot be read\];.*", "long_burn")


@pytest.mark.parametrize("scene", HARMS)
def test_the_program_is_not_disturbed(scene):
    stacks = record_while_holding(build("record/undisturbed.c"), scene)
    assert_held(stacks, MAIN + ".*(descend;){200}", "descend;burn", share=0.5)


@needs_root
def test_a_set_user_id_program_gets_its_user():
    with ordinary_user() as user:
        os.chown(shutil.copy(shutil.which("id"), "id"), 54321, 54321)
        os.chmod("id", 0o4755)
        if run("./id", "-u", **user).stdout != "54321\n":
            pytest.skip("set-user-ID has no effect here")
        command = build("record/undisturbed.c"), "exec", "./id", "-u"
        assert run("./backstay", "record", "--", *command, **user).stdout == "54321\n"


def test_go_keeps_its_own_preemption():
    environment = {**os.environ, "CGO_ENABLED": "0", "GO111MODULE": "off"}
    run("go", "build", "-o", "prog", PROGRAMS / "record/endless_goroutine.go", env=environment)
    stacks = record("timeout", "-s", "KILL", "60", "./prog")
    looping = stacks.within(r"main\.descend$").without(BEFORE_HOLDS)
    looping.assert_at_least(r"^runtime\.goexit[^[]*(;main\.descend){401}$", 0.8)


def test_leak_sanitizer_can_still_trace_its_program():
    assert_held(record(build("record/large_stacks.c", "-fsanitize=leak")), DEEP, "long_burn;burn")


def test_the_programs_own_signals_and_status_pass_through(program):
    assert_held(record(program, "own-signals", status=42), DEEP, "own_signals;burn")


def test_the_program_runs_on_while_the_recorder_is_stopped_and_after_it_is_killed(program):
    with recording(program, "steady") as (recorder, pid):
        eventually(lambda: readers_of(recorder) > 0)
        assert status_of(pid, "TracerPid") == "0"
        recorder.send_signal(signal.SIGSTOP)
        Path("shallow").touch(), Path("enough").touch()
        assert recorder.stdout.readline() == "done\n"
        recorder.kill()
