"""Creates, runs and drops that many functions, each with a name of its own. After each tenth of
them, prints how many kilobytes of memory its parent has."""

import os
import sys
from pathlib import Path
from types import FunctionType


def model() -> int:
    total = 0
    for number in range(100):
        total += number
    return total


count = int(sys.argv[1])
for serial in range(1, count + 1):
    name = f"made_{serial}"
    FunctionType(model.__code__.replace(co_name=name, co_qualname=name), {})()
    if serial % (count // 10) == 0:
        print(Path(f"/proc/{os.getppid()}/status").read_text().split("VmRSS:")[1].split()[0])
