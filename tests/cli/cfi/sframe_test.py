"""SFrame as a source of rows. The truth is what objdump says."""

import random
import re
from pathlib import Path

import pytest
from support import ROOT, backstay, build, record, run
from support.cfi import check, faults
from support.names import functions

DATA = ROOT / "tests/data"
PLT_ENTRY_SIZE = 16
BASES = {"sp": "rsp", "fp": "rbp", "r3": "rbx"}


def objdump_rules(listing):
    """By address, in the words of cfi dump."""
    rules = {}
    for function in listing.split("func idx")[1:]:
        start, size = (int(n, 0) for n in re.search(r"pc = (\S+), size = (\d+)", function).groups())
        rows = re.findall(r"^ +([0-9a-f]{16}) +(\w+)(\S+) +(\S+)", function, re.M)
        for address in range(start, start + size):
            key = (address - start) % PLT_ENTRY_SIZE if "[m]" in function else address
            _, base, offset, fp = [row for row in rows if int(row[0], 16) <= key][-1]
            saved = "" if fp == "u" else f" rbp=[cfa{fp[1:]}]"
            rules[address] = f"cfa={BASES[base]}{offset} ra=[cfa-8]{saved}"
    assert rules
    return rules


def our_rules(path):
    lines = backstay("cfi", "dump", "--from", "sframe", path).stdout.splitlines()
    rows = [line.split(" ", 2) for line in lines]
    return {at: rule for start, end, rule in rows for at in range(int(start, 16), int(end, 16))}


def library(*sources):
    return build("-shared", "-fPIC", "-Wa,--gsframe", "cfi/sframe_frames.S", *sources)


def with_section(path, contents):
    image = path.read_bytes()
    Path("changed").write_bytes(image.replace(section(path), contents))
    return "changed"


def section(path):
    run("objcopy", "-O", "binary", "--only-section=.sframe", path, "section")
    return Path("section").read_bytes()


def test_version_1_agrees_with_objdump():
    path = library("cfi/multiply.c")
    assert our_rules(path) == objdump_rules(run("objdump", "--sframe", path).stdout)


@pytest.mark.parametrize("linker", ["gold", "lld", "mold"])
@pytest.mark.parametrize("units", [1, 3])
def test_tables_that_a_linker_only_joins_give_the_rows_of_merged_ones(linker, units):
    def rules_by_function(linker):
        path = build("-shared", "-Wa,--gsframe", f"-fuse-ld={linker}", *sources)
        rules, spans = our_rules(path), functions(path)
        return [[rules[at] for at in spans[f"f{i}"]] for i in range(units)]

    sources = [f"{i}.c" for i in range(units)]
    for i, source in enumerate(sources):
        Path(source).write_text(f"void f{i}(void (*g)(char *)) {{ char a[{i + 1}00]; g(a); }}")
    assert rules_by_function(linker) == rules_by_function("bfd")


@pytest.mark.parametrize("version", [2, 3])
def test_later_versions_agree_with_a_later_objdump(version):
    Path("library").write_bytes(bytes.fromhex((DATA / f"sframe-{version}.hex").read_text()))
    assert our_rules("library") == objdump_rules((DATA / f"sframe-{version}.objdump").read_text())
    assert not check("library", status=0)["findings"]


def test_check_finds_the_wrong_rows_of_the_assembler():
    report = check(library())
    assert faults(report) == {("realigned", "wrong-cfa")}
    assert report["findings"][0]["message"].startswith("SFrame says that the CFA is rsp+16")
    assert report["functions"]["faulty"] == 1
    assert not check(build("-Wa,--gsframe", "cfi/table_walk.c"), status=0)["findings"]


def test_record_walks_by_sframe_alone():
    source = build("-S", "cfi/table_walk.c", output="walk.s")
    source.write_text(".cfi_sections .sframe\n" + source.read_text())
    program = build(source)
    assert "rbx=undefined" in backstay("cfi", "dump", program).stdout
    record(program).assert_callers("^_start;.*main;outer;inner;")


def test_record_gets_the_registers_that_sframe_omits_from_the_code():
    Path("caller.s").write_text(
        ".globl caller; .type caller, @function; .section .note.GNU-stack; .text\n"
        "caller: push %rbx; mov %rsp, %rbx; and $-64, %rsp; call *%rdi\n"
        "mov %rbx, %rsp; pop %rbx; ret; .size caller, . - caller\n"
    )
    Path("main.c").write_text(
        "#include <time.h>\nvoid caller(void (*)(void)); volatile long sum;\n"
        "void leaf(void) { for (int i = 0; i < 1000000; i++) sum++; }\n"
        "int main(void) { while (clock() < 200000) caller(leaf); }\n"
    )
    source = build("-S", "main.c", output="main.s")
    source.write_text(".cfi_sections .sframe\n" + source.read_text())
    record(build(source, "caller.s")).assert_callers("^_start;.*main;caller;", "leaf")


@pytest.mark.parametrize(
    "offset, byte, cause",
    [(0, 0, "magic"), (2, 4, "version"), (3, 8, "flag"), (4, 2, "machine"), (10, 9, "truncated")],
)
def test_a_bad_header_is_refused_with_the_cause(offset, byte, cause):
    path = library()
    contents = bytearray(section(path))
    contents[offset] = byte
    changed = with_section(path, contents)
    assert cause in backstay("cfi", "dump", "--from", "sframe", changed, status=2).stderr


def test_random_damage_never_crashes():
    path = Path("library")
    path.write_bytes(bytes.fromhex((DATA / "sframe-3.hex").read_text()))
    chance = random.Random(1)
    for _ in range(40):
        contents = bytearray(section(path))
        for _ in range(3):
            contents[chance.randrange(5, len(contents))] = chance.randrange(256)
        changed = with_section(path, contents)
        assert backstay("cfi", "dump", "--from", "sframe", changed, status=None).returncode in (
            0,
            2,
        )
