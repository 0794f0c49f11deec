"""What holds cost a program that needs them, and one that does not."""

import os
from collections.abc import Iterator

from bench.measure import BACKSTAY, Figure
from bench.recording import HELD_DEPTH, RECORD, USUAL_DEPTH, percent_slower

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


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
