"""Prints two lines for each code object of some modules, and of seeded programs with far jumps
between lines. The first has the minor version, the number of code units, the first line and the
table's bytes. The second has each unit's line, by Python itself."""

import importlib.util
import random
import sys


def show(code):
    print(sys.version_info.minor, len(code.co_code) // 2, code.co_firstlineno, *code.co_linetable)
    print(*(line or 0 for start, end, line in code.co_lines() for _ in range(start, end, 2)))
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            show(constant)


def sprawling(chance, depth):
    gap = "\n" * int(4 ** chance.uniform(-1, 6)) + " " * int(3 ** chance.uniform(0, 6))
    if not depth:
        return gap + "+".join("x" * chance.choice([1, 2, 70]))
    forms = ["f({}, {})", "({} if {} else 1)", "[{} for x in {}]", "(lambda: {} and {})"]
    return gap + chance.choice(forms).format(*(sprawling(chance, depth - 1) for _ in "ab"))


for module in "contextlib", "asyncio.tasks", "json.decoder":
    show(importlib.util.find_spec(module).loader.get_code(module))
for seed in range(20):
    show(compile(f"({sprawling(random.Random(seed), 3)})", "sprawl", "exec"))
