"""Recordings of several processes, all of which the test has started."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support import BACKSTAY, backstay, build, run, sampled
from support.running import NOBODY, eventually, ordinary_user, report

WORK = {"first_work": 100, "child_work": 200, "grandchild_work": 300}
TELLS_STATUS = tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 15)


@contextlib.contextmanager
def family(program):
    """Three generations, which work and end once their input is closed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([program, "generations"], **pipes) as first:
        assert first.stdout.readline() == b"ready\n"
        yield first


def record_families(families, *flags):
    with subprocess.Popen([BACKSTAY, "record", *flags], stderr=subprocess.PIPE) as recorder:
        eventually(lambda: Path("backstay.data").exists() or recorder.poll() is not None)
        for first in families:
            first.stdin.close()
            first.wait()
        said = recorder.communicate(timeout=60)[1]
    assert recorder.returncode == 0, said
    return sampled()


def processes(*arguments):
    return report("--view", "processes", *arguments)["processes"]


def test_a_list_is_recorded_with_its_descendants_until_all_have_ended():
    program = build("record/family.c")
    with family(program) as one, family(program) as other:
        stacks = record_families([one, other], "-p", f"{one.pid},{other.pid}", "-p", str(one.pid))
    for work, milliseconds in WORK.items():
        stacks.assert_weight(f"^_start;.*;{work};burn", 2 * milliseconds)
    rows = processes()
    assert [row["command"] for row in rows[:2]] == ["family: grandchild"] * 2
    assert {row["parent_pid"] for row in rows[2:4]} == {one.pid, other.pid}
    assert len(rows) == 6 and all(row["start_ns"] is None and row["end_ns"] for row in rows)


def test_descendants_are_recorded_after_the_named_process_has_ended():
    with subprocess.Popen([build("record/family.c"), "relay"], stdin=subprocess.PIPE) as first:
        stacks = record_families([first], "-p", str(first.pid))
    for work, milliseconds in WORK.items():
        stacks.assert_weight(f"^_start;.*;{work};burn", milliseconds)
    rows = processes()
    assert len(rows) == 51 and all(row["end_ns"] for row in rows)


