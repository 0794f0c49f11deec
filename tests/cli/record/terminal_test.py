"""The terminal is the program's, and a shell sees backstay end as the program did."""

import contextlib
import os
import pty
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from support import BACKSTAY, backstay
from support.running import Server, eventually, recording, report, status_of

both_runners = pytest.mark.parametrize("verb", ["record", "trace"])


class Terminal(subprocess.Popen):
    """A command that has a terminal to itself."""

    def __init__(self, *command):
        self.ours, theirs = pty.openpty()
        self.screen = b""
        super().__init__(["setsid", "--ctty", *command], stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)

    def read_until(self, text):
        while text not in self.screen:
            self.screen += os.read(self.ours, 1000)

    def type(self, keys):
        os.write(self.ours, keys)

    def __exit__(self, *details):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        os.close(self.ours)
        super().__exit__(*details)


@both_runners
def test_nothing_comes_between_the_programs_words_and_ours_start_a_line(verb):
    script = "printf answer=; sleep 0.7; printf 42"
    with Terminal(BACKSTAY, verb, "sh", "-c", script) as terminal:
        terminal.read_until(b"backstay: ")
        assert terminal.wait() == 0
    assert re.match(rb"answer=42\r+\nbackstay: ", terminal.screen)


def test_a_prompt_outlasts_the_end_of_a_phase():
    script = "printf 'Sure? '; read answer"
    with Terminal(BACKSTAY, "record", "--duration", "0.7", "sh", "-c", script) as terminal:
        terminal.read_until(b"the profile is finished")
        terminal.type(b"\n")
        assert terminal.wait() == 0
    assert re.match(rb"Sure\? \r+\nbackstay: ", terminal.screen)
    assert b"\033" not in terminal.screen


def test_attaching_shows_a_status_line_and_ends_at_ctrl_c():
    with Server() as server, Terminal(BACKSTAY, "record", "-p", str(server.pid)) as terminal:
        terminal.read_until(b" thread")
        terminal.type(b"\x03")
        assert terminal.wait() == 0
    assert re.search(rb"\rbackstay: \d+ s, \d+ samples, \S+ whole", terminal.screen)


def test_attaching_to_a_process_on_the_same_terminal_shows_none():
    script = 'sleep 60 & "$0" record --duration 0.7 -p $!; echo over'
    with Terminal("sh", "-c", script, BACKSTAY) as terminal:
        terminal.read_until(b"over")
    assert b"wrote" in terminal.screen and b"\033" not in terminal.screen


@both_runners
def test_ctrl_c_ends_a_loop(verb):
    program = "perl -le 'print q(ready); sleep 20'"
    loop = f"for i in 1 2; do echo $i >> rounds; $0 {verb} {program}; done"
    with Terminal("bash", "-c", loop, BACKSTAY) as terminal:
        terminal.read_until(b"ready")
        terminal.type(b"\x03")
        assert terminal.wait() == -signal.SIGINT
    assert Path("rounds").read_text() == "1\n"
    assert report()["trust"]["is_finished"]


def test_so_does_one_that_comes_when_the_program_has_ended():
    os.mkfifo("page")
    reading = os.open("page", os.O_RDONLY | os.O_NONBLOCK)
    with recording("sh", "-c", "echo $$", flags=["--html", "page"]) as (recorder, pid):
        eventually(lambda: not Path(f"/proc/{pid}").exists())
        recorder.send_signal(signal.SIGINT)  # the page does not fit in the pipe, so it is not done
        os.set_blocking(reading, True)
        with open(reading, "rb") as page:
            assert page.read().startswith(b"<!doctype")
        assert recorder.wait() == -signal.SIGINT


def test_a_program_that_answers_ctrl_c_keeps_its_status():
    script = "$SIG{INT} = sub { exit 3 }; $| = 1; print qq($$\\n); sleep"
    with recording("perl", "-e", script) as (recorder, pid):
        eventually(lambda: status_of(pid, "State") == "S (sleeping)")
        os.killpg(recorder.pid, signal.SIGINT)
        assert recorder.wait() == 3


@both_runners
@pytest.mark.parametrize("name", ["SEGV", "KILL", "PIPE", "XFSZ", "QUIT"])
def test_backstay_dies_of_the_programs_signal(verb, name):
    number = signal.Signals["SIG" + name]
    backstay(verb, "sh", "-c", f"ulimit -c 0; kill -{name} $$", status=-number)
    assert report()["recording"]["exit_status"] == 128 + number


@pytest.mark.plain
def test_it_dumps_no_core_of_its_own():
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]

    def dumps_core(*prefix):
        words = ["prlimit", f"--core={most}", *prefix, "sh", "-c", "kill -ABRT $$"]
        status = os.waitpid(os.posix_spawnp("prlimit", words, os.environ), 0)[1]
        assert os.WTERMSIG(status) == signal.SIGABRT
        return os.WCOREDUMP(status)

    if not dumps_core():
        pytest.skip("this machine dumps no cores")
    assert not dumps_core(str(BACKSTAY), "record")
