"""Creates, runs and drops that many functions, each with a name of its own."""

import sys
from types import FunctionType


def model() -> int:
    total = 0
    for number in range(100):
        total += number
    return total


for serial in range(int(sys.argv[1])):
    name = f"made_{serial}"
    FunctionType(model.__code__.replace(co_name=name, co_qualname=name), {})()
