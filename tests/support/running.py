"""Recordings that a test watches and disturbs while they run."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support import BACKSTAY, backstay, build

# The kernel rations lockable memory by user, so tests that run side by side each have their own.
NOBODY = 65000 - 2 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))


def report(*arguments):
    return json.loads(backstay("report", "--json", *arguments).stdout)


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def status_of(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return dict(line.split(":\t", 1) for line in lines)[field]


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run_for(pid, seconds):
    """Waits until the process has had that much more CPU time."""
    start = cpu_seconds(pid)
    eventually(lambda: cpu_seconds(pid) > start + seconds)


def is_asleep(pid):
    return all(status_of(tid, "State").startswith("S") for tid in os.listdir(f"/proc/{pid}/task"))


@contextlib.contextmanager
def recording(*command, flags=()):
    """Gives the recorder and the ID of the program, which must print it first."""
    with subprocess.Popen(
        [BACKSTAY, "record", *flags, "--", *command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    ) as recorder:
        try:
            yield recorder, int(recorder.stdout.readline())
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(recorder.pid, signal.SIGKILL)
            raise


@contextlib.contextmanager
def ordinary_user():
    """Moves to a folder open to all, with ./backstay. Gives options that drop all privilege."""
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("kernel.perf_event_paranoid forbids sampling to ordinary users")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.chmod(folder, 0o777)
        shutil.copy(BACKSTAY, "backstay")
        yield {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def has_own_allowance():
    """Whether no other test takes from the lockable memory of `ordinary_user`."""
    return os.geteuid() == 0 or "PYTEST_XDIST_WORKER" not in os.environ


class Server(subprocess.Popen):
    """programs/record/server.c, ready for orders. It must end well: with no wait cut short."""

    def __init__(self, *mode, prefix=(), **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        super().__init__([*prefix, build("record/server.c"), *mode], **pipes, **options)
        assert self.stdout.readline() == "ready\n"

    def tell(self, order):
        print(order, file=self.stdin, flush=True)

    def answer(self):
        lines = []
        while (line := self.stdout.readline()) != "done\n":
            assert line, "the server has ended"
            lines.append(line)
        return lines

    def ask(self, order):
        self.tell(order)
        return self.answer()

    def __exit__(self, failure, *details):
        super().__exit__(failure, *details)
        assert failure or self.returncode == 0
