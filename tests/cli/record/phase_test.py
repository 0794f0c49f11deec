"""Recording one phase: --delay, --paused, --duration, and the commands pause and resume."""

import os
import time
from pathlib import Path

import pytest

from support import BACKSTAY, backstay, build, folded, run, sampled
from support.chance import stolen
from support.running import NOBODY, Server, eventually, ordinary_user, report

WORK, LARGE = ";(old_worker|new_worker|child_work);", "under_large_frame"


@pytest.mark.parametrize("sampler", ["perf", "signal"])
def test_only_what_runs_between_resume_and_pause_counts(sampler):
    with Server(prefix=[BACKSTAY, "record", "--paused", "--sampler", sampler, "--"]) as server:
        server.ask("large")
        backstay("resume")
        backstay("resume", os.path.abspath("backstay.data"))
        server.ask("work")
        backstay("pause")
        server.ask("large")
    stacks, recording = sampled(), report()["recording"]
    assert stacks.share(LARGE) == 0
    stacks.assert_weight(WORK, 600)
    # Each pause has 600 ms too. The signal sampler reads a process's clock only with its samples.
    least_ns = 600e6 if sampler == "perf" else 400e6
    assert 0.95 * least_ns < recording["cpu_ns"] < 750e6 + stolen.ns
    assert 1.2e9 < recording["paused_ns"] < recording["duration_ns"] - 0.3e9


def test_a_program_can_pause_its_own_recording_and_no_wall_time_counts():
    script = '"$0" pause out; cat "$1"; "$0" resume out; sleep 0.3'
    os.mkfifo("gate")
    opener = 'echo >gate & exec "$@"'
    command = BACKSTAY, "record", "--wall", "-o", "out", "--", "sh", "-c", script, BACKSTAY, "gate"
    run("sh", "-c", opener, "-", *command)
    wall = folded("--by-thread", "out")
    assert wall.share(": cat]") == 0
    assert wall.weight(r": sleep].*\[sleeping in clock_nanosleep\]") >= 0.29e9


def test_a_delay_skips_the_start_and_a_duration_the_rest():
    flags = "--wall", "--delay", "0.3", "--duration", "0.2s"
    start = time.monotonic()
    with Server(prefix=[BACKSTAY, "record", *flags, "--"]) as server:
        eventually(lambda: Path("backstay.data").exists() and report()["trust"]["is_finished"])
        assert time.monotonic() - start > 0.5
        server.ask("nothing")
    recording = report()["recording"]
    recorded_ns = recording["duration_ns"] - recording["paused_ns"]
    assert recording["paused_ns"] >= 0.3e9 and recorded_ns >= 0.2e9
    assert folded().total < 3.05 * recorded_ns


def test_the_kernels_share_is_not_taken_from_the_pause():
    script = "./prog 1 300; ./backstay resume; dd if=/dev/zero of=/dev/null bs=1M count=9000"
    with ordinary_user() as user:
        build("record/wander.c")
        run("./backstay", "record", "--paused", "--", "sh", "-c", script, **user)
        said, result = backstay("report", "--caveats").stdout, report()
    if result["recording"]["sees_kernel"]:
        pytest.skip("ordinary users may sample the kernel here")
    assert result["trust"]["unseen_kernel_ns"] == 0
    assert "most likely that in the kernel, which was not" in " ".join(said.split())


def test_the_programs_status_outlasts_the_duration():
    backstay("record", "--duration", "0.01", "--", "sh", "-c", "sleep 0.3; exit 7", status=7)


def test_a_recording_that_was_never_resumed_says_so():
    assert "was paused whenever" in backstay("record", "--paused", "--", "true").stderr


def test_asking_where_nothing_records_is_an_error():
    assert "nothing is recording to other" in backstay("pause", "other", status=2).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start processes as two users")
def test_another_user_is_not_heard():
    with ordinary_user() as user:
        with Server(prefix=["./backstay", "record", "--paused", "--"], **user):
            said = run("./backstay", "resume", user=NOBODY - 1, status=2).stderr
        recording = report()["recording"]
    assert "is another user's" in said and recording["paused_ns"] > 0 == recording["cpu_ns"]
