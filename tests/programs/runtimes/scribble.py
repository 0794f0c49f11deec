"""scribble.py HOW CODE PREVIOUS: spoils the frame of a caller, given the offsets of those two
fields. Then it prints a line, and sleeps."""

import ctypes
import os
import sys


def word(address):
    return ctypes.c_uint64.from_address(address)


def address_of(frame):
    """From 3.11 on, the object points to the frame proper, after its own header and caller."""
    if sys.version_info < (3, 11):
        return id(frame)
    return word(id(frame) + object.__basicsize__ + 8).value


def inner(how, code, previous):
    own, caller = address_of(sys._getframe()), address_of(sys._getframe(1))
    offset, value = {
        "nothing": (code, word(caller + code).value),
        "cycle": (previous, own),
        "cut": (previous, 0),
        "wild": (previous, 1 << 46),
        "no_code": (code, id(inner)),
    }[how]
    word(caller + offset).value = value
    os.write(1, b"ready\n")
    os.read(0, 1)
    os._exit(0)


def outer():
    inner(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))


outer()
