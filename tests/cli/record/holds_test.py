"""Stacks that outgrow the kernel's copy, and the holds that read them."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from support import BACKSTAY, PROGRAMS, build, folded, record, run
from support.holds import DEEP, FALSE_STACK, HARMS, MAIN, east_share, readers_of
from support.running import eventually, ordinary_user, recording, report, status_of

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
        return folded(), output

    with ordinary_user() as user:
        yield recorded


def test_five_thousand_frames(anyone):
    stacks, _ = anyone("record/large_stacks.c")
    assert stacks.share(DEEP + "long_burn;burn") > 0.85
    assert stacks.share(rf"^(?!\[broken|{DEEP}long_burn).*burn") == 0
    assert stacks.total == pytest.approx(600, rel=0.25)


@pytest.mark.parametrize(
    "scene, pattern",
    [
        ("huge", MAIN + "huge_frame;long_burn;burn"),
        ("signal-stack", MAIN + "use_signal_stack;.*;on_side_stack;long_burn;burn"),
        ("coroutine", r"^[^[;]+;long_burn;burn"),
        ("deep-coroutines", r"^[^[;]+;take_turns;(descend;){5000}short_burn;burn"),
        ("threads", r"^[^[]*;in_thread;(descend;){5000}brief_burn;burn"),
    ],
)
def test_stacks_of_other_shapes(anyone, scene, pattern):
    assert anyone("record/large_stacks.c", scene)[0].share(pattern) > 0.75


def test_a_frame_larger_than_any_copy(program):
    stacks = record("prlimit", f"--stack={100 << 20}", program, "vast")
    assert stacks.share(MAIN + "vast_frame;burn") > 0.85


@needs_root
def test_a_stack_past_the_limit_says_so(program):
    stacks = record(program, "deep", "70000")
    assert stacks.share(r"^\[broken: too many frames\];(descend;){60000}") > 0.5
    assert stacks.share(MAIN + ".*burn") == 0


@pytest.mark.plain
def test_two_stacks_in_quick_turns_are_never_mixed(anyone):
    stacks, truth = anyone("record/two_stacks.c", "2000")
    assert stacks.share(MAIN) > 0.9
    assert stacks.share(FALSE_STACK) == 0
    # With 500 holds or more, four standard deviations are under 0.1.
    assert east_share(stacks) == pytest.approx(float(truth), abs=0.1)


@pytest.mark.plain
def test_deep_and_shallow_keep_their_shares(program):
    stacks = record(program, "alternate")
    deep, shallow = stacks.share(DEEP + "short_burn"), stacks.share(MAIN + ".*shallow;burn")
    assert deep + shallow > 0.85
    assert deep / (deep + shallow) == pytest.approx(0.25, abs=0.06)


@pytest.mark.plain
def test_stacks_that_are_dear_to_copy_keep_their_share(anyone):
    stacks, _ = anyone("record/large_stacks.c", "unequal")
    dear, cheap = (stacks.share(f"{MAIN}.*{cost}_to_copy;") for cost in ("dear", "cheap"))
    assert dear + cheap > 0.85
    assert dear / (dear + cheap) == pytest.approx(0.5, abs=0.09)


def test_one_hold_serves_two_clocks(program):
    record(program, flags=["-e", "samples,task-clock"])
    for metric in "samples", "task-clock":
        assert folded("--metric", metric).share(DEEP) > 0.85


@needs_root
@pytest.mark.parametrize("scene", ["reading", "mapping"])
def test_samples_in_the_kernel(program, scene):
    stacks = record(program, scene)
    assert stacks.share(r"_\[k\]$") > 0.5
    assert stacks.share(DEEP + r".*_\[k\]$") > 0.85 * stacks.share(r"_\[k\]$")


def test_an_untouched_page_needs_no_hold(program):
    stacks = record(program, "hollow", flags=["--no-stop"])
    assert stacks.share(MAIN + "hollow_frame;long_burn;burn") > 0.85
    assert stacks.share(r"^\[broken: stack copy ended early\];hollow_frame") > 0


def test_memory_next_to_a_stack_is_left_alone(program):
    assert record(program, "neighbour").share(r"^[^[]*;(descend;){5000}long_burn;burn") > 0.8


def test_no_stop_holds_nothing(program):
    with recording(program, "steady", flags=["--no-stop"]) as (recorder, pid):
        eventually(lambda: Path("warm").exists())
        assert readers_of(recorder) == 0
        Path("shallow").touch(), Path("enough").touch()
        assert recorder.wait() == 0
    assert folded().share(r"^\[broken: large stack, --no-stop\]") > 0.9


def test_holding_ends_once_stacks_are_small(program):
    with recording(program, "steady", flags=["-F", "4000"]) as (recorder, _):
        eventually(lambda: readers_of(recorder) > 0)
        Path("shallow").touch()
        eventually(lambda: readers_of(recorder) == 0)
        Path("enough").touch()
        assert recorder.wait() == 0
    trust = report()["trust"]
    assert trust["unseen_other_ns"] < 0.2 * report()["recording"]["cpu_ns"]


def test_wall_time_has_large_stacks_too(program):
    assert record(program, flags=["--wall"]).share(DEEP) > 0.8


@needs_root
def test_a_real_time_thread_is_not_held_and_no_stack_is_guessed(program):
    if run("chrt", "--fifo", "5", "true", status=None).returncode:
        pytest.skip("real-time scheduling is forbidden here")
    stacks = record("chrt", "--fifo", "5", build("record/two_stacks.c"), "300")
    assert stacks.share(r"^\[broken: large stack, thread could not be held\]") > 0.3
    assert stacks.share(FALSE_STACK) == 0


def test_where_memory_may_not_be_read(program):
    run(build("deny.c", output="deny"), "process_vm_readv", BACKSTAY, "record", "--", program)
    assert folded().share(r"^\[broken: large stack, thread cannot be read\]") > 0.9


@pytest.mark.parametrize("scene", HARMS)
def test_the_program_is_not_disturbed(scene):
    assert record(build("record/undisturbed.c"), scene).share(MAIN + ".*(descend;){200}burn") > 0.3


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
    whole = stacks.share(r"^runtime\.goexit[^[]*(;main\.descend){401}$")
    assert whole > 0.8 * stacks.share(r"main\.descend$") > 0


def test_leak_sanitizer_can_still_trace_its_program():
    assert record(build("record/large_stacks.c", "-fsanitize=leak")).share(DEEP) > 0.8


def test_the_programs_own_signals_and_status_pass_through(program):
    assert record(program, "own-signals", status=42).share(DEEP + "own_signals") > 0.7


def test_the_program_runs_on_while_the_recorder_is_stopped_and_after_it_is_killed(program):
    with recording(program, "steady") as (recorder, pid):
        eventually(lambda: readers_of(recorder) > 0)
        assert status_of(pid, "TracerPid") == "0"
        recorder.send_signal(signal.SIGSTOP)
        Path("shallow").touch(), Path("enough").touch()
        assert recorder.stdout.readline() == "done\n"
        recorder.kill()
