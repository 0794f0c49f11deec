"""What the tests of holds share, on this machine's kernel and on a guest's."""

from pathlib import Path

from support.stacks import BROKEN, MAIN

DEEP = MAIN + "(descend;){5000}"  # in programs/record/large_stacks.c
FALSE_STACK = "east_root;.*west_leaf|west_root;.*east_leaf"
BEFORE_HOLDS = r"^\[broken: large stack, before holding began\]"
HARMS = ["write", "wait", "signals", "debugger"]  # scenes of programs/record/undisturbed.c


def readers_of(recorder):
    names = []
    for path in Path(f"/proc/{recorder.pid}/task").glob("*/comm"):
        try:
            names.append(path.read_text())
        except OSError:  # the thread has just ended
            pass
    return names.count("reader\n")


def assert_held(stacks, callers, work, share=0.8):
    """On any schedule, a stack of the work is true or says that it is broken. How soon holding
    begins depends on the recorder's turns on a CPU; from then on, most must be whole."""
    stacks = stacks.within(rf"\b{work}")
    assert not stacks.without(f"{BROKEN}|{callers}{work}")
    stacks.without(BEFORE_HOLDS).assert_at_least(callers + work, share)


def whole_turns(stacks):
    """The whole stacks of programs/record/two_stacks.c that are in a leaf."""
    return stacks.within(MAIN + r"(east|west)_root;(descend;){300}\1_leaf")