@pytest.mark.parametrize("flags", [[], ["--duration", "1"]])
def test_a_recording_of_survivors_can_still_be_ended(flags):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        ["sh", "-c", "exec 3<&0; cat <&3 & echo; exec sleep 60"], **pipes
    ) as first:
        first.stdout.readline()
        command = [BACKSTAY, "record", *flags, "-p", str(first.pid)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as recorder:
            eventually(lambda: Path("backstay.data").exists())
            first.kill()
            if not flags:
                assert "recording its descendants" in recorder.stderr.readline()
                recorder.terminate()
            assert recorder.wait(60) == 0
    assert [row["end_ns"] for row in processes() if row["name"] == "cat"] == [None]


def test_no_children_leaves_the_descendants_out():
    with family(build("record/family.c")) as first:
        stacks = record_families([first], "--no-children", "-p", str(first.pid))
    stacks.assert_weight(";burn", WORK["first_work"])
    assert [row["pid"] for row in processes()] == [first.pid]
    assert "goes only with -p" in backstay("record", "--no-children", "true", status=125).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start processes as two users")
def test_a_descendant_that_may_not_be_sampled_is_named_in_the_profile():
    def become(user):
        return f"setpriv --reuid={user} --regid={user} --clear-groups"

    waiter = "sh -c 'echo $$; exec cat'"
    script = f"exec 3<&0; {become(NOBODY - 1)} {waiter} <&3 & exec {become(NOBODY)} {waiter}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with ordinary_user() as user, subprocess.Popen(["sh", "-c", script], **pipes) as first:
        [child] = {int(first.stdout.readline()) for _ in range(2)} - {first.pid}
        run("./backstay", "record", "--duration", "0.1", "-p", first.pid, **user)
        assert f"left out 1 descendant, such as process {child}" in str(report()["trust"])
        assert [row["pid"] for row in processes()] == [first.pid]


@pytest.mark.parametrize("sampler", ["perf", "signal"])
def test_each_process_has_its_command_line_and_its_costs(sampler):
    program = build("record/family.c")
    script = f"{program} job 10 'a secret'; {program} job 25; exit 3"
    backstay("record", "--sampler", sampler, "sh", "-c", script, status=3)
    slow, quick, shell = processes()
    assert (shell["name"], shell["exit_status"], shell["is_cpu_final"]) == ("sh", 3, True)
    assert slow["command"] == f"{program} job 25"
    assert quick["command"] == f"{program} job 10 'a secret'"
    assert shell["start_ns"] <= quick["start_ns"] < slow["start_ns"]
    assert quick["is_end_exact"] == (sampler == "perf")
    assert quick["end_ns"] <= slow["start_ns"] or not quick["is_end_exact"]
    assert slow["end_ns"] - slow["start_ns"] > 550e6 and slow["parent_pid"] == shell["pid"]
    assert 0 < slow["cpu_ns"] < slow["end_ns"] - slow["start_ns"]
    assert 32 << 20 < slow["peak_bytes"] < 48 << 20
    assert slow["exit_status"] in ((25,) if TELLS_STATUS else (25, None))
    assert slow["title"] is None or slow["title"].startswith("family: resting")
    assert f"exit 3' ({shell['pid']}, status 3)" in backstay("report", "--view", "processes").stdout

    backstay("merge", "-o", "twice.data", "backstay.data", "backstay.data")
    earlier, later = processes("twice.data")[:2]
    assert earlier == slow and later["weight"] == slow["weight"]
    assert later["start_ns"] > shell["end_ns"]
    assert "a secret" not in backstay("export", "--format", "html").stdout
    page = backstay("export", "--format", "html", "--arguments").stdout
    assert f"\"{quick['command']}\"" in page


@pytest.mark.parametrize("sampler", ["perf", "signal"])
def test_each_program_that_a_process_ran_has_its_own_costs(sampler):
    program = build("record/family.c")
    Path("next").write_bytes(Path(program).read_bytes())
    Path("next").chmod(0o755)
    backstay("record", "--sampler", sampler, program, "succeed", "./next", "job", "20", status=20)
    second, first = processes()
    assert first["command"] == f"{program} succeed ./next job 20"
    assert second["command"] == "./next job 20"
    assert first["pid"] == second["pid"] and first["end_ns"] == second["start_ns"]
    assert (first["exit_status"], second["exit_status"]) == (None, 20)
    assert first["peak_bytes"] < 32 << 20 < second["peak_bytes"]
    stacks = sampled()
    assert first["weight"] >= stacks.weight("child_work") > 0
    assert second["weight"] >= stacks.weight("main;burn") > 0
    for row in first, second:
        assert not row["is_cpu_final"]
        # The kernel tells of an exit before it frees the memory. The other program took longer.
        assert (row["cpu_ns"] or 0) <= row["end_ns"] - row["start_ns"] + 100e6


def test_a_late_recorder_gives_a_program_nothing_of_the_next_one_with_its_name():
    program = build("record/family.c")
    script = f"echo $$; exec {program} succeed {program} job 20"
    command = [BACKSTAY, "record", "--sampler=perf", "--no-stop", "-F99", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        sizes = Path(f"/proc/{int(recorder.stdout.readline())}/statm")
        recorder.send_signal(signal.SIGSTOP)
        try:
            recorder.stdin.close()
            pages = range(1, (32 << 20) // os.sysconf("SC_PAGESIZE"))
            eventually(lambda: int(sizes.read_text().split()[1]) not in pages)
        finally:
            recorder.send_signal(signal.SIGCONT)
    *_, first, second = sorted(processes(), key=lambda row: row["start_ns"])
    assert first["end_ns"] == second["start_ns"]
    assert (first["peak_bytes"] or 0) < 32 << 20
    assert not first["title"] and first["command"] != f"{program} job 20"


def test_a_narrow_report_keeps_the_words_that_tell_processes_apart():
    program, flags = build("record/family.c"), "-Wall " * 20
    script = "; ".join(f"{program} outsider {flags}{name} {flags}" for name in ("one.c", "two.c"))
    backstay("record", "sh", "-c", script)
    text = backstay("report", "--view", "processes", "--width", "100").stdout
    assert "prog … one.c … (" in text and "prog … two.c … (" in text


def test_a_profile_without_processes_has_their_names():
    Path("stacks.folded").write_text("main;work 7\n")
    backstay("import", "stacks.folded")
    [row] = processes()
    assert row["weight"] == 7
    assert row["command"] is row["cpu_ns"] is row["exit_status"] is row["end_ns"] is None
