"""What holds cost a program that needs them, and one that does not."""

import os
from collections.abc import Iterator
from statistics import median

from bench.measure import BACKSTAY, Figure
from bench.recording import PAIRS, RECORD, USUAL_DEPTH, descend

HELD_DEPTH = 3000  # about 300 KB of stack
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def percent_slower(depth: int, recorder: list[str], baseline: list[str]) -> tuple[float, str]:
    """As in the benchmark of slowdown."""
    pairs = [(descend(recorder, depth), descend(baseline, depth)) for _ in range(PAIRS)]
    by_share = median((1 - second[1]) / (1 - first[1]) for first, second in pairs)
    by_time = median(first[0] / second[0] for first, second in pairs)
    return 100 * (by_share - 1), f"{by_time - 1:.1%} by total time"


def cost() -> Iterator[Figure]:
    """The last figure's limit is the noise of two runs of one command."""
    os.chmod(".", 0o777)
    users: dict[str, list[str]] = {"a user": []}
    if os.geteuid() == 0:
        users = {"root": [], "a user": NOBODY}
    for name, prefix in users.items():
        record = [*prefix, BACKSTAY, "record", "-o", f"{name}.data"]
        held = percent_slower(HELD_DEPTH, [*record, "--"], [])
        yield Figure(f"slowed with a hold for each stack, as {name}, in %", *held, at_most=10)
    unheld = percent_slower(USUAL_DEPTH, RECORD, [BACKSTAY, "record", "--no-stop", "--"])
    yield Figure("with none needed, slower than --no-stop, in %", *unheld, at_most=0.3)
