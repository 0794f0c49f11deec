"""Names, lines, inlined calls and frames of stripped Go programs, from the runtime's own tables."""

import os
import random
import re
from pathlib import Path

import pytest

from support import PROGRAMS, backstay, record, run
from support.go import each_go
from support.names import chains, code, functions, locate, symbolize

EXTERNAL = "-ldflags=-compressdwarf=false -linkmode=external"
LINKS = {
    "internal": [],
    "pie": ["-buildmode=pie"],
    "external": [EXTERNAL],
    "external pie": ["-buildmode=pie", EXTERNAL],
    "lld pie": ["-buildmode=pie", f"{EXTERNAL} -extldflags=-fuse-ld=lld"],
}
CHECKED = r"^(main\.|runtime\.(mallocgc|gcDrain|schedule)$)"


def build_go(go, *flags, **variables):
    """Makes `prog`, and `stripped` from it."""
    cgo = str(int(any("external" in flag for flag in flags)))
    environment = {**os.environ, "GOFLAGS": "", "CGO_ENABLED": cgo, "CC": "gcc", **variables}
    source = PROGRAMS / "names/inlined.go"
    run(go, "build", "-ldflags=-compressdwarf=false", *flags, "-o", "prog", source, env=environment)
    if "GOARCH" in variables:
        run(go, "build", "-ldflags=-s -w", "-o", "stripped", source, env=environment)
    else:
        run("strip", "-o", "stripped", "prog")


def frames(path, source, bias=0):
    """By address: the frame's size, and the return address's offset in it or its register."""
    listing, found = backstay("cfi", "dump", "--from", source, path).stdout, {}
    pattern = r"^(\w+) (\w+) cfa=\w+\+(\d+) ra=(?:\[cfa(\S+)\]|(\w+))"
    for start, end, cfa, slot, register in re.findall(pattern, listing, re.M):
        frame = int(cfa) - bias, register or int(cfa) + int(slot)
        found.update(dict.fromkeys(range(int(start, 16), int(end, 16)), frame))
    return found


def assert_agrees_with_dwarf(cfa_bias=0):
    addresses = code("prog", CHECKED)
    found = locate("stripped", addresses)
    assert "main.spin;main.twice;main.mix" in chains(found.places) and not found.notes
    for address, places, truth in zip(addresses, found.places, symbolize("prog", addresses)):
        assert [(p.function, p.line) for p in places] == [
            (p.function, p.line) for p in truth
        ], f"{address:#x}"
        assert [Path(p.file).name for p in places] == [Path(p.file).name for p in truth]
    ours, truth = frames("stripped", "go", cfa_bias), frames("prog", "debug_frame")
    assert [ours[address] for address in addresses] == [truth[address] for address in addresses]


@each_go
@pytest.mark.parametrize("link", LINKS)
def test_a_stripped_program_has_the_lines_inlined_calls_and_frames_of_its_dwarf(go, link):
    build_go(go, *LINKS[link])
    assert_agrees_with_dwarf()


@each_go
@pytest.mark.plain
def test_so_has_one_of_the_other_byte_order(go):
    build_go(go, GOARCH="s390x")
    assert_agrees_with_dwarf(
        cfa_bias=160
    )  # which the ABI has, and Go's DWARF has not: it has a rule for sp


@each_go
def test_the_stacks_of_a_stripped_program_are_whole(go):
    build_go(go, *LINKS["external pie"])
    stacks = record("./stripped")
    stacks.assert_callers(r"^runtime\.goexit;runtime\.main;main\.main;", r"main\.spin")
    stacks.assert_at_least(r";main\.spin;main\.twice;main\.mix", 0.3)


def section(path, name):
    fields = re.search(rf" {name} +\w+ +(\w+) (\w+) (\w+)", run("readelf", "-SW", path).stdout)
    return [int(field, 16) for field in fields.groups()]


def test_damaged_tables_do_no_harm():
    build_go("go")
    addresses = [span[len(span) // 2] for span in functions("prog").values() if span]
    sound = locate("stripped", addresses).places
    image = Path("stripped").read_bytes()
    address, table, size = section("stripped", ".gopclntab")
    module = image.index(address.to_bytes(8, "little"), section("stripped", ".noptrdata")[1])
    _, calls, calls_size = section("stripped", ".rodata")
    parts = [(table, 72, 1), (module, 400, 2), (table, size, 300), (calls, calls_size, 5000)]
    outcomes = set()
    for seed in range(20):
        chance, damaged = random.Random(seed), bytearray(image)
        start, length, count = parts[seed % len(parts)]
        for _ in range(count):
            damaged[start + chance.randrange(length)] = chance.choice([0, 1, 0x7F, 0x80, 0xFF])
        Path("damaged").write_bytes(damaged)
        found = locate("damaged", addresses, timeout=20).places
        dump = ["cfi", "dump", "--from", "go", "--at", hex(addresses[0]), "damaged"]
        assert backstay(*dump, status=None).returncode in (0, 2)
        outcomes.add("same" if found == sound else "some" if any(found) else "none")
    assert {"some", "none"} <= outcomes
