"""`record` and `doctor` as commands: statuses, signals, files, and hostile machines."""

import os
import re
import resource
import signal
import time
from pathlib import Path

import pytest

from support import BACKSTAY, backstay, build, crowds, folded, record, run, sampled
from support.chance import stolen
from support.holds import DEEP, assert_held
from support.profiles import Profile
from support.running import (
    NOBODY,
    cpu_seconds,
    eventually,
    has_own_allowance,
    ordinary_user,
    recording,
    report,
    run_for,
    status_of,
)
from support.stacks import MAIN


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("exit 139", 139)])
def test_the_status_is_the_programs(script, status):
    backstay("record", "--", "sh", "-c", script, status=status)
    assert report()["recording"]["exit_status"] == status


def test_the_program_finds_what_it_would_have():
    def unusual_state():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 400))

    for command in (
        ["grep", "-E", "^Sig(Blk|Ign)|open files", "/proc/self/status", "/proc/self/limits"],
        ["ls", "/proc/self/fd"],
        ["env"],
        ["cat"],
    ):
        options = {"input": "some input", "preexec_fn": unusual_state}
        assert backstay("record", *command, **options).stdout == run(*command, **options).stdout


def test_closed_streams_do_not_spoil_the_profile():
    run("sh", "-c", '"$@" <&- >&- 2>&-', "-", BACKSTAY, "record", "--", build("record/lives.c"))
    assert report()["trust"]["damage"] is None


@pytest.mark.parametrize(
    "command, status, cause",
    [
        ("no-such-command", 127, "command not found"),
        ("./missing", 127, "No such file"),
        ("./plain", 126, "Permission denied"),
        ("./script", 127, "interpreter"),
    ],
)
def test_a_command_that_cannot_run_costs_no_profile(command, status, cause):
    Path("plain").touch()
    Path("script").write_text("#!/no/such/shell\n")
    Path("script").chmod(0o755)
    precious = Profile().save().read_bytes()
    assert re.search(f"{command}: .*{cause}", backstay("record", command, status=status).stderr)
    assert Path("backstay.data").read_bytes() == precious
    assert sorted(os.listdir()) == ["backstay.data", "plain", "script"]


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("-F 0", "whole number"),
        ("-F fast", "whole number"),
        ("-o missing/file", "missing/file: No such file"),
        ("-o /dev/full", "No space left"),
        ("-o -", "standard output"),
        ("--html missing/page", "missing/page: No such file"),
        ("--html backstay.data", "different files"),
        ("--html ./backstay.data", "different files"),
        ("--sampler magic", "no sampler"),
    ],
)
def test_bad_options_are_refused_before_the_program_runs(flags, cause):
    assert cause in backstay("record", *flags.split(), "--", "touch", "ran", status=125).stderr
    assert os.listdir() == []


def test_an_existing_profile_is_kept():
    precious = Profile().save("my file").read_bytes()
    result = backstay("record", "-o", "my file", "--html", "page.html", build("record/lives.c"))
    assert Path("my file.old").read_bytes() == precious
    assert re.search(r"\d samples .* whole stacks, \d+ lost, .* unseen", result.stderr)
    assert "backstay report 'my file'" in result.stderr
    assert "burn" in Path("page.html").read_text()


def test_a_disk_that_fills_up_ends_the_recording_but_not_the_program():
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600))

    script = "./prog; ./prog; ./prog; echo finished"
    build("record/lives.c")
    result = backstay("record", "sh", "-c", script, preexec_fn=small_disk, status=125)
    assert "cannot write backstay.data: File too large" in result.stderr
    assert result.stdout == "finished\n"


def test_a_killed_recorder_leaves_the_program_running_and_the_profile_readable():
    with recording(build("record/lives.c"), "steady") as (recorder, pid):
        eventually(lambda: cpu_seconds(pid) > 2.5)
        recorder.kill()
        used = cpu_seconds(pid)
        Path("enough").touch()
        assert recorder.stdout.read() == "done\n"
    stacks = sampled()
    assert stacks.total + stacks.lost > (used - 2) * 999
    stacks.assert_callers(";main;(steadily;)?")
    assert not report()["trust"]["is_finished"]


def test_lost_samples_are_counted():
    with recording(build("record/lives.c"), "steady") as (recorder, pid):
        recorder.send_signal(signal.SIGSTOP)
        run_for(pid, 0.8)
        Path("enough").touch()
        eventually(lambda: status_of(pid, "State") == "Z (zombie)")
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait() == 0
    result = report()
    trust = result["trust"]
    assert trust["lost_samples"] > 300
    used_ns = result["recording"]["cpu_ns"] - stolen.ns
    assert trust["weight"] + trust["lost_samples"] > 0.8 * used_ns / 1e6


