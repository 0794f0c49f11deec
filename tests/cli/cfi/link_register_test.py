"""cfi check on return addresses that move between registers, and on code after calls."""

from pathlib import Path

import pytest
from support import backstay
from support.cfi import check, faults
from support.foreign import cross_build, cross_library

VERIFIED = {"verified": 1, "undecided": 0, "faulty": 0}


def library(machine, body):
    Path("f.s").write_text(f".type f, @function\nf: .cfi_startproc\n{body}\n.cfi_endproc\n")
    return cross_build(machine, "-shared", "-nostdlib", "f.s")


# The directive between the braces makes the CFI right, and is needed by the instruction after it.
MOVES = [
    (
        "aarch64",
        "mov x9, x30; .cfi_register x30, x9; mov x9, 0; {.cfi_restore x30}; ret",
        "ret",
    ),
    (
        "aarch64",
        "mov x9, x30; .cfi_register x30, x9; mov x30, 0; str x9, [sp, -16]!;"
        ".cfi_def_cfa_offset 16; mov x9, 0; {.cfi_offset x30, -16}; ldr x30, [sp], 16;"
        ".cfi_def_cfa_offset 0; .cfi_restore x30; ret",
        "ldr",
    ),
    (
        "aarch64",
        "str x30, [sp, -16]!; .cfi_def_cfa_offset 16; {.cfi_offset x30, -16}; bl abort",
        "bl",
    ),
    (
        "s390x",
        "lgr %r1, %r14; .cfi_register %r14, %r1; lghi %r1, 0; {.cfi_restore %r14}; br %r14",
        "br",
    ),
    (
        "s390x",
        "lgr %r1, %r14; .cfi_register %r14, %r1; lghi %r14, 0; stg %r1, 112(%r15); lghi %r1, 0;"
        "{.cfi_offset %r14, -48}; lg %r14, 112(%r15); .cfi_restore %r14; br %r14",
        "lg",
    ),
    (
        "s390x",
        "stg %r14, 112(%r15); aghi %r15, -160; .cfi_def_cfa_offset 320; {.cfi_offset %r14, -48};"
        "brasl %r14, abort@PLT",
        "brasl",
    ),
]


@pytest.mark.parametrize("machine, body, first_wrong", MOVES, ids=range(len(MOVES)))
def test_a_return_address_is_followed_out_of_an_overwritten_register(machine, body, first_wrong):
    before, directive, after = body.replace("}", "{").split("{")
    assert check(library(machine, before + directive + after), status=0)["functions"] == VERIFIED
    report = check(library(machine, before + after))
    assert faults(report) == {("f", "wrong-return-address")}
    assert report["findings"][0]["instruction"].split()[0] == first_wrong


def test_the_resolver_of_glibc_on_aarch64_leaves_out_what_the_plt_pushed():
    loader = cross_library("aarch64", "ld-linux-aarch64.so.1")
    findings = [f for f in check(loader)["findings"] if f["instruction"].startswith("stp x8, x9")]
    assert [finding["message"] for finding in findings] == [
        "the CFI says that the CFA is sp+0, but it is sp+16"
    ]
    row = backstay("cfi", "dump", "--from", "inferred", "--at", findings[0]["address"], loader)
    assert row.stdout.split()[2:] == ["cfa=sp+16", "ra=[cfa-8]"]


def test_a_resolver_with_right_cfi_is_verified():
    body = (
        ".cfi_def_cfa_offset 16; .cfi_offset x30, -8; bl find; mov x16, x0; ldp x17, x30, [sp], 16;"
        ".cfi_def_cfa_offset 0; .cfi_restore x30; br x16"
    )
    assert check(library("aarch64", body), status=0)["functions"] == VERIFIED


CALLS = {
    "x86_64": "push %rax; .cfi_adjust_cfa_offset 8; call abort@PLT",
    "aarch64": "str x30, [sp, -16]!; .cfi_adjust_cfa_offset 16; .cfi_offset x30, -16; bl abort",
    "s390x": "stg %r14, 112(%r15); .cfi_offset %r14, -48; aghi %r15, -160;"
    ".cfi_adjust_cfa_offset 160; brasl %r14, abort@PLT",
}


@pytest.mark.parametrize(
    "machine, padding, work",
    [
        ("x86_64", "jmp 1f; .fill 99, 1, 0x90; 1:", "inc %eax"),
        ("x86_64", "lea 0(%rsi), %rsi", "lea 1(%rsi), %rsi"),
        ("aarch64", "mov x0, x0; nop", "mov x0, x1"),
        ("aarch64", "b .", "add x0, x0, 1"),
        ("s390x", "lgr %r0, %r0", "lgr %r0, %r1"),
        ("s390x", "jg .+8; nopr", "aghi %r2, 1"),
    ],
)
def test_padding_after_a_call_is_not_accused(machine, padding, work):
    call = f"{CALLS[machine]}; .cfi_def_cfa_offset 4096"
    trap = {"x86_64": "ud2", "aarch64": "brk 1", "s390x": "j .+2"}[machine]
    assert check(library(machine, f"{call}; {padding}; {trap}"), status=0)["functions"] == VERIFIED
    assert faults(check(library(machine, f"{call}; {work}; {trap}"))) == {("f", "wrong-cfa")}
