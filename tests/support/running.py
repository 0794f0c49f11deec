"""Recordings that a test watches and disturbs while they run."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

from support import BACKSTAY, backstay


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
