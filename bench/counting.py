"""What counting instructions costs, from the command to the report, beside Callgrind."""

import math
import os
import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.measure import BACKSTAY, HERE, Figure, best_in_turns, run

CACHES = ["--cache-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"]
SOURCE = HERE.parent / "src/cfi/program.c"
PYTHON_LOOP = """
table = {}
for turn in range(1500000):
    table[turn % 1000] = table.get(turn % 997, 0) + turn
"""


def write_text(size: int) -> None:
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(3000)]
    weights = [1 / (rank + 1) for rank in range(len(words))]
    Path("text").write_text(" ".join(chance.choices(words, weights, k=size // 4))[:size])


def workloads() -> dict[str, list[str]]:
    """Each takes about 0.3 s by itself."""
    write_text(4 << 20)
    Path("query.sql").write_text((HERE / "query.sql").read_text().replace("1200000", "100000"))
    run("gcc", "-E", "-D_GNU_SOURCE", f"-I{HERE.parent}/src", "-o", "source.i", str(SOURCE))
    compiler = run("gcc", "-print-prog-name=cc1").output.read_text().strip()
    return {
        "gzip": ["gzip", "-9", "-c", "text"],
        "sqlite3": ["sqlite3", ":memory:", ".read query.sql"],
        "python3": ["/usr/bin/python3", "-c", PYTHON_LOOP],
        "cc1": [compiler, "-quiet", "-O2", "-fpreprocessed", "source.i", "-o", "source.s"],
    }


def cost_of(*commands: list[str]) -> tuple[float, float]:
    """The CPU time of all, and the peak of the largest process in MB."""
    seconds = megabytes = 0.0
    for command in commands:
        seconds += run("/usr/bin/time", "-f", "%M", "-o", "peak.txt", *command).cpu_seconds
        megabytes = max(megabytes, int(Path("peak.txt").read_text()) / 1024)
    return seconds, megabytes


def ours(command: list[str], flags: list[str]) -> tuple[float, float]:
    return cost_of([BACKSTAY, "count", *flags, "--", *command], [BACKSTAY, "report"])


def callgrind(command: list[str], flags: list[str]) -> tuple[float, float]:
    record = ["valgrind", "--tool=callgrind", "--callgrind-out-file=callgrind.out", *flags]
    return cost_of([*record, *command], ["callgrind_annotate", "--auto=no", "callgrind.out"])


def compare(what: str, flags: list[str], each: float | None, mean: float) -> Iterator[Figure]:
    """Callgrind takes minutes, so each side has one try."""
    ratios = []
    for name, command in workloads().items():
        (seconds, megabytes), theirs = ours(command, flags), callgrind(command, flags)
        ratios.append(seconds / theirs[0])
        detail = f"{seconds:.2f} s and {theirs[0]:.1f} s"
        yield Figure(f"{what} of {name}: CPU / Callgrind's", ratios[-1], detail, each)
        detail = f"{megabytes:.0f} and {theirs[1]:.0f} MB"
        yield Figure(f"{what} of {name}: memory / Callgrind's", megabytes / theirs[1], detail, 1)
    geometric_mean = math.prod(ratios) ** (1 / len(ratios))
    yield Figure(f"{what}: geometric mean of CPU / Callgrind's", geometric_mean, "", mean)


def instructions() -> Iterator[Figure]:
    return compare("count", [], 0.15, 0.10)


def caches() -> Iterator[Figure]:
    return compare("caches", CACHES, None, 0.25)


def threads() -> Iterator[Figure]:
    run("gcc", "-O2", "-pthread", "-o", "two_threads", str(HERE / "two_threads.c"))
    first, second = sorted(os.sched_getaffinity(0))[:2]

    def on(cores: str) -> float:
        return run("taskset", "-c", cores, BACKSTAY, "count", "--", "./two_threads").wall_seconds

    one, two = best_in_turns(partial(on, f"{first}"), partial(on, f"{first},{second}"))
    detail = f"{two:.2f} s and {one:.2f} s"
    yield Figure("two busy threads: time on two cores / on one", two / one, detail, 0.6)
