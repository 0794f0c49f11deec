"""Holds the includes under src/ to the table of folders in docs/internals/architecture.md, and
keeps tests for an architecture inside src/arch/."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROW = re.compile(r"^\| `src/([\w/]+)/` \|.*\|(.*)\|$", re.MULTILINE)
INCLUDE = re.compile(r'\s*#\s*include\s+"([^"]+)"')

# What compilers predefine for a machine. Any use counts, since a macro can carry one to an #if.
MACHINE_MACRO = re.compile(
    r"\b(__(x86_64|amd64|i[3-6]86|aarch64|AARCH64E[BL]|arm|arm64|s390x?|zarch|powerpc(64)?|riscv)"
    r"(__)?|__(ARM_|AVX|SSE|VX_|VEC_)\w*)\b"
)
MACHINE_OBJECT = re.compile(r"\b(arch|decoder|rewriter)_(x86_64|aarch64|s390x)\b")
MACHINE_COMPARISON = re.compile(r"([!=]=\s*|\bcase\s+)EM_\w+|\bEM_\w+\s*[!=]=")
MACHINE_TESTS = [MACHINE_MACRO, MACHINE_OBJECT, MACHINE_COMPARISON]
SUFFIXES = {".c", ".h", ".S", ".inc"}


def read_layers(document: Path) -> dict[str, set[str]]:
    """Maps each folder to those that it may include from. A folder's name covers its sub-folders,
    and a sub-folder may also use what is listed for the folder above it."""
    layers: dict[str, set[str]] = {}
    listed: dict[str, set[str]] = {"": {"arch", "base"}}
    for folder, uses in ROW.findall(document.read_text(encoding="utf-8")):
        above = set() if folder == "base" else listed[folder.rpartition("/")[0]]
        listed[folder] = {*above, *re.findall(r"`([\w/]+)`", uses)}
        layers[folder] = {folder, *listed[folder]}
    return layers


def check_line(line: str, folder: str, allowed: set[str]) -> Iterator[str]:
    if include := INCLUDE.match(line):
        path = Path(include[1])
        if ".." in path.parts or not allowed & {str(each) for each in path.parents}:
            yield f"{folder} may not include {path}"
        elif path.parts[0] == "arch" and len(path.parts) > 2 and folder != "arch":
            yield f"only arch may include one architecture's {path}"


def read_sources(root: Path, folder: str) -> Iterator[tuple[Path, int, str]]:
    """Yields each line with its file and its number."""
    for path in sorted((root / folder).rglob("*")):
        if path.suffix in SUFFIXES:
            for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
                yield path.relative_to(root), number, line


def check_includes(root: Path) -> Iterator[str]:
    layers = read_layers(root / "docs/internals/architecture.md")
    for name, number, line in read_sources(root, "src"):
        folder = "arch" if name.parts[1] == "arch" else "/".join(name.parts[1:-1])
        if folder in layers:
            for fault in check_line(line, folder, layers[folder]):
                yield f"{name}:{number}: {fault}"
        elif number == 1:
            yield f"{name}: docs/internals/architecture.md does not list its folder"


def check_machine_tests(root: Path) -> Iterator[str]:
    for name, number, line in [*read_sources(root, "src"), *read_sources(root, "include")]:
        if not name.is_relative_to("src/arch") and any(t.search(line) for t in MACHINE_TESTS):
            yield f"{name}:{number}: only arch may test for an architecture"


if __name__ == "__main__":
    tree = Path(sys.argv[1] if sys.argv[1:] else ".")
    sys.exit("\n".join([*check_includes(tree), *check_machine_tests(tree)]) or 0)
