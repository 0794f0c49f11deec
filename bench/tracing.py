"""What counting calls costs, from the command to the report, beside uftrace and Callgrind."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from bench.measure import BACKSTAY, HERE, Figure, run

CALLS_PER_ROUND = 19
ROUNDS = 1 << 18
FEW_CONTEXTS = ["./many_calls", str(ROUNDS), "0"]
TEN_TIMES = ["./many_calls", str(10 * ROUNDS), "0"]
MANY_CONTEXTS = ["./many_calls", str(ROUNDS), str(ROUNDS - 1)]


def compile_program(output: str, *flags: str) -> None:
    run("gcc", "-O2", "-g", *flags, "-o", output, str(HERE / "many_calls.c"))


def cpu_seconds(*commands: list[str], tries: int = 3) -> float:
    return min(sum(run(*command).cpu_seconds for command in commands) for _ in range(tries))


def ours(command: list[str], *flags: str) -> float:
    return cpu_seconds([BACKSTAY, "trace", *flags, "--", *command], [BACKSTAY, "report"])


def uftrace(command: list[str]) -> float:
    record = ["uftrace", "record", "--no-libcall", "--no-event", *command]
    seconds = cpu_seconds(record, ["uftrace", "report"], tries=1)
    shutil.rmtree("uftrace.data")
    return seconds


def megabytes(command: list[str]) -> float:
    """The peak of the largest process, which is the recorder with the shared memory."""
    run("/usr/bin/time", "-f", "%M", "-o", "peak.txt", BACKSTAY, "trace", "--", *command)
    return int(Path("peak.txt").read_text()) / 1024


def cost() -> Iterator[Figure]:
    compile_program("many_calls", "-finstrument-functions")
    calls = ROUNDS * CALLS_PER_ROUND
    alone = cpu_seconds(FEW_CONTEXTS)
    theirs = (uftrace(FEW_CONTEXTS) - alone) / calls * 1e9
    modes: list[tuple[list[str], float]] = [([], 0.2), (["--counts"], 0.05)]
    for flags, target in modes:
        added = (ours(FEW_CONTEXTS, *flags) - alone) / calls * 1e9
        name = " ".join(["added CPU of trace", *flags, "/ uftrace's"])
        yield Figure(name, added / theirs, f"{added:.1f} ns and {theirs:.0f} ns a call", target)


def contexts() -> Iterator[Figure]:
    compile_program("many_calls", "-finstrument-functions")
    compile_program("plain")
    valgrind = ["valgrind", "--tool=callgrind", "--callgrind-out-file=callgrind.out"]
    callgrind = [*valgrind, "./plain", *MANY_CONTEXTS[1:]]
    peers = {
        "uftrace": uftrace(MANY_CONTEXTS),
        "Callgrind": cpu_seconds(callgrind, ["callgrind_annotate", "callgrind.out"], tries=1),
    }
    seconds = ours(MANY_CONTEXTS)
    for peer, theirs in peers.items():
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
