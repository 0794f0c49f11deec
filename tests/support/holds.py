"""What the tests of holds share, on this machine's kernel and on a guest's."""

from pathlib import Path

MAIN = r"^_start;[^[]*;main;"
DEEP = MAIN + "(descend;){5000}"  # in programs/record/large_stacks.c
FALSE_STACK = "east_root;.*west_leaf|west_root;.*east_leaf"
HARMS = ["write", "wait", "signals", "debugger"]  # scenes of programs/record/undisturbed.c


def readers_of(recorder):
    names = []
    for path in Path(f"/proc/{recorder.pid}/task").glob("*/comm"):
        try:
            names.append(path.read_text())
        except OSError:  # the thread has just ended
            pass
    return names.count("reader\n")


def east_share(stacks):
    """Of the whole stacks of programs/record/two_stacks.c that are in a leaf."""
    east, west = (
        stacks.share(f"{MAIN}{side}_root;(descend;){{300}}{side}_leaf") for side in ("east", "west")
    )
    return east / (east + west)
