"""What --heap costs beside heaptrack, and what --io costs for each call."""

from collections.abc import Iterator

from bench.measure import BACKSTAY, HERE, Figure, run

SCRIPT = (
    "import json\nfor i in range(8): json.loads(json.dumps([{'k': [i]} for i in range(30000)]))"
)
ALLOCATING = {
    "C++": ["./allocate", "1"],
    "4 threads": ["./allocate", "4"],
    "Python": ["/usr/bin/python3", "-Sc", SCRIPT],
}
BLOCKS = 500000


def cpu_seconds(*command: str, tries: int = 3) -> float:
    """Python's own allocator would hide its objects from both tools."""
    return min(run("env", "PYTHONMALLOC=malloc", *command).cpu_seconds for _ in range(tries))


def heap() -> Iterator[Figure]:
    run("g++", "-O2", "-g", "-o", "allocate", str(HERE / "allocate.cc"))
    for name, command in ALLOCATING.items():
        alone = cpu_seconds(*command)
        theirs = cpu_seconds("heaptrack", "-o", "heaptrack", *command, tries=2) - alone
        for flag, target in ("--heap", 0.2), ("--heap=exact", 1):
            ours = cpu_seconds(BACKSTAY, "record", flag, "--", *command) - alone
            detail = f"{ours:.2f} s and {theirs:.2f} s, on {alone:.2f} s"
            yield Figure(
                f"{name}: added CPU of {flag} / heaptrack's", ours / theirs, detail, target
            )


def io() -> Iterator[Figure]:
    command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={BLOCKS}"]
    sampled = cpu_seconds(BACKSTAY, "record", "--", *command)
    added = cpu_seconds(BACKSTAY, "record", "--io", "--", *command) - sampled
    yield Figure("added CPU of --io: ns a call", added / (2 * BLOCKS) * 1e9, "")