@pytest.mark.plain
def test_the_cpu_time_includes_that_of_exits():
    timed = ["/usr/bin/time", "--quiet", "--format=%U %S", "--output=times"]
    backstay(
        "record", *timed, build("record/crowds.c"), "processes", "300", "0", status=crowds.STATUS
    )
    seconds = sum(map(float, Path("times").read_text().split()))
    assert report()["recording"]["cpu_ns"] >= seconds * 1e9


@pytest.mark.plain
def test_a_time_namespace_does_not_upset_the_recording():
    shifted = ["unshare", "--time", "--monotonic=-5", "--fork"]
    if run(*shifted, "true", status=None).returncode:
        pytest.skip("this user may not make a time namespace")
    run(*shifted, BACKSTAY, "record", "--wall", "sleep", "0.2")
    assert 0.15e9 < folded().total < report()["recording"]["duration_ns"] * 1.1


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_program_and_recording(send, number):
    with recording(build("record/lives.c"), "steady") as (recorder, pid):
        eventually(lambda: cpu_seconds(pid) > 0.2)
        send(recorder.pid, number)
        assert recorder.wait() == -number
    assert report()["trust"]["is_finished"]
    sampled().assert_callers(";main;(steadily;)?")


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("name", ["TERM", "USR1"])
def test_a_program_gets_each_signal_once(send, name):
    script = f"$SIG{{{name}}} = sub {{ print 'got it' }}; $| = 1; print qq($$\\n); sleep; sleep 1"
    with recording("perl", "-e", script) as (recorder, pid):
        eventually(lambda: status_of(pid, "State") == "S (sleeping)")
        send(recorder.pid, signal.Signals["SIG" + name])
        assert (recorder.stdout.read(), recorder.wait()) == ("got it", 0)


def test_two_signals_end_the_recording_of_a_program_that_ignores_them():
    build("record/lives.c")
    with recording("sh", "-c", "trap '' INT; exec ./prog steady") as (recorder, _):
        while recorder.poll() is None:
            recorder.send_signal(signal.SIGINT)
            time.sleep(0.4)
        Path("enough").touch()
        assert (recorder.returncode, recorder.stdout.read()) == (-signal.SIGINT, "done\n")
    assert report()["trust"]["is_finished"]


def test_a_forbidden_perf_event_open_is_explained():
    denied = [build("deny.c"), "perf_event_open", BACKSTAY]
    assert "seccomp" in run(*denied, "record", "--sampler=perf", "touch", "ran", status=125).stderr
    assert not Path("ran").exists()
    assert re.search(
        "limited +sampling.*\n +remedy: .*\nok +fallback", run(*denied, "doctor").stdout
    )


def test_doctor_agrees_with_a_recording():
    findings = backstay("doctor").stdout
    record("true")
    assert re.search("^ok +sampling", findings)
    assert bool(re.search("ok +kernel time", findings)) == report()["recording"]["sees_kernel"]


@pytest.fixture
def as_ordinary_user():
    """Records with no privilege and no lockable memory of one's own, in a folder open to all."""

    def recorded(*command):
        limit = ["prlimit", "--memlock=0"] if has_own_allowance() else []
        run(*limit, "./backstay", "record", *command, **user)
        return sampled()

    with ordinary_user() as user:
        yield recorded


def test_an_ordinary_user_gets_whole_large_stacks(as_ordinary_user):
    assert_held(as_ordinary_user(build("record/large_stacks.c")), DEEP, "long_burn;burn")


def test_an_ordinary_user_gets_through_a_deleted_library(as_ordinary_user):
    build("record/plugin.c", "-shared", "-fPIC", output="plugin.so")
    if os.geteuid() == 0:
        os.chown("plugin.so", NOBODY, NOBODY)
    stacks = as_ordinary_user(build("record/loader.c"), "delete", "300", "plugin")
    stacks.assert_at_least(MAIN + "plugin;", 0.9)


def test_kernel_time_is_sampled_or_reported_as_unseen(as_ordinary_user):
    stacks = as_ordinary_user("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100")
    result = report()
    if result["recording"]["sees_kernel"]:
        stacks.assert_at_least(r"_\[k\]$", 0.9)
    else:
        assert result["trust"]["unseen_kernel_ns"] > 0.6 * (
            result["recording"]["cpu_ns"] - stolen.ns
        )


@pytest.mark.skipif(os.geteuid() != 0, reason="only root is sure to see the kernel")
def test_kernel_frames_stand_on_the_programs():
    stacks = record("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100")
    stacks.assert_callers(r"^[^[].*read[^;]*;entry_SYSCALL_64\w*_\[k\];.*", r"vfs_read_\[k\]")
