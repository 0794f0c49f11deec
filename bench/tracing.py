"""What counting calls costs, from the command to the report, beside uftrace and Callgrind."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.measure import BACKSTAY, HERE, Figure, best_in_turns, cpu_seconds, run

CALLS_PER_ROUND = 19
ROUNDS = 1 << 18
FEW_CONTEXTS = ["./many_calls", str(ROUNDS), "0"]
TEN_TIMES = ["./many_calls", str(10 * ROUNDS), "0"]
MANY_CONTEXTS = ["./many_calls", str(ROUNDS), str(ROUNDS - 1)]


def compile_program(output: str, *flags: str) -> None:
    run("gcc", "-O2", "-g", *flags, "-o", output, str(HERE / "many_calls.c"))


def ours(command: list[str], *flags: str) -> float:
    return cpu_seconds([BACKSTAY, "trace", *flags, "--", *command], [BACKSTAY, "report"])


def uftrace(command: list[str]) -> float:
    record = ["uftrace", "record", "--no-libcall", "--no-event", *command]
    seconds = cpu_seconds(record, ["uftrace", "report"])
    shutil.rmtree("uftrace.data")
    return seconds


def callgrind(command: list[str]) -> float:
    record = ["valgrind", "--tool=callgrind", "--callgrind-out-file=callgrind.out", *command]
    return cpu_seconds(record, ["callgrind_annotate", "callgrind.out"])


def megabytes(command: list[str]) -> float:
    """The peak of the largest process, which is the recorder with the shared memory."""
    run("/usr/bin/time", "-f", "%M", "-o", "peak.txt", BACKSTAY, "trace", "--", *command)
    return int(Path("peak.txt").read_text()) / 1024


def cost() -> Iterator[Figure]:
    compile_program("many_calls", "-finstrument-functions")
    calls = ROUNDS * CALLS_PER_ROUND
    alone, *traced = best_in_turns(
        partial(cpu_seconds, FEW_CONTEXTS),
        partial(uftrace, FEW_CONTEXTS),
        partial(ours, FEW_CONTEXTS),
        partial(ours, FEW_CONTEXTS, "--counts"),
    )
    theirs, timing, counting = ((seconds - alone) / calls * 1e9 for seconds in traced)
    for mode, added, target in ("trace", timing, 0.2), ("trace --counts", counting, 0.025):
        name = f"added CPU of {mode} / uftrace's"
        yield Figure(name, added / theirs, f"{added:.1f} ns and {theirs:.0f} ns a call", target)


def patches() -> Iterator[Figure]:
    """Each tool patches the same plain program."""
    compile_program("many_calls")
    calls = ROUNDS * CALLS_PER_ROUND
    alone, theirs, *traced = best_in_turns(
        partial(cpu_seconds, FEW_CONTEXTS),
        partial(uftrace, ["--patch", ".", *FEW_CONTEXTS]),
        partial(ours, FEW_CONTEXTS, "--patch"),
        partial(ours, FEW_CONTEXTS, "--patch", "--counts"),
    )
    theirs = (theirs - alone) / calls * 1e9
    for mode, seconds, target in zip(["--patch", "--patch --counts"], traced, [0.15, 0.025]):
        added = (seconds - alone) / calls * 1e9
        name = f"added CPU of trace {mode} / uftrace's"
        yield Figure(name, added / theirs, f"{added:.1f} ns and {theirs:.0f} ns a call", target)


def contexts() -> Iterator[Figure]:
    compile_program("many_calls", "-finstrument-functions")
    compile_program("plain")
    seconds, *peers = best_in_turns(
        partial(ours, MANY_CONTEXTS),
        partial(uftrace, MANY_CONTEXTS),
        partial(callgrind, ["./plain", *MANY_CONTEXTS[1:]]),
    )
    for peer, theirs in zip(["uftrace", "Callgrind"], peers):
        detail = f"{seconds:.2f} s and {theirs:.2f} s"
        yield Figure(f"half a million contexts: CPU / {peer}'s", seconds / theirs, detail, 1)
    yield Figure("half a million contexts: MB", megabytes(MANY_CONTEXTS), "", 200)


def growth() -> Iterator[Figure]:
    compile_program("many_calls", "-finstrument-functions")
    short, long = (
        (megabytes(command), Path("backstay.data").stat().st_size)
        for command in [FEW_CONTEXTS, TEN_TIMES]
    )
    kinds = ("memory", "MB", 1.1), ("file size", "bytes", 1.2)  # larger counts take a byte more
    for (name, unit, limit), before, after in zip(kinds, short, long):
        detail = f"{before:.0f} and {after:.0f} {unit}"
        yield Figure(f"ten times the calls: {name}", after / before, detail, limit)
