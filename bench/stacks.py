"""`backstay stack` beside eu-stack and gdb, all with lines and inlined calls."""

import subprocess
from collections.abc import Iterator
from functools import partial

from bench.measure import BACKSTAY, HERE, Figure, medians_in_turns, run

ROUNDS = 5
EU_STACK = ["eu-stack", "--source", "--inlines"]
GDB = ["gdb", "-nx", "-batch", "-ex", "thread apply all backtrace"]


def seconds(command: list[str]) -> float:
    result = run(*command)
    if "many_threads.cc:" not in result.output.read_text(errors="replace"):
        raise SystemExit(f"{command[0]} gave no lines")
    return result.wall_seconds


def compare(name: str, *commands: list[str]) -> Figure:
    ours, eu_stack, gdb = medians_in_turns(ROUNDS, *(partial(seconds, each) for each in commands))
    detail = f"{ours:.3f} s; eu-stack {eu_stack:.3f} s, gdb {gdb:.3f} s"
    return Figure(f"{name} / the faster peer", ours / min(eu_stack, gdb), detail, at_most=0.5)


def many_threads() -> Iterator[Figure]:
    """Small stacks keep the core small: gdb writes all of each."""
    run("g++", "-O2", "-g", "-pthread", "-o", "threads", str(HERE / "many_threads.cc"))
    command = ["prlimit", "--stack=262144", "./threads"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline()
        live = ["-p", str(process.pid)]
        yield compare(
            "stack of 200 threads", [BACKSTAY, "stack", *live], EU_STACK + live, GDB + live
        )
        run("gdb", "-nx", "-batch", *live, "-ex", "gcore core")
    yield compare(
        "stack of their core",
        [BACKSTAY, "stack", "core"],
        [*EU_STACK, "--core", "core", "--executable", "threads"],
        [*GDB, "threads", "core"],
    )
