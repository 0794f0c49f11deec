"""How quickly `view` answers on a million samples, and what `top` costs beside `record`."""

import contextlib
import fcntl
import os
import select
import struct
import subprocess
import termios
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from bench.measure import BACKSTAY, Figure, medians_in_turns
from bench.recording import RECORD, WORKLOADS, tool_seconds
from bench.viewing import PROFILE, make_profile

ROUNDS = 5
COLUMNS, ROWS = 160, 50
PROGRAM_SECONDS = 20
DOWN, RIGHT = "\033OB", "\033OC"

# In this order, each changes the screen.
KEYS = {
    "move and zoom": [DOWN, DOWN, "\r", DOWN, "\x7f"],
    "another view": [*"2347", "4", DOWN, RIGHT, "5", "1"],
    "search": [*"/module7", "\r", "/", "\r"],
    "filter": ["4", "x", "T", DOWN, DOWN, "\r", "t", RIGHT, RIGHT, "+", "\r", "1"],
    "source": ["s"],
    "reshape stacks": ["1", "l", "8", "8", "1", "g", "g"],
}


class Screen:
    """Runs backstay in a terminal whose output is only waited for."""

    def __init__(self, *arguments: str) -> None:
        self.master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        settings = os.environ | {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8"}
        self.process = subprocess.Popen(
            [BACKSTAY, *arguments], stdin=slave, stdout=slave, stderr=slave, env=settings
        )
        os.close(slave)

    def read_until(self, text: bytes) -> None:
        seen = b""
        while text not in seen:
            seen = seen[-len(text) :] + os.read(self.master, 1 << 16)

    def seconds_to_answer(self, key: str) -> float:
        """To the last byte of the next picture."""
        start = end = time.monotonic()
        os.write(self.master, key.encode())
        patience = 10.0
        while select.select([self.master], [], [], patience)[0]:
            os.read(self.master, 1 << 16)
            end, patience = time.monotonic(), 0.1
        if end == start:
            raise SystemExit(f"the key {key!r} changed nothing")
        return end - start

    def quit(self) -> float:
        """Gives the CPU time of backstay and all its descendants."""
        os.write(self.master, b"q")
        with contextlib.suppress(OSError):  # which is how a terminal ends
            while os.read(self.master, 1 << 16):
                pass
        _, status, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        os.close(self.master)
        if self.process.returncode:
            raise SystemExit(f"backstay ended with {self.process.returncode}")
        return float(usage.ru_utime + usage.ru_stime)


def visit() -> tuple[float, dict[str, list[float]]]:
    start = time.monotonic()
    screen = Screen("view", PROFILE)
    screen.read_until(b"quit")
    opening = time.monotonic() - start
    answers = {kind: list(map(screen.seconds_to_answer, keys)) for kind, keys in KEYS.items()}
    screen.quit()
    return opening, answers


def view() -> Iterator[Figure]:
    make_profile()
    openings, answers = zip(*(visit() for _ in range(ROUNDS)))
    yield Figure("view: first screen", median(openings), "seconds for a million samples", 0.5)
    for kind in KEYS:
        times = [median(each) * 1e3 for each in zip(*(answer[kind] for answer in answers))]
        detail = "ms for the slowest of " + " ".join(f"{each:.0f}" for each in times)
        yield Figure(f"view: {kind}", max(times), detail, at_most=50)


def top_seconds(command: list[str]) -> float:
    """The CPU time of both of its processes: everything, less the program's."""
    screen = Screen("top", "--", "/usr/bin/bash", "-c", '"$@"; times >times.txt', "-", *command)
    screen.read_until(b"exited")
    total = screen.quit()
    parts = [each.rstrip("s").split("m") for each in Path("times.txt").read_text().split()]
    return total - sum(60 * int(minutes) + float(seconds) for minutes, seconds in parts)


def top() -> Iterator[Figure]:
    for name, once in WORKLOADS.items():
        script = f'while ((SECONDS < {PROGRAM_SECONDS})); do "$@" >/dev/null; done'
        command = ["/usr/bin/bash", "-c", script, "-", *once]
        ours, theirs = medians_in_turns(
            3, partial(top_seconds, command), partial(tool_seconds, RECORD, command)
        )
        detail = f"{ours:.2f} s and {theirs:.2f} s of their own in {PROGRAM_SECONDS} s"
        yield Figure(f"{name}: CPU of top / record", ours / theirs, detail, at_most=1.1)
