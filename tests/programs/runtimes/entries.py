"""Enters and leaves Python functions in each way that there is, for tests/runtime/step_and_glimpse.

With the argument "truth", prints the stacks that Python's own profiling hook sees instead."""

import os
import signal
import sys


def leaf(number=0):
    return number


def callback(number):
    return leaf(number)


def numbers():
    yield 1
    yield leaf()


def delegate():
    yield from patient()


def patient():
    try:
        yield
    except KeyError:
        yield leaf()


async def awaited():
    return leaf()


async def awaiting():
    return await awaited()


def failing(number):
    raise KeyError


class Thing:
    def __init__(self):
        self.made = True

    def __getitem__(self, index):
        return index

    @property
    def size(self):
        return 1

    def __del__(self):
        pass


def throw():
    generator = delegate()
    next(generator)
    generator.throw(KeyError)
    next(generator, None)


def enter_all():
    # These leave the frames of one loop where the next finds them.
    sum(map(callback, numbers()))
    for number in numbers():
        leaf(number)
    thing = Thing()
    leaf(thing[0] + thing.size)
    del thing
    min(1, 2, key=callback)
    next(awaiting().__await__(), None)
    try:
        min(1, 2, key=failing)
    except KeyError:
        pass
    throw()


def print_stack(frame, event, argument):
    names = []
    while frame:
        names.insert(0, frame.f_code.co_name)
        frame = frame.f_back
    print(*names)


def main(mode):
    for _ in range(100):  # until the interpreter has specialized it
        enter_all()
    if mode == "truth":
        sys.setprofile(print_stack)
    else:
        os.kill(os.getpid(), signal.SIGUSR1)
    enter_all()
    sys.stdout.flush()
    os._exit(0)


main(sys.argv[1])
