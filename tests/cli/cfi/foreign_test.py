"""Inference and the cfi commands on files for aarch64 and s390x."""

import bisect
import re
from itertools import takewhile
from pathlib import Path

import pytest
from support import BUILD, backstay, run
from support.cfi import check, faults
from support.foreign import copy_text, cross_build, cross_library, emulate, on_each_machine

SIGNED = "-mbranch-protection=standard"


def agreement(file, *flags):
    """The shares of instructions at which the CFA is the compiler's, and at which it differs."""
    rows = [
        line.split() for line in run(BUILD / "tests/agreement", *flags, file).stdout.splitlines()
    ]
    counts = {row[0]: int(row[1]) for row in rows if row[0] != "differ"}
    differing = len(rows) - len(counts)
    total = sum(counts.values()) + differing
    assert total > 200_000
    return counts["agreed"] / total, differing / total


@pytest.mark.plain
@on_each_machine
@pytest.mark.parametrize(
    "library, flags, least",
    [
        ("libc.so.6", [], 0.999),
        ("libc.so.6", ["--without-cfi"], 0.99),
        ("libstdc++.so.6", [], 0.999),
        ("libstdc++.so.6", ["--without-cfi"], 0.94),  # nothing then leads to the landing pads
    ],
    ids=str,
)
def test_the_cfa_agrees_with_the_compilers(machine, library, flags, least):
    agreed, differing = agreement(cross_library(machine, library), *flags)
    assert agreed >= least
    assert differing <= 0.00005


def steps(machine, program):
    """Runs a program, and gives each instruction's address with the registers before it."""
    emulate(machine, "-singlestep", "-d", "cpu,nochain", "-D", "log", program)
    for step in re.split(r"PC=|PSW=mask \w+ addr ", Path("log").read_text())[1:]:
        pairs = re.findall(r"\b([XR]|SP)0?(\d*)=(\w{16})", step)
        yield int(step[:16], 16), {name.lower() + n: int(value, 16) for name, n, value in pairs}


def rules_by_address(*arguments):
    """Gives a function from an address to its row, which is None if there is none."""
    rows = [line.split() for line in backstay("cfi", "dump", *arguments).stdout.splitlines()]
    starts = [int(row[0], 16) for row in rows]

    def rules_at(address):
        start, end, *rules = rows[bisect.bisect(starts, address) - 1]
        is_covered = int(start, 16) <= address < int(end, 16)
        return dict(rule.split("=") for rule in rules) if is_covered else None

    return rules_at


def frames(machine, program):
    """Adds to each step in a called function its true CFA and return address, up to the signal."""
    link, sp, cfa_above_sp = {"aarch64": ("x30", "sp", 0), "s390x": ("r14", "r15", 160)}[machine]
    listing = run(f"{machine}-linux-gnu-objdump", "-d", program).stdout
    calls = {int(at, 16) for at in re.findall(r"(\w+):.*\t(?:blr?\t|br?as[lr]\t%r14)", listing)}
    handler = int(re.search(r"(\w+) <handle>:", listing)[1], 16)
    stack, has_called = [], False
    for address, registers in takewhile(lambda step: step[0] != handler, steps(machine, program)):
        if has_called:
            stack.append((registers[sp] + cfa_above_sp, registers[link]))
        elif stack and stack[-1] == (registers[sp] + cfa_above_sp, address):
            stack.pop()
        has_called = address in calls
        if stack:
            yield address, registers, *stack[-1]


@pytest.mark.plain
@pytest.mark.parametrize(
    "machine, compiler, level", [("aarch64", "clang", "-Os"), ("s390x", "gcc", "-O2")]
)
def test_a_stripped_program_without_cfi_has_right_rows_at_every_step(machine, compiler, level):
    program = cross_build(machine, "every_frame.c", level, "-static", compiler=compiler)
    run(f"{machine}-linux-gnu-strip", "-R", ".eh_frame*", program, "-o", "bare")
    rules_at = rules_by_address("--from", "inferred", "bare")
    executed, undecided = set(), set()
    for address, registers, cfa, return_address in frames(machine, program):
        executed.add(address)
        if not (rules := rules_at(address)):
            undecided.add(address)
            continue
        base, offset = re.fullmatch(r"(\w+)([-+]\d+)", rules["cfa"]).groups()
        assert registers[base] + int(offset) == cfa, hex(address)
        assert registers.get(rules["ra"], return_address) == return_address, hex(address)
    assert len(executed) > 2000
    assert len(undecided) <= 0.02 * len(executed)


