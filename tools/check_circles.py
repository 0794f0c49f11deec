"""Finds source files that use each other in a circle, by the symbols of their compiled objects."""

import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Uses = dict[str, set[str]]

# A hook that meets a new library has it patched, and the patch leads to a hook. The patcher only
# writes the addresses in this table into the program's code, and never calls them.
WRITTEN_INTO_CODE = {"hook_patches"}


def nm(*arguments: str) -> list[list[str]]:
    command = ["nm", "--extern-only", "--portability", "--print-file-name", *arguments]
    output = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    return [line.split() for line in output.splitlines()]


def read_products(build: Path) -> list[dict[str, str]]:
    """For each library or program, maps its objects to their files under src/."""
    products: dict[str, dict[str, str]] = defaultdict(dict)
    for command in json.loads((build / "compile_commands.json").read_text(encoding="utf-8")):
        if command["file"].startswith("../src/"):
            product = products[command["output"].split(".p/")[0]]
            product[str(build / command["output"])] = command["file"].removeprefix("../")
    return list(products.values())


def read_uses(sources: dict[str, str], interposed: set[str]) -> Uses:
    """Maps each file to those whose functions or variables it uses."""
    symbols = [(sources[path[:-1]], name, kind) for path, name, kind, *_ in nm(*sources)]
    homes = {name: source for source, name, kind in symbols if kind not in "Uw"}
    uses: Uses = defaultdict(set)
    for source, name, kind in symbols:
        if kind in "Uw" and name in homes and name not in interposed | WRITTEN_INTO_CODE:
            uses[source].add(homes[name])
    return uses


def find_circles(uses: Uses) -> Iterator[list[str]]:
    while True:
        try:
            TopologicalSorter(uses).prepare()
            return
        except CycleError as error:
            circle = error.args[1][::-1]
            yield circle
            uses[circle[0]].remove(circle[1])


def check(build: Path) -> set[str]:
    """To call a function of the C library is no use of the file that interposes on it."""
    libc = subprocess.check_output(["cc", "-print-file-name=libc.so.6"], text=True).strip()
    interposed = {name.partition("@")[0] for _, name, *_ in nm("--dynamic", libc)}
    return {
        "a circle: " + " uses ".join(circle)
        for sources in read_products(build)
        for circle in find_circles(read_uses(sources, interposed))
    }


if __name__ == "__main__":
    sys.exit("\n".join(sorted(check(Path(sys.argv[1] if sys.argv[1:] else "build")))) or 0)
