"""Rows from machine code, held to single-stepped runs and to the compilers' own CFI."""

import json
import os
import platform
import re
from pathlib import Path

import pytest
from support import BUILD, backstay, build, run
from support.cfi import check

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="runs x86-64 code")


def step(file, program, *flags, **options):
    """Returns the lines of wrong rows, those of undecided ones, and how many addresses ran."""
    result = run(BUILD / "tests/step_and_infer", *flags, file, program, timeout=600, **options)
    *lines, last = result.stdout.splitlines()
    wrong = [line for line in lines if line.startswith("wrong")]
    return wrong, [line for line in lines if line not in wrong], int(last.split()[1])


@pytest.mark.parametrize("flags", [[], ["-s"], ["-s", "-no-pie"]], ids=str)
def test_hard_frames_are_right_at_every_step(flags):
    program = build("cfi/hard_frames.S", *flags)
    wrong, undecided, executed = step(program, program)
    assert (wrong, undecided) == ([], [])
    assert executed > 130


@pytest.mark.parametrize("flags", [[], ["-s"]], ids=str)
def test_what_the_code_does_not_settle_gets_no_wrong_row(flags):
    program = build("cfi/unsettled_frames.S", *flags)
    wrong, undecided, executed = step(program, program)
    assert wrong == []
    assert 0 < len(undecided) < executed / 3


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O2", "-Os"])
def test_stripped_compiled_code_without_cfi_has_no_wrong_row(compiler, level):
    flags = [level, "-s", "-fno-asynchronous-unwind-tables", "-lgmp"]
    program = build("cfi/step_gmp.c", "-DMOST_LIMBS=2", *flags, compiler=compiler)
    wrong, undecided, executed = step(program, program)
    assert (wrong, undecided) == ([], [])
    assert executed > 100


@pytest.mark.parametrize("position", ["-pie", "-no-pie"])
def test_functions_that_are_built_for_size_and_do_not_return_are_told_apart(position):
    flags = ["-Os", "-s", "-fno-asynchronous-unwind-tables", "-fno-toplevel-reorder", position]
    program = build("cfi/compact.c", *flags)
    wrong, undecided, executed = step(program, program)
    assert wrong == []
    # Without a relocation, a word of data does not prove that such code is a function.
    assert undecided == [] or position == "-no-pie"
    assert executed > 100


@pytest.mark.parametrize(
    "source, library, flags",
    [
        pytest.param("cfi/step_crypto.c", "crypto", ["--without-cfi"], marks=pytest.mark.plain),
        ("cfi/step_gmp.c", "gmp", []),
        pytest.param("cfi/step_x264.c", "x264", [], marks=pytest.mark.plain),
    ],
)
def test_real_assembly_has_no_wrong_row(source, library, flags):
    # The routines for AVX2 move the stack pointer in a loop; those for the SHA extensions are easy.
    environment = {**os.environ, "OPENSSL_ia32cap": ":~0x20000000"}
    program = build(source, f"-l{library}")
    wrong, undecided, executed = step(
        LIBRARIES / f"lib{library}.so", program, *flags, env=environment
    )
    assert wrong == []
    assert executed > 2000
    assert len(undecided) <= 0.001 * executed, undecided


def faulty_functions(file):
    report = json.loads(backstay("cfi", "check", "--json", file, status=None).stdout)
    return report["findings"]


@pytest.mark.parametrize(
    "file",
    [
        "libc.so.6",
        pytest.param("libsqlite3.so.0", marks=pytest.mark.plain),
        "libstdc++.so.6",
        pytest.param("/usr/bin/python3", marks=pytest.mark.plain),
    ],
)
def test_the_cfa_agrees_with_the_compilers(file):
    rows = [
        line.split()
        for line in run(BUILD / "tests/agreement", LIBRARIES / file).stdout.splitlines()
    ]
    counts = {row[0]: int(row[1]) for row in rows if row[0] != "differ"}
    differing = [(int(row[1], 16), row[3]) for row in rows if row[0] == "differ"]
    total = sum(counts.values()) + len(differing)
    findings = faulty_functions(LIBRARIES / file)
    found = {int(finding["address"], 16) for finding in findings}
    faulty = {function for address, function in differing if address in found}
    assert counts["agreed"] >= 0.995 * total
    assert sum(function not in faulty for _, function in differing) <= 0.00005 * total
    # Debian 12's libc has no rules for the pushes of __mpn_addmul_1 and __mpn_submul_1.
    assert len(findings) == len(faulty) == (2 if file == "libc.so.6" else 0)


def test_an_index_without_its_entries_hides_no_code():
    program = build("every_frame.c", "-s")
    run("objcopy", "-R", ".eh_frame", program, "bare")
    whole, bare = (
        backstay("cfi", "dump", "--from", "inferred", file) for file in (program, "bare")
    )
    assert bare.stdout.count("\n") > 0.9 * whole.stdout.count("\n") > 50


def test_a_part_is_not_followed_from_a_sibling():
    flags = ["-O2", "-shared", "-fPIC", "-nostartfiles", "-fbasic-block-sections=all"]
    report = check(build("cfi/growing_frame.c", *flags, compiler="clang"), status=0)
    assert report["findings"] == []
    assert report["functions"]["verified"] > 4


def test_a_block_with_its_own_fde_does_not_pass_for_a_function():
    cases = "".join(f"case {n}: if (f({n})) f(-{n}); break;" for n in range(200))
    Path("blocks.c").write_text(
        f"int f(int); int large(int n) {{ switch (n) {{ {cases} }} return n; }}"
        "void late_frame(int *p) { if (!p) return; while (*p) f(*p++); f(*p); f(p[1]); }"
    )
    run("clang", "-O2", "-shared", "-fPIC", "-fbasic-block-sections=all", "blocks.c", "-o", "lib")
    counts = run(BUILD / "tests/agreement", "lib").stdout
    assert "differ" not in counts
    assert "agreed 0" not in counts


def test_a_rule_whose_value_is_not_tracked_is_no_finding():
    report = check("--undecided", build("cfi/right_cfi.S", "-c"), status=0)
    assert report["findings"] == []
    undecided = {each["function"] for each in report["undecided"]}
    assert undecided >= {"register_in_vector", "size_in_register", "own_rule_for_sp"}
    assert "usual_rule_for_sp" not in undecided


def test_an_fde_that_starts_after_a_push_is_not_accused():
    report = check("--undecided", build("cfi/unsettled_frames.S"))
    assert "late" in {each["function"] for each in report["undecided"]}
    assert "late" not in {each["function"] for each in report["findings"]}


def test_the_cfa_at_a_call_avoids_a_register_that_the_callee_destroys():
    program = build("cfi/hard_frames.S")
    listing = run("objdump", "--disassemble=unpointed", "--no-show-raw-insn", program).stdout
    call = "0x" + re.search(r"(\w+):\s+call", listing)[1]
    row = backstay("cfi", "dump", "--from", "inferred", "--at", call, program).stdout
    assert "cfa=rsp+16 " in row


def test_go_raises_no_finding_in_compiled_functions():
    run("go", "build", "-o", "prog", Path(__file__).parents[2] / "programs/names/names.go")
    findings = faulty_functions("prog")
    assert [each for each in findings if each["function"].startswith(("main.", "fmt."))] == []
    assert [each for each in findings if each["kind"] == "wrong-register"] == []
