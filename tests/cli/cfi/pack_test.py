"""cfi pack, cfi size, and the commands that read packed tables."""

import json
import re
from pathlib import Path

import pytest
from support import BUILD, ROOT, backstay, build, record, run
from support.cfi import faulty_library, system_library

DATA = ROOT / "tests/data"
BINUTILS = "addr2line ar as c++filt elfedit gprof ld nm objcopy objdump size strings".split()
LIBCS = [system_library("libc.so.6")] + [
    Path(f"/usr/{machine}-linux-gnu/lib/libc.so.6") for machine in ("aarch64", "s390x")
]


def dump(*arguments):
    return backstay("cfi", "dump", *arguments).stdout


def refusal(*arguments):
    return backstay("cfi", *arguments, status=2).stderr


def sizes(*paths):
    return [line.split() for line in backstay("cfi", "size", *paths).stdout.splitlines()[1:]]


@pytest.mark.parametrize("library", LIBCS, ids=str)
def test_a_table_dumps_as_its_file_does(library):
    backstay("cfi", "pack", library, "-o", "table")
    rows = dump(library).splitlines()
    assert dump("table").splitlines() == rows
    address = hex(int(rows[999].split()[1], 16) - 1)
    assert dump("--at", address, "table") == dump("--at", address, library) == rows[999] + "\n"
    assert "no row for 0x1" in refusal("dump", "--at", "1", "table")


def test_packing_loses_nothing_at_any_address():
    debug = build("-g", "-fno-asynchronous-unwind-tables", "cfi/table_walk.c")
    assert re.match(
        r"4 files, \d{5,} rows, 0 faults", run(BUILD / "tests/lossless", debug, *LIBCS).stdout
    )


def test_tables_take_about_a_quarter_of_the_space():
    *files, total = sizes(*(f"/usr/bin/{name}" for name in BINUTILS))
    assert int(total[5]) == sum(int(line[5]) for line in files) <= 0.25 * int(total[1])
    libraries = LIBCS + [libc.with_name("libstdc++.so.6") for libc in LIBCS]
    assert all(float(line[6]) <= 0.35 for line in sizes(*libraries))


def test_size_agrees_with_the_files():
    with_sframe = build("-Wa,--gsframe", "cfi/table_walk.c")
    sections = dict(re.findall(r"^(\.\S+) +(\d+)", run("size", "-A", with_sframe).stdout, re.M))
    backstay("cfi", "pack", with_sframe, "-o", "table")
    [(_, eh_frame, sframe, _, lost, packed, *_)] = sizes(with_sframe)
    assert int(eh_frame) == int(sections[".eh_frame"]) + int(sections[".eh_frame_hdr"])
    assert sframe == sections[".sframe"] and int(packed) == Path("table").stat().st_size
    assert int(lost) == dump("--from", "eh_frame", with_sframe).count("expr(")


def test_inferred_and_corrected_rows_are_marked():
    library = faulty_library()
    backstay("cfi", "pack", "--infer", library, "-o", "table")
    findings = json.loads(backstay("cfi", "check", "--json", library, status=1).stdout)["findings"]
    assert len(findings) >= 4
    for finding in findings:
        at = ("--at", finding["address"])
        *rules, origin = dump(*at, "table").split()[2:]
        assert origin == f"origin={'inferred' if finding['kind'] == 'missing' else 'corrected'}"
        assert rules == dump(*at, "--from", "inferred", library).split()[2:]


def test_a_copy_runs_and_keeps_its_table_when_it_is_stripped():
    program = build("cfi/table_walk.c")
    backstay("cfi", "pack", "--embed", program, "-o", "copy")
    run("strip", "copy")
    run("./copy")
    assert dump("--from", "packed", "copy") == dump("copy") == dump(program)


def test_record_takes_rows_and_their_origin_from_an_embedded_table():
    flags = ["-fno-asynchronous-unwind-tables", "-g", "cfi/table_walk.c"]
    backstay("cfi", "pack", "--embed", build(*flags), "-o", "packed")
    run("strip", "--strip-debug", "packed")
    backstay("cfi", "pack", "--embed", "--infer", build(*flags, "-g0"), "-o", "guessed")
    reports = {}
    for name in ("packed", "guessed"):
        record(f"./{name}").assert_callers("^_start;.*main;outer;inner;")
        reports[name] = backstay("report", "--caveats").stdout
    most = r"(?<![\d.])([5-9]\d|100)(\.\d+)?%"
    inferred = re.compile(rf"{most}[^%\n]*infer|infer[^%\n]*{most}")
    assert inferred.search(reports["guessed"]) and not inferred.search(reports["packed"])


def test_a_table_of_version_1_still_opens():
    assert dump(DATA / "version-1.table") == (DATA / "version-1.rows").read_text()


@pytest.mark.parametrize(
    "damage, cause",
    [
        (lambda table: table[:-9], "truncated"),
        (lambda table: table[:4] + b"\2" + table[5:], "newer"),
        (lambda table: table[:-20] + bytes([table[-20] ^ 1]) + table[-19:], "checksum"),
    ],
)
def test_a_damaged_table_is_refused_with_the_cause(damage, cause):
    Path("table").write_bytes(damage((DATA / "version-1.table").read_bytes()))
    assert cause in refusal("dump", "table")


def test_pack_never_overwrites_its_input():
    program = build("cfi/table_walk.c")
    assert "same file" in refusal("pack", program, "-o", program)
    assert "linked" in refusal("pack", build("-c", "cfi/table_walk.c", output="a.o"), "-o", "table")
