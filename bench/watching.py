"""What --heap costs beside heaptrack, and what --locks and --io cost for each call."""

from collections.abc import Iterator
from functools import partial

from bench.measure import BACKSTAY, HERE, Figure, best_in_turns, cpu_seconds, run

SCRIPT = (
    "import json\nfor i in range(8): json.loads(json.dumps([{'k': [i]} for i in range(30000)]))"
)
ALLOCATING = {
    "C++": ["./allocate", "1"],
    "4 threads": ["./allocate", "4"],
    "Python": ["/usr/bin/python3", "-Sc", SCRIPT],
}
HEAP_TARGETS = {"--heap": 0.2, "--heap=exact": 1}
BLOCKS = 500000
LOCKING = {"one thread": ["./uncontended"], "two threads": ["./uncontended", "threads"]}
LOCK_TARGET_NS = 10


def best_seconds(command: list[str], *tools: list[str]) -> list[float]:
    """Under each tool. Python's own allocator would hide its objects from all of them."""
    commands = [["env", "PYTHONMALLOC=malloc", *tool, *command] for tool in tools]
    return best_in_turns(*(partial(cpu_seconds, each) for each in commands))


def heap() -> Iterator[Figure]:
    run("g++", "-O2", "-g", "-o", "allocate", str(HERE / "allocate.cc"))
    recorders = [[BACKSTAY, "record", flag, "--"] for flag in HEAP_TARGETS]
    for name, command in ALLOCATING.items():
        alone, *watched = best_seconds(command, [], ["heaptrack", "-o", "heaptrack"], *recorders)
        theirs, *added = (seconds - alone for seconds in watched)
        for (flag, target), ours in zip(HEAP_TARGETS.items(), added):
            detail = f"{ours:.2f} s and {theirs:.2f} s, on {alone:.2f} s"
            yield Figure(
                f"{name}: added CPU of {flag} / heaptrack's", ours / theirs, detail, target
            )


def printed_figure(command: list[str]) -> float:
    return float(run(*command).output.read_text())


def locks() -> Iterator[Figure]:
    run("gcc", "-O2", "-pthread", "-o", "uncontended", str(HERE / "uncontended.c"))
    for name, command in LOCKING.items():
        commands = [command, [BACKSTAY, "record", "--locks", "--", *command]]
        alone, watched = best_in_turns(*(partial(printed_figure, each) for each in commands))
        yield Figure(
            f"{name}: ns that --locks adds to a lock and its release",
            watched - alone,
            f"{watched:.1f} ns and {alone:.1f} ns",
            LOCK_TARGET_NS,
        )


def io() -> Iterator[Figure]:
    command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={BLOCKS}"]
    record = [BACKSTAY, "record"]
    sampled, watched = best_seconds(command, [*record, "--"], [*record, "--io", "--"])
    added = watched - sampled
    yield Figure("added CPU of --io: ns a call", added / (2 * BLOCKS) * 1e9, "")
