"""record -p: every process here is one that the test has started."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support import BACKSTAY, backstay, build, folded, run, sampled
from support.holds import readers_of
from support.running import NOBODY, Server, eventually, is_asleep, ordinary_user, report, status_of

OLD, NEW, CHILD = (rf"^[^[].*;{name};burn" for name in ("old_worker", "new_worker", "child_work"))
IDLE = r"^clone3?;start_thread;idler;epoll_p?wait;\[sleeping in epoll_p?wait\]$"


@contextlib.contextmanager
def attached(pid, *flags, prefix=(BACKSTAY,), **options):
    """Records for the length of the block. Gives the recorder; `said` is then its last words."""
    command = [*prefix, "record", "-p", str(pid), *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as recorder:
        try:
            eventually(lambda: Path("backstay.data").exists() or recorder.poll() is not None)
            yield recorder
        finally:
            recorder.send_signal(signal.SIGINT)
            recorder.said = recorder.communicate(timeout=60)[1]
    assert recorder.returncode in (0, -signal.SIGKILL), recorder.said


def assert_work_is_seen():
    stacks = sampled()
    for pattern, milliseconds in (OLD, 300), (NEW, 200), (CHILD, 100):
        stacks.assert_weight(pattern, milliseconds)
    stacks.assert_weight(";burn", 600)
    stacks.within(";burn").assert_at_least(f"{OLD}|{NEW}|{CHILD}", 0.995)


@pytest.mark.parametrize("mode", ["plain", "headless"])
def test_old_and_new_threads_and_children_are_sampled(mode):
    with Server(mode) as server:
        with attached(server.pid):
            server.ask("work")
        server.ask("nothing")
    assert_work_is_seen()
    assert report()["recording"]["command"].endswith(f"prog {mode}")


def test_threads_that_start_during_the_attachment_count_once():
    with Server("hatching") as server:
        with attached(server.pid, "-e", "page-faults/period=1/"):
            count = int(server.ask("wake")[0])
    touched = folded().weight(";hatchling;touch_pages$")
    assert 8 * count - report()["trust"]["lost_samples"] <= touched <= 8 * count


def unshared():
    unshare = "unshare --user --map-root-user --mount --pid --fork --kill-child".split()
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("user namespaces are forbidden")
    return unshare


def test_other_namespaces_have_their_own_binaries_and_perf_maps():
    unshare = unshared()
    hide = 'exec 3<"$0"; mount -t tmpfs none /tmp && cat <&3 >/tmp/inner && chmod +x /tmp/inner'
    with Server("generated", prefix=[*unshare, "sh", "-c", hide + ' && exec /tmp/inner "$1"']) as s:
        inner = int(Path(f"/proc/{s.pid}/task/{s.pid}/children").read_text())
        assert status_of(inner, "NSpid").split()[-1] == "1"
        with attached(inner) as recorder:
            s.ask("work")
            s.ask("generated")
            s.stdin.close()
            recorder.wait(60)
    assert_work_is_seen()
    assert folded().share("made_at_run_time$") > 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start processes as two users")
def test_root_reads_the_perf_map_of_another_users_process():
    with ordinary_user() as user:
        with Server("generated", **user) as server, attached(server.pid):
            server.ask("generated")
        os.unlink(f"/tmp/perf-{server.pid}.map")
        assert folded().share("made_at_run_time$") > 0


def test_a_replaced_program_keeps_its_names():
    with Server() as server:
        os.unlink("prog")
        build("record/waits.c")
        with attached(server.pid):
            server.ask("work")
    assert_work_is_seen()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_leaving_while_threads_are_held_does_no_harm(ending):
    with Server() as server:
        with attached(server.pid) as recorder:
            server.tell("large")
            eventually(lambda: readers_of(recorder) > 0)
            recorder.send_signal(ending)
            recorder.wait(60)
        assert server.answer() == []


def test_a_duration_ends_the_recording_and_sleepers_are_seen_without_root():
    with ordinary_user() as user, Server(**user) as server:
        eventually(lambda: is_asleep(server.pid))
        flags = "--wall", "--duration", "0.4", "-p", server.pid
        run("./backstay", "record", *flags, **user)
        wall, duration_ns = folded(), report()["recording"]["duration_ns"]
    assert 3 * 0.4e9 <= wall.total <= 3 * duration_ns
    assert wall.share(IDLE) == pytest.approx(1 / 3)
    assert wall.share(r"^_start;.*;main;serve;.*\[sleeping in read\]$") == pytest.approx(1 / 3)


def test_without_the_right_to_read_it_samples_and_says_what_is_missing(monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # that would need ptrace itself
    deny = build("deny.c", output="deny")
    prefix = deny, "ptrace", deny, "process_vm_readv", BACKSTAY
    with Server() as server, attached(server.pid, "--wall", prefix=prefix) as recorder:
        server.ask("work")
        server.ask("large")
    assert "may be sampled but not read" in recorder.said
    samples = sampled("--metric", "samples")
    samples.assert_weight(OLD, 300)
    cut = r"^\[broken: large stack, thread cannot be read\];"
    samples.assert_callers(cut, "under_large_frame;burn", share=0.4)
    asleep = folded().within(r"\[sleeping")
    assert asleep.share(r"^\[broken: asleep, thread cannot be read\];\[sleeping") > 0.5


def test_the_kernels_share_is_not_that_of_the_parent_alone():
    own = "i=0; while [ $((i += 1)) -lt 9000 ]; do : </dev/null; done"
    script = f"read _; {own}; dd if=/dev/zero of=/dev/null bs=1M count=20000; echo; read _"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with ordinary_user() as user, subprocess.Popen(["sh", "-c", script], **pipes, **user) as shell:
        with attached(shell.pid, prefix=["./backstay"], **user):
            shell.stdin.write(b"\n")
            shell.stdout.readline()
        assert report()["trust"]["unseen_kernel_ns"] == 0


def refusal(*flags, program=BACKSTAY, **options):
    result = run(program, "record", *flags, status=125, **options)
    assert not Path("backstay.data").exists()
    return result.stderr


def test_a_process_that_is_gone_is_refused():
    with subprocess.Popen(["true"]) as process:
        eventually(lambda: status_of(process.pid, "State").startswith("Z"))
        assert "has ended; to record a program from its start" in refusal("-p", process.pid)
    never = int(Path("/proc/sys/kernel/pid_max").read_text())
    assert f"there is no process {never}; find its ID" in refusal("-p", never)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start processes as two users")
def test_another_users_process_is_refused():
    with ordinary_user() as user, Server(user=NOBODY - 1) as server:
        said = refusal("-p", server.pid, program="./backstay", **user)
    assert "is another user's" in said and "sudo" in said


@pytest.mark.parametrize("flags", ["-p $!", "--wall true"])
def test_the_proc_of_another_pid_namespace_is_not_believed(flags):
    script = f'sleep 100 & "$0" record {flags}'
    said = run(*unshared(), "sh", "-c", script, BACKSTAY, status=125).stderr
    assert "needs the /proc of this PID namespace" in said


def test_what_cannot_work_with_a_running_process_is_refused():
    with Server() as server:
        thread = max(map(int, os.listdir(f"/proc/{server.pid}/task")), key=server.pid.__ne__)
        assert f"is a thread; record its process with '-p {server.pid}'" in refusal("-p", thread)
        for flags, words in [
            (["--sampler", "signal"], "-p needs the kernel's sampler"),
            (["--", "true"], "a command or -p, not both"),
            (["--duration", "0"], "more than 0"),
            (["--duration", "5m"], "--duration takes seconds"),
            (["--delay", "nan"], "--delay takes seconds"),
        ]:
            assert words in refusal("-p", server.pid, *flags)
        denied = build("deny.c", output="deny"), "perf_event_open", BACKSTAY
        said = run(*denied, "record", "-p", server.pid, status=125).stderr
        assert "-p needs the kernel's sampler" in said
    for text in "", "0", "-1", "12,x", "redis":
        assert "-p takes the IDs of processes" in backstay("record", "-p", text, status=125).stderr
