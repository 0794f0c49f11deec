"""Runs commands, and says what they cost."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import TypeVar

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build"
BACKSTAY = str(BUILD / "backstay")
TRIES = 3

Result = TypeVar("Result")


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


def cpu_seconds(*commands: list[str]) -> float:
    """What the commands take, one after the other."""
    return sum(run(*command).cpu_seconds for command in commands)


def in_turns(rounds: int, *measures: Callable[[], Result]) -> list[list[Result]]:
    """The results of each measure. Every comparison of times goes through here, so that each side
    gets as many tries as the others, and shares the host's busy spells with them."""
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [list(each) for each in zip(*results)]


def best_in_turns(*measures: Callable[[], float]) -> list[float]:
    return [min(each) for each in in_turns(TRIES, *measures)]


def medians_in_turns(rounds: int, *measures: Callable[[], float]) -> list[float]:
    return [median(each) for each in in_turns(rounds, *measures)]
