"""Holds the includes under src/ to the table of folders in docs/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROW = re.compile(r"^\| `src/(\w+)/` \|.*\|(.*)\|$", re.MULTILINE)
INCLUDE = re.compile(r'\s*#\s*include\s+"([^"]+)"')
MACHINE_TEST = re.compile(r"\s*#\s*(if|elif).*__(x86_64|amd64|i386|aarch64|s390x?)__")


def read_layers(document: Path) -> dict[str, set[str]]:
    """Maps each folder to those that it may include from."""
    layers = {}
    for folder, uses in ROW.findall(document.read_text(encoding="utf-8")):
        common = {"base"} if folder == "base" else {"arch", "base"}
        layers[folder] = {folder, *common, *re.findall(r"`(\w+)`", uses)}
    return layers


def check_line(line: str, folder: str, allowed: set[str]) -> Iterator[str]:
    if include := INCLUDE.match(line):
        *folders, _ = include[1].split("/")
        if not folders or folders[0] not in allowed or ".." in folders:
            yield f"{folder} may not include {include[1]}"
        elif folders[0] == "arch" and len(folders) > 1 and folder != "arch":
            yield f"only arch may include one architecture's {include[1]}"
    if MACHINE_TEST.match(line) and folder != "arch":
        yield "only arch may test for an architecture"


def check_tree(root: Path) -> Iterator[str]:
    layers = read_layers(root / "docs/architecture.md")
    for path in sorted((root / "src").rglob("*.[ch]")):
        name = path.relative_to(root)
        folder = name.parts[1]
        if folder not in layers:
            yield f"{name}: docs/architecture.md does not list its folder"
            continue
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            for fault in check_line(line, folder, layers[folder]):
                yield f"{name}:{number}: {fault}"


if __name__ == "__main__":
    faults = list(check_tree(Path(sys.argv[1] if sys.argv[1:] else ".")))
    sys.exit("\n".join(faults) or 0)
