"""As ../descend.c, in Python: a fixed amount of work under 35 different functions, every fifth of
which is called from C. Prints the seconds that it took, and those for which it was interrupted."""

import sys
import time
from collections.abc import Callable

DEPTH = 35


def step(value: int) -> int:
    for index in range(20):
        value = (value * 75 + index) % 65537
    return value


def work(steps: int) -> int:
    clock = time.perf_counter_ns
    start = last = clock()
    value, interrupted, fastest = 1, 0, 10**9
    for _ in range(steps):
        value = step(value)
        took = clock() - last
        last += took
        if took < fastest:
            fastest = took
        if took > 3 * fastest:
            interrupted += took - fastest
    print((last - start) / 1e9, interrupted / 1e9, flush=True)
    return value


def wrap(level: int, inner: Callable[[int], int]) -> Callable[[int], int]:
    call = "inner(steps)" if level % 5 else "max([steps], key=inner)"
    scope = {"inner": inner}
    exec(compile(f"def level_{level}(steps): return {call}", f"file_{level // 5}", "exec"), scope)
    return scope[f"level_{level}"]


outermost: Callable[[int], int] = work
for number in range(DEPTH):
    outermost = wrap(number, outermost)
outermost(int(sys.argv[1]))
