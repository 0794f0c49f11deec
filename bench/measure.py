"""Runs commands, and says what they cost."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build"
BACKSTAY = str(BUILD / "backstay")


@dataclass
class Figure:
    """A measurement, and its target if it has one."""

    name: str
    value: float
    detail: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def is_met(self) -> bool:
        too_high = self.at_most is not None and self.value > self.at_most
        return not too_high and (self.at_least is None or self.value >= self.at_least)

    def __str__(self) -> str:
        bounds = {"<=": self.at_most, ">=": self.at_least}
        target = "".join(f"{sign} {n:g}" for sign, n in bounds.items() if n is not None)
        verdict = "" if not target else "ok" if self.is_met else "MISSED"
        return f"{self.name:50} {self.value:8.3g} {target:8} {verdict:6} {self.detail}"


Benchmark = Callable[[], Iterator[Figure]]


@dataclass
class Run:
    cpu_seconds: float  # of the command and all its descendants
    wall_seconds: float
    output: Path


def run(*command: str) -> Run:
    """Runs a command that must succeed, with its output in a file."""
    output, errors = Path("output.txt"), Path("errors.txt")
    with output.open("wb") as out, errors.open("wb") as err:
        start = time.monotonic()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        wall_seconds = time.monotonic() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{errors.read_text(errors='replace')}")
    return Run(usage.ru_utime + usage.ru_stime, wall_seconds, output)
