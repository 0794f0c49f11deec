"""What it costs to have the frames of Python, Java and JavaScript."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from bench.measure import BACKSTAY, BUILD, HERE, Figure, in_turns, run
from bench.recording import HERTZ, RECORD, SIGNAL_RECORD, USUAL_DEPTH, peak_megabytes

ROUNDS = 7
PROGRAMS = HERE / "languages"
PYTHON = ["/usr/bin/python3", "-I", "-S"]
STEPS = 300_000  # of a microsecond or two


def times_of(command: list[str]) -> tuple[float, float]:
    """By the program's own clock: its seconds, and the share of them in which it could work."""
    lines = run(*command).output.read_text().splitlines()
    seconds, interrupted = map(float, next(line for line in lines if line[:1].isdigit()).split())
    return seconds, 1 - interrupted / seconds


def slowdowns(program: list[str], *recorders: list[str]) -> list[tuple[float, str]]:
    """In percent, for each recorder. They go by the same share as recording.percent_slower."""
    commands = [program, *(recorder + program for recorder in recorders)]
    plain, *sides = in_turns(ROUNDS, *(partial(times_of, command) for command in commands))
    results = []
    for side in sides:
        by_share = median(alone[1] / recorded[1] for alone, recorded in zip(plain, side))
        by_time = median(recorded[0] / alone[0] for alone, recorded in zip(plain, side))
        results.append((100 * (by_share - 1), f"{by_time - 1:.1%} by total time"))
    return results


def find_py_spy() -> str | None:
    """Debian has none. tools/runtimes.txt has it among what './dev runtimes' installs."""
    folders = Path(os.environ.get("BACKSTAY_RUNTIMES", HERE.parent / "build-runtimes")).glob(
        "*/bin"
    )
    return shutil.which("py-spy") or shutil.which("py-spy", path=os.pathsep.join(map(str, folders)))


def py_spy_slowdown(py_spy: str, hertz: int, steps: int) -> tuple[float, str]:
    """At a high rate it is so slow that the program gets fewer steps."""
    recorder = [py_spy, "record", "--native", "--rate", str(hertz), "--output", "spy.svg", "--"]
    # It now and then fails to wait for a program that has ended, which is no matter here.
    forgiving = ["sh", "-c", '"$@" || test -s spy.svg', "-", *recorder]
    program = [*PYTHON, str(PROGRAMS / "steady.py"), str(steps)]
    return slowdowns(program, forgiving)[0]


def python() -> Iterator[Figure]:
    program = [*PYTHON, str(PROGRAMS / "steady.py"), str(STEPS)]
    rare = [BACKSTAY, "record", "-F", "99", "--"]
    usual, seldom, by_signals = slowdowns(program, RECORD, rare, SIGNAL_RECORD)
    yield Figure(f"Python slowed at {HERTZ} Hz, in %", *usual, at_most=10)
    yield Figure("Python slowed at 99 Hz, in %", *seldom, at_most=1.5)
    yield Figure("Python slowed by the signal sampler, in %", *by_signals, at_most=10)
    py_spy = find_py_spy()
    if not py_spy:
        print("py-spy is not installed, so it is left out; './dev runtimes' installs it")
        return
    theirs = py_spy_slowdown(py_spy, HERTZ, STEPS // 20)
    yield Figure(f"slowed by py-spy --native at {HERTZ} Hz, in %", *theirs)
    yield Figure("slowed by py-spy --native at 99 Hz, in %", *py_spy_slowdown(py_spy, 99, STEPS))
    yield Figure(f"our slowdown / py-spy's, at {HERTZ} Hz", usual[0] / theirs[0], "", at_most=0.05)


def compiled() -> Iterator[Figure]:
    """Each program is as many frames deep as the native one."""
    subprocess.run(["javac", "-d", ".", str(PROGRAMS / "Steady.java")], check=True)
    [native] = slowdowns([str(BUILD / "bench/descend"), str(USUAL_DEPTH)], RECORD)
    yield Figure("a native program slowed, in %", *native)
    programs = {
        "Java": ["java", "-cp", ".", "Steady", str(STEPS)],
        "Node": ["node", str(PROGRAMS / "steady.js"), str(STEPS)],
    }
    for name, program in programs.items():
        yield Figure(f"{name} slowed, in %", *slowdowns(program, RECORD)[0], round(native[0], 2))


def functions() -> Iterator[Figure]:
    """The peak comes after the program's end, when the summary reads the profile back. That has a
    name for each function that was sampled."""
    program = [*PYTHON, str(PROGRAMS / "churn.py"), "1000000"]
    first, *_, last = map(int, run(*RECORD, *program).output.read_text().split())
    detail = f"{last * 1024 / 1e6:.1f} MB and {first * 1024 / 1e6:.1f} MB"
    yield Figure("memory after a million functions / after a tenth", last / first, detail, 1.1)
    quiet = ["sh", "-c", 'exec "$@" >/dev/null', "-", *program]
    yield Figure("the recorder's peak, with its summary, in MB", peak_megabytes(quiet), "")