@on_each_machine
def test_findings_in_the_libraries_are_one_fault_of_gcc(machine):
    libraries = [cross_library(machine, name) for name in ("libc.so.6", "libstdc++.so.6")]
    report = check(*libraries, status=None)
    assert report["functions"]["verified"] > 7500 and report["functions"]["undecided"] < 20
    # GCC 12 lets the CFA go back to its place at entry before r15 is restored from a float.
    assert len(report["findings"]) == {"aarch64": 0, "s390x": 5}[machine]
    for finding in report["findings"]:
        assert "the CFI says that the CFA is r15+160" in finding["message"]
        assert finding["instruction"].startswith("lgdr %r15, ")


@pytest.mark.parametrize(
    "machine, flags",
    [
        ("aarch64", "-O0 -fstack-clash-protection"),
        ("aarch64", f"-Os {SIGNED}"),
        ("aarch64", "-O2 -mbranch-protection=pac-ret+b-key+leaf -march=armv8.5-a+sve"),
        ("s390x", "-O0 -mpacked-stack"),
        ("s390x", "-Os -mbackchain -march=z15"),
        ("s390x", "-O2 -fstack-clash-protection"),
    ],
)
def test_gccs_frames_raise_no_false_alarm(machine, flags):
    report = check(cross_build(machine, "-c", "cfi/compiled_frames.c", *flags.split()), status=None)
    # In a large frame with a variable part, GCC 12 says that registers are restored too early.
    assert faults(report) <= {("allocates_in_loop", "wrong-register")}
    assert report["functions"]["undecided"] <= 2


def assemble(machine, listing, output):
    Path("listing.s").write_text(f".text\n.type f, @function\nf:\n{listing}.size f, . - f\n")
    newest = {"aarch64": "armv8.5-a", "s390x": "z15"}[machine]
    return cross_build(machine, "-c", f"-march={newest}", "listing.s", output=output)


def suggestion_is_verified(machine, file, function):
    listing = backstay("cfi", "suggest", file, function).stdout
    report = check(assemble(machine, listing, "listing.o"), status=0)
    return report["functions"] == {"verified": 1, "undecided": 0, "faulty": 0}


@pytest.mark.parametrize(
    "machine, flags", [("aarch64", [SIGNED, "-march=armv8.5-a"]), ("s390x", ["-mpacked-stack"])]
)
def test_suggestions_for_clangs_frames_assemble_and_pass_the_check(machine, flags):
    file = cross_build(
        machine, "-c", "-fno-unwind-tables", "cfi/compiled_frames.c", *flags, compiler="clang"
    )
    for function in "saves_floats", "has_frame_of_1000000", "allocates_in_loop", "realigns":
        assert suggestion_is_verified(machine, file, function)


@on_each_machine
def test_suggestions_for_a_linked_file_assemble_and_pass_the_check(machine):
    for function in "frexpl", "strtok_r", "regcomp":
        assert suggestion_is_verified(machine, cross_library(machine, "libc.so.6"), function)


@on_each_machine
def test_a_suggestion_has_the_same_bytes_and_lets_libgcc_unwind(machine):
    original = cross_build(machine, "-c", f"cfi/faults_{machine}.S", output="original.o")
    assert faults(check(original)) == {("no_cfi", "missing"), ("wrong_frame_size", "wrong-cfa")}
    listing = "".join(
        f".globl {name}\n{name}:\n" + backstay("cfi", "suggest", original, name).stdout
        for name in ("no_cfi", "wrong_frame_size")
    )
    repaired = assemble(machine, listing, "repaired.o")
    before, after = (copy_text(machine, file, file.stem) for file in (original, repaired))
    assert before.read_bytes() == after.read_bytes()
    assert emulate(machine, cross_build(machine, "cfi/backtrace.c", repaired)).stdout == "2\n"


