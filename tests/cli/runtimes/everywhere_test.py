"""A language's frames are in every kind of stack."""

import contextlib
import re
import subprocess
from pathlib import Path

import pytest
from support import BACKSTAY, PROGRAMS, backstay, folded, record
from support.pyroscope import Pyroscope
from support.running import eventually, report
from support.runtimes import CHORES, chores, waiting

pytestmark = pytest.mark.plain


def under_work(function, language):
    """Matches a whole stack in which `work` calls the function, with no other call between."""
    tag = rf"_\[{language}\]"
    return rf"^(?!\[broken).*\bwork{tag};([^;]+(?<!{tag});)*[^;]*\b{function}{tag}"


@pytest.mark.parametrize("language", CHORES)
def test_the_agents_see_them(language):
    flags = ["--sampler", "signal", "--heap", "--io"]
    backstay("record", *flags, "--", *chores(language), input="\n")
    spinning = folded("--metric", "samples").within(r"\bspin_\[")
    assert spinning.weight(under_work("spin", language)) >= 0.8 * spinning.total > 0
    assert folded("--metric", "alloc-bytes").weight(under_work("grow", language)) >= 8 << 20
    read = folded("--metric", "io-bytes").within(r"\[/dev/zero\]$")
    assert read.weight(under_work("load", language)) == read.total > 0


@pytest.mark.parametrize("language", CHORES)
def test_a_running_process_shows_them_on_and_off_the_cpu(language):
    with waiting(*chores(language)) as process:
        command = [BACKSTAY, "record", "--wall", "-p", str(process.pid)]
        with subprocess.Popen(command) as recorder, process.stdin:
            eventually(Path("backstay.data").exists)
    assert recorder.returncode == 0
    stacks = folded("--metric", "wall")
    assert stacks.weight(under_work("spin", language)) > 0
    assert stacks.weight(under_work("nap", language)) > 0.1e9


def test_a_wait_for_a_lock_has_them():
    script = """
import ctypes, threading, time
libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(64)
def contend(): libc.pthread_mutex_lock(mutex)
libc.pthread_mutex_lock(mutex)
thread = threading.Thread(target=contend)
thread.start()
while not open(f"/proc/self/task/{thread.native_id}/syscall").read().count(
    hex(ctypes.addressof(mutex))): time.sleep(0.01)
libc.pthread_mutex_unlock(mutex)
"""
    backstay("record", "--locks", "--", "/usr/bin/python3", "-c", script)
    assert folded("--metric", "lock-wait").weight(r";contend_\[py\];.*pthread_mutex_lock") > 0


def test_every_pushed_profile_names_them(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with contextlib.closing(Pyroscope()) as server:
        server.start()
        flags = ["--url", server.url, "--interval", "0.1", "-F", "999"]
        backstay("push", *flags, "--", *chores("py"), input="\n")
        eventually(lambda: server.profiles)
    assert sum(any(";spin" in stack for stack in each.cpu_ns) for each in server.profiles) >= 2


def test_without_holds_they_are_left_out_and_the_profile_says_so():
    stacks = record(*chores("py"), flags=["--no-stop"], input="\n")
    assert not stacks.weight(r"_\[py\]|interpreter") and stacks.weight("^_start;.*_PyEval_")
    assert "only native frames, since --no-stop" in str(report())


def test_why_they_are_missing_is_said_at_once_and_as_a_warning():
    reason = "is not one of Lua 5.4.4 to 5.5, so its stacks have only native frames"
    recording = backstay("record", "--", "lua5.3", "-e", "while os.clock() < 0.1 do end")
    assert recording.stderr.count(reason) == 1
    assert re.search(r"^! Note: Lua 5\.3", backstay("report").stdout, re.MULTILINE)


@pytest.mark.parametrize("call", ["prctl", "syscall"])
def test_a_script_survives_a_filter_that_it_installs_through_the_librarys_handle(call):
    script = PROGRAMS / "runtimes/confines_itself.py"
    recording = backstay("record", "--sampler", "signal", "--", "/usr/bin/python3", script, call)
    assert recording.stdout == "survived\n"
