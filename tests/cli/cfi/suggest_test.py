"""cfi suggest: its directives assemble, and are true."""

import re
from pathlib import Path

import pytest
from support import PROGRAMS, backstay, build, run
from support.cfi import check, faulty_library, system_library


def suggest(*arguments, **options):
    return backstay("cfi", "suggest", *arguments, **options)


def assemble(listing, output="listing.o"):
    Path("listing.s").write_text(f".text\n.type f, @function\nf:\n{listing}.size f, . - f\n")
    return build("-c", "listing.s", output=output)


def paste(listing, source):
    """Puts the directives of the listing between the same instructions of the source."""
    groups = re.split(r"^\t\w.*\n", re.sub(r"^[./].*\n", "", listing, flags=re.M), flags=re.M)
    last = groups.pop()
    pasted = re.sub(r"^\t\w", lambda line: groups.pop(0) + line[0], source, flags=re.M)
    assert not groups
    return pasted.replace("\t.size", last + "\t.size")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_pasted_directives_assemble_and_pass_the_check(compiler):
    before = build("-c", "cfi/hash.S", output="before.o")
    assert check(before)["functions"]["faulty"] == 1
    listing = suggest(before, "hash_blocks").stdout
    assert re.search(r"\.cfi_escape 0x0f, .* /\* cfa = \[rsp\+64\]\+8 \*/", listing)
    Path("pasted.S").write_text(paste(listing, (PROGRAMS / "cfi/hash.S").read_text()))
    report = check(build("-c", "pasted.S", compiler=compiler), status=0)
    assert report["functions"] == {"verified": 1, "undecided": 0, "faulty": 0}


def test_a_second_exit_gets_its_frame_back_and_operands_get_names():
    code = """
        push %rbx; mov counter@GOTPCREL(%rip), %rbx; incl table+8(%rip); call helper
        test %eax, %eax; jz 1f; pop %rbx; ret
    1:  movzbl (%rbx), %eax; pop %rbx; jmp *%rax
    """
    listing = suggest(assemble(code), "f").stdout
    assert [re.sub(r" */\*.*", "", line).strip() for line in listing.splitlines()[1:]] == [
        ".cfi_startproc",
        "push %rbx",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset %rbx, -16",
        "mov counter@GOTPCREL(%rip), %rbx",
        "incl table+8(%rip)",
        "call helper",
        "test %eax, %eax",
        "jz .Lat_19",
        "pop %rbx",
        ".cfi_remember_state",
        ".cfi_def_cfa_offset 8",
        ".cfi_restore %rbx",
        "ret",
        ".cfi_restore_state",
        ".Lat_19:",
        "movzbl (%rbx), %eax",
        "pop %rbx",
        ".cfi_def_cfa_offset 8",
        ".cfi_restore %rbx",
        "jmp *%rax",
        ".cfi_endproc",
    ]


def test_instructions_assemble_to_the_same_bytes():
    code = """
        movslq (%rdi), %rax; movsbw %al, %cx; shlq %cl, 8(%rdi); movabs $1 << 40, %rax; rep stosl
        lock incw (%rdi); cvtsi2sdq (%rdi), %xmm0; crc32b (%rdi), %eax; fildll (%rdi); fldt (%rdi)
        fsubrp %st, %st(1); fdiv %st, %st(2); mov %fs:40, %rax; nopw 8(%rax, %rax); sete (%rdi)
        xcryptecb; cmpsl; xchg %eax, (%rdi)
        vcvtpd2psy (%rdi), %xmm1; vpaddd (%rdi){1to16}, %zmm1, %zmm2{%k1}{z}; notrack jmp *8(%rdi)
    """
    original = assemble(code, "original.o")
    for path in (original, assemble(suggest(original, "f").stdout)):
        run("objcopy", "-O", "binary", "-j", ".text", path, path.stem)
    assert Path("listing").read_bytes() == Path("original").read_bytes()


@pytest.mark.parametrize("name", ["__gmpn_addmul_2", "__gmpn_gcd_11", "__gmpz_mul"])
def test_the_listing_of_real_code_assembles_and_passes_the_check(name):
    listing = suggest(system_library("libgmp.a"), name).stdout
    assert check(assemble(listing), status=0)["functions"]["verified"] == 1


def test_stripped_code_is_found_by_the_name_that_a_finding_gives():
    Path("hide").write_text("{ local: *; };")
    library = faulty_library("-s", "-Wl,--version-script=hide")
    finding = next(f for f in check(library)["findings"] if f["kind"] == "wrong-cfa")
    assert finding["function"].startswith("libfaults.so+0x")
    for name in (finding["function"], finding["address"]):
        assert ".cfi_def_cfa_offset 48" in suggest(library, name).stdout


@pytest.mark.parametrize(
    "name, answer",
    [
        ("wrong_frame_sise", "the nearest: wrong_frame_size"),
        ("qqqqqqqq", "give an address"),
        ("0xffffff", "no function at 0xffffff"),
        ("not_code", r"not_code is undecided at 0x\w+ of .*: \w"),
    ],
)
def test_a_function_without_directives_gets_an_explanation(name, answer):
    result = suggest(faulty_library(), name, status=2)
    assert re.search(answer, result.stderr) and not result.stdout
