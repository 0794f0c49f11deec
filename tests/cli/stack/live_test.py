"""`backstay stack -p`. The programs know their own threads and mutexes."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support import BACKSTAY, PROGRAMS, backstay, build, run
from support.running import eventually, ordinary_user, status_of
from support.snapshots import START, by_tid, functions, playing, scenes, snapshot

SOURCE = (PROGRAMS / "stack/scenes.c").read_text().splitlines()


def line_of(function):
    return next(n for n, line in enumerate(SOURCE, 1) if f"the line of {function} " in line)


def await_main_asleep(pid):
    eventually(lambda: Path(f"/proc/{pid}/syscall").read_text() != "running\n")


@pytest.mark.parametrize("flags", [[], ["-O0"], ["-fno-omit-frame-pointer"]], ids=" ".join)
def test_every_thread_has_its_stack_with_lines_and_inlined_calls(flags):
    with playing(scenes(*flags), "workers") as scene:
        await_main_asleep(scene.pid)
        threads = by_tid(snapshot("-p", scene.pid))
        assert set(threads) == {int(tid) for tid in os.listdir(f"/proc/{scene.pid}/task")}
    assert all(thread["whole"] and thread["state"] == "sleeping" for thread in threads.values())
    assert functions(threads[scene.pid])[-4:] == START
    assert threads[scene.pid]["system_call"] == "read"
    worker = threads[scene.tids[0]]
    assert worker["name"] == "worker"
    own = [frame for frame in worker["frames"] if frame["binary"].endswith("/prog")]
    assert [(f["function"], Path(f["file"]).name, f["line"], f["inlined"]) for f in own] == [
        ("rest", "scenes.c", line_of("rest"), True),
        ("worker", "scenes.c", line_of("worker"), False),
    ]


def test_equal_stacks_are_shown_once():
    with playing(scenes(), "workers") as scene:
        text = backstay("stack", "-p", scene.pid).stdout
    assert text.startswith(f"Process {scene.pid} (prog), 21 threads\n")
    assert re.search(r"(?m)^20 threads, [-\d, ]+ \(worker\): sleeping in p(ause|poll)$", text)
    assert text.count(" worker at ") == 1


@pytest.mark.plain
def test_no_thread_is_woken():
    def switches():
        tids = os.listdir(f"/proc/{scene.pid}/task")
        return [status_of(tid, "voluntary_ctxt_switches") for tid in tids if int(tid) != scene.pid]

    with playing(scenes(), "workers") as scene:
        for tid in os.listdir(f"/proc/{scene.pid}/task"):
            await_main_asleep(tid)
        before = switches()
        run(build("deny.c", output="deny"), "ptrace", BACKSTAY, "stack", "-p", scene.pid)
        assert switches() == before


def test_a_deadlock_is_named_without_its_bystanders():
    with playing(scenes(), "deadlock") as scene:
        document, text = snapshot("-p", scene.pid), backstay("stack", "-p", scene.pid).stdout
    first, second, bystander = scene.tids
    waits = {tid: thread.get("mutex") for tid, thread in by_tid(document).items()}
    assert waits == {
        scene.pid: None,
        first: {"address": scene.mutexes[1], "holder": second},
        second: {"address": scene.mutexes[0], "holder": first},
        bystander: {"address": scene.mutexes[0], "holder": first},
    }
    assert [set(circle) for circle in document["deadlocks"]] == [{first, second}]
    assert re.search(
        r"Deadlock: thread (\d+) waits for thread \d+, which waits for thread \1\.", text
    )
    assert f"for mutex {scene.mutexes[1]} held by thread {second}\n" in text


@pytest.mark.parametrize("name", ["recursive", "robust", "inheriting", "abandoned", "timed"])
def test_a_holder_is_no_deadlock(name):
    with playing(scenes(), name) as scene:
        document = snapshot("-p", scene.pid)
    wait = by_tid(document)[scene.tids[1]]["mutex"]
    assert wait == {"address": scene.mutexes[0], "holder": scene.tids[0]}
    assert document["deadlocks"] == []


def test_a_thread_can_wait_for_itself():
    with playing(scenes("-static", "-s"), "twice") as scene:
        assert snapshot("-p", scene.pid)["deadlocks"] == [[scene.tids[0]]]


def test_another_kind_of_lock_is_not_taken_for_a_mutex():
    with playing(scenes(), "alike") as scene:
        thread = by_tid(snapshot("-p", scene.pid))[scene.tids[0]]
    assert thread["system_call"] == "futex" and "mutex" not in thread


def test_holders_are_found_in_another_pid_namespace():
    unshare = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("namespaces are forbidden here")
    with playing(*unshare, scenes(), "deadlock") as scene:
        pid = int(Path(f"/proc/{scene.pid}/task/{scene.pid}/children").read_text())
        (circle,) = snapshot("-p", pid)["deadlocks"]
        assert {int(status_of(tid, "NSpid").split()[-1]) for tid in circle} == set(scene.tids[:2])


def test_running_threads_are_sampled_and_a_large_stack_is_held():
    with playing(scenes(), "running") as scene:
        threads = by_tid(snapshot("-p", scene.pid))
        text = backstay("stack", "-p", scene.pid).stdout
    del threads[scene.pid]
    found = {(t["state"], t["whole"], functions(t).count("descend")) for t in threads.values()}
    assert found == {("running", True, 3), ("running", True, 3000)}
    assert "the last frame 2998 more times" in text


def test_without_perf_events_a_running_thread_says_why_it_has_no_stack():
    deny = build("deny.c", output="deny")
    with playing(scenes(), "running") as scene:
        result = run(deny, "perf_event_open", BACKSTAY, "stack", "-p", scene.pid)
    assert result.stdout.count("[broken: running, thread could not be sampled]") == 1
    assert "2 threads, " in result.stdout and " main at " in result.stdout
    assert "perf_event_open is forbidden" in result.stderr


def test_a_thread_that_moves_on_is_never_shown_with_parts_of_two_stacks():
    with playing(scenes(), "naps") as scene:
        for _ in range(10):
            thread = max(snapshot("-p", scene.pid)["threads"], key=lambda t: t["tid"] != scene.pid)
            sides = {name[:4] for name in functions(thread) if name.endswith(("_leaf", "_root"))}
            assert thread["whole"] and len(sides) <= 1


def test_a_library_that_took_anothers_place_has_its_own_names():
    waits = {"east": "poll(0, 0, 1)", "west": "usleep(1000)"}
    for side, wait in waits.items():
        Path("nap.c").write_text(
            f"#include <poll.h>\n#include <unistd.h>\n"
            f"__attribute__((noinline)) static void {side}(void) {{ {wait}; }}\n"
            f"void nap(void) {{ {side}(); }}\n"
        )
        build("nap.c", "-shared", "-fPIC", output=f"{side}.so")
    seen = []

    def has_seen_enough():
        """A slow reader seldom finds the thread in a nap that is so short."""
        seen.extend(set(functions(t)) for t in snapshot("-p", scene.pid)["threads"])
        return len(seen) >= 20 and any(names & waits.keys() for names in seen)

    with playing(scenes(), "reloads") as scene:
        eventually(has_seen_enough, seconds=120)
    assert not any({"east", "usleep"} <= names or {"west", "poll"} <= names for names in seen)


def test_a_stopped_process_stays_stopped():
    with playing(scenes(), "deadlock") as scene:
        os.kill(scene.pid, signal.SIGSTOP)
        tids = [scene.pid, *scene.tids]
        eventually(lambda: all(status_of(tid, "State")[0] == "T" for tid in tids))
        document = snapshot("-p", scene.tids[0])
        state = status_of(scene.pid, "State")
        os.kill(scene.pid, signal.SIGCONT)
    assert state[0] == "T" and document["pid"] == scene.pid
    assert {(t["state"], t["whole"]) for t in document["threads"]} == {("stopped", True)}
    assert len(document["deadlocks"]) == 1


def test_a_replaced_program_keeps_its_own_names():
    with playing(scenes(), "workers") as scene:
        os.replace(build("deny.c", output="other"), "prog")
        assert "worker" in functions(by_tid(snapshot("-p", scene.pid))[scene.tids[0]])


def test_names_cannot_steer_the_terminal():
    with playing(scenes().rename("a\x1b[2Jb").resolve(), "workers") as scene:
        assert "\x1b" not in backstay("stack", "-p", scene.pid).stdout


def test_a_process_that_is_gone_is_refused():
    with subprocess.Popen(["true"]) as process:
        eventually(lambda: status_of(process.pid, "State")[0] == "Z")
        assert "has ended; " in backstay("stack", "-p", process.pid, status=2).stderr
    assert "there is no process" in backstay("stack", "-p", process.pid, status=2).stderr


def test_the_process_of_another_user_is_refused():
    if os.geteuid():
        pytest.skip("only root can start a process as another user")
    with playing(scenes(), "workers") as scene, ordinary_user() as user:
        said = run("./backstay", "stack", "-p", scene.pid, status=2, **user).stderr
    assert "is another user's" in said and "sudo" in said


@pytest.mark.parametrize(
    "arguments, remedy",
    [([], "with -p, or a core"), (["a", "b"], "only one"), (["123"], "use '-p 123'")],
)
def test_a_wrong_command_line_gets_the_remedy(arguments, remedy):
    assert remedy in backstay("stack", *arguments, status=2).stderr
