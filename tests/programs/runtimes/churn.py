"""churn.py COUNT: creates that many functions, and runs and drops each. One gets the very addresses
of the one before, and differs from it only in its name, its file or the line of its call. Each of
those tells which function it calls."""

import sys


def even():
    for _ in range(1500):
        pass


def odd():
    for _ in range(1500):
        pass


def main(count):
    for number in range(count):
        name, file, line = (int(number % 2 and number // 2 % 3 == part) for part in range(3))
        gap = "\n" * line
        scope = {"callee": odd if number % 2 else even}
        exec(compile(f"def made_{name}():\n{gap} callee()", f"file_{file}", "exec"), scope)
        scope.pop(f"made_{name}")()


main(int(sys.argv[1]))
