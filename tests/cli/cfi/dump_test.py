"""`cfi dump`, against binutils' reading of the same tables."""

import random
import re
from pathlib import Path

import pytest

from support import backstay, build, run


def dump(*arguments):
    rows = [line.split() for line in backstay("cfi", "dump", *arguments).stdout.splitlines()]
    return [(int(row[0], 16), int(row[1], 16), *row[2:]) for row in rows if row[0] != "#"]


def readelf_cfas(path):
    table = run("readelf", "--debug-dump=frames-interp", path).stdout
    rows = re.findall(r"^([0-9a-f]{16}) (r\w+\+\d+) ", table, re.MULTILINE)
    return {(int(address, 16), f"cfa={cfa}") for address, cfa in rows if int(address, 16)}


@pytest.mark.parametrize(
    "flags", ["", "-c", "-g -gz -fno-asynchronous-unwind-tables", "-static -Wl,--no-eh-frame-hdr"]
)
def test_the_rows_are_those_of_readelf(flags):
    program = build("every_frame.c", "-fno-reorder-functions", *flags.split())
    theirs = readelf_cfas(program)
    rows = dump(program)
    assert len(theirs) > 40
    assert theirs <= {(start, cfa) for start, _, cfa, *_ in rows}
    assert "-c" in flags or rows == sorted(rows)


def test_each_source_on_its_own():
    program = build("every_frame.c", "-g", "-fno-asynchronous-unwind-tables")
    eh_frame, debug_frame = (dump("--from", name, program) for name in ("eh_frame", "debug_frame"))
    assert len(eh_frame) < 10 < len(debug_frame)
    assert sorted(eh_frame + debug_frame) == dump(program)


def test_inferred_rows_stand_in_for_missing_ones():
    truth = dump(build("every_frame.c", output="with"))
    stripped = build("every_frame.c", "-s", "-fno-asynchronous-unwind-tables")
    start, _, cfa, *_ = next(row for row in truth if re.fullmatch(r"cfa=rsp\+200\d\d", row[2]))
    assert dump("--from", "inferred", "--at", hex(start), stripped)[0][2] == cfa
    assert cfa in [row[2] for row in dump("--from", "inferred", stripped)]


def test_one_address():
    program = build("every_frame.c")
    for row in dump(program)[::7]:
        assert dump("--at", hex(row[1] - 1), program) == [row]
    assert "no row for 0x1" in backstay("cfi", "dump", "--at", "1", program, status=2).stderr


def test_bad_files_are_refused_with_the_cause():
    whole = build("every_frame.c").read_bytes()
    for contents, cause in [
        (b"#!/bin/sh\n", "not an ELF file"),
        (whole[:30], "truncated"),
        (whole[:5000], "truncated"),
        (whole[:18] + b"\xf3\0" + whole[20:], "RISC-V"),
        (whole.replace(b"\x01zR\0", b"\x09zR\0"), "unknown version"),
    ]:
        Path("bad").write_bytes(contents)
        assert re.search(f"bad: .*{cause}", backstay("cfi", "dump", "bad", status=2).stderr)


def test_mutated_files_never_crash():
    whole = build("every_frame.c", "-s").read_bytes()
    tables = whole.index(b"\x01\x1b\x03\x3b")
    generator = random.Random(1)
    statuses = set()
    for _ in range(150):
        contents = bytearray(whole)
        start = generator.choice([0, tables, len(whole) - 1800])
        for _ in range(4):
            contents[start + generator.randrange(800)] = generator.randrange(256)
        Path("bad").write_bytes(contents)
        statuses.add(backstay("cfi", "dump", "bad", status=None).returncode)
    assert statuses == {0, 2}
