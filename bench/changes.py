"""Whether `diff` tells a change from noise, on real recordings."""

import itertools
import json
import subprocess
from collections.abc import Iterator
from typing import Any

from bench.measure import BACKSTAY, HERE, Figure, run
from bench.recording import SQLITE

DIFFS = 20


def record(name: str, runs: int, *command: str) -> list[str]:
    paths = [f"{name}-{number}.data" for number in range(runs)]
    for path in paths:
        run(BACKSTAY, "record", "-o", path, "--", *command)
    return paths


def diff(old: str, new: str) -> Any:
    return json.loads(run(BACKSTAY, "diff", "--json", old, new).output.read_text())


def false_alarms(name: str, paths: list[str]) -> Figure:
    results = [diff(*pair) for pair in itertools.islice(itertools.combinations(paths, 2), DIFFS)]
    ratios = [result["whole"]["ratio"] for result in results]
    return Figure(
        f"diffs of unchanged {name} with a change, of {DIFFS}",
        sum(result["changed"] for result in results),
        f"the ratio of CPU times went from {min(ratios):.2f} to {max(ratios):.2f}",
        at_most=1,
    )


def count_statuses(olds: list[str], news: list[str], status: int) -> int:
    pairs = itertools.islice((p for p in itertools.product(olds, news) if p[0] != p[1]), DIFFS)
    command = [str(BACKSTAY), "diff", "--threshold", "2"]
    return sum(
        subprocess.run([*command, *pair], stdout=subprocess.DEVNULL).returncode == status
        for pair in pairs
    )


def gate(unchanged: list[str], slower: list[str]) -> Iterator[Figure]:
    yield Figure(
        f"gates at 2% that fail unchanged steps.c, of {DIFFS}",
        count_statuses(unchanged, unchanged, 1),
        f"{count_statuses(unchanged, unchanged, 3)} cannot tell",
        at_most=1,
    )
    yield Figure(
        f"gates at 2% that pass a function 20% slower, of {DIFFS}",
        count_statuses(unchanged, slower, 0),
        f"{count_statuses(unchanged, slower, 3)} cannot tell",
        at_most=1,
    )


def noise() -> Iterator[Figure]:
    run("gcc", "-O2", "-g", "-o", "steps", str(HERE / "steps.c"))
    unchanged = record("steps", 7, "./steps")
    yield false_alarms("steps.c", unchanged)

    slower = record("slower", 4, "./steps", "20")
    found = 0
    for pair in itertools.islice(itertools.product(unchanged, slower), DIFFS):
        changed = [row for row in diff(*pair)["functions"] if row["own"]["change"] != "none"]
        found += [(row["name"], row["own"]["change"]) for row in changed] == [("parse", "more")]
    yield Figure(
        f"diffs that find a function 20% slower, of {DIFFS}",
        found,
        "and accuse no other; one run on each side",
        at_least=DIFFS - 1,
    )

    yield from gate(unchanged, slower)
    yield false_alarms("sqlite3", record("sqlite", 7, *SQLITE))