@on_each_machine
@pytest.mark.parametrize("layout", ["-pie", "-no-pie", "-static"])
def test_libgcc_unwinds_a_fixed_copy_also_after_stripping(machine, layout):
    program = cross_build(machine, "cfi/backtrace.c", f"cfi/faults_{machine}.S", layout)
    assert emulate(machine, program).stdout == "0\n"
    notes = backstay("cfi", "fix", program, "-o", "fixed").stderr
    assert check("fixed", status=0)["findings"] == []
    assert emulate(machine, "fixed").stdout == "2\n"
    assert ("do not strip" in notes) == (layout == "-static")
    if layout != "-static":
        assert run(f"{machine}-linux-gnu-strip", "fixed").stderr == ""
        assert emulate(machine, "fixed").stdout == "2\n"


@pytest.mark.plain
@on_each_machine
def test_exceptions_pass_through_fixed_libraries(machine):
    Path("lib").mkdir()
    for name in "libc.so.6", "libstdc++.so.6":
        backstay("cfi", "fix", cross_library(machine, name), "-o", f"lib/{name}")
    check(*Path("lib").iterdir(), status=0)
    program = cross_build(machine, "cfi/throw.cc", compiler="g++")
    assert emulate(machine, "-E", "LD_LIBRARY_PATH=lib", program).stdout == "destroyed\ncaught\n"


@pytest.mark.parametrize(
    "machine, row",
    [
        ("aarch64", "cfa=sp+32 ra=[cfa-24] x19=[cfa-32] v8=[cfa-16] return=signed"),
        ("s390x", "cfa=r15+328 ra=[cfa-48] r13=[cfa-56] r15=cfa-160 f10=[cfa-168]"),
    ],
)
def test_inferred_rows_are_dumped_and_survive_fixing_and_packing(machine, row):
    library = cross_build(machine, "-shared", "-nostdlib", f"cfi/faults_{machine}.S")
    assert row in backstay("cfi", "dump", "--from", "inferred", library).stdout
    backstay("cfi", "fix", library, "-o", "fixed")
    backstay("cfi", "pack", "fixed", "-o", "table")
    rows = backstay("cfi", "dump", "fixed").stdout
    assert row in rows
    assert backstay("cfi", "dump", "table").stdout == rows


def assembled(machine, body):
    """A library with one function."""
    opening = ".globl f; .type f, @function; f: .cfi_startproc"
    Path("f.s").write_text(f"{opening}\n{body}\n.cfi_endproc; .size f, . - f\n")
    return cross_build(machine, "-shared", "-nostdlib", "f.s")


@pytest.mark.parametrize(
    "machine, numbers",
    [
        ("x86_64", [*range(17, 56), 58, 59, *range(62, 83)]),
        ("x86_64", range(118, 126)),
        ("aarch64", range(46, 96)),
        ("aarch64", range(96, 128)),
        ("s390x", [*range(16, 32), *range(48, 66), *range(68, 84)]),
    ],
)
def test_registers_have_the_names_that_readelf_gives_them(machine, numbers):
    library = assembled(machine, "".join(f".cfi_undefined {n}\n" for n in numbers) + ".long 0")
    names = re.findall(r"DW_CFA_undefined: r\d+ \((.*)\)", run("readelf", "-wf", library).stdout)
    assert re.findall(r"(\S+)=undefined", backstay("cfi", "dump", library).stdout) == names
    assert len(names) == len(numbers)


@pytest.mark.parametrize("negation, corrected", [(0x2D, 1), (0x2C, 0)], ids=["plain", "with pc"])
def test_fix_keeps_an_fde_that_signs_in_a_way_that_rows_cannot_say(negation, corrected):
    negate = f".cfi_escape {negation}"
    body = f"paciasp; {negate}; sub sp, sp, 16; add sp, sp, 16; autiasp; {negate}; ret"
    notes = backstay("cfi", "fix", assembled("aarch64", body), "-o", "fixed").stderr
    assert f"{corrected} corrected" in notes
    assert backstay("cfi", "dump", "fixed").stdout.count("return=signed") == 1 + 2 * corrected
