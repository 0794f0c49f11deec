"""Code that no symbol covers: what names it after all, and what the report says of the rest."""

from pathlib import Path

from support import backstay, build, record, run
from support.running import report

SPIN = "mov $200000000, %ecx; 1: dec %ecx; jnz 1b; ret"


def remarks():
    return [each["text"] for each in report()["trust"]["caveats"] if each["kind"] == "nameless"]


def test_an_exported_label_names_the_routine_that_begins_there_and_no_other():
    Path("library.s").write_text(
        ".section .note.GNU-stack; .text; .globl label, caller\n"
        f"label: {SPIN}\n"
        f".p2align 4; private: nop; {SPIN}\n"
        ".p2align 4; .type caller, @function\n"
        "caller: push %rax; call private; pop %rax; ret; .size caller, . - caller\n"
    )
    Path("main.c").write_text("void label(void), caller(void); int main() { label(); caller(); }")
    library = build("-shared", "-s", "library.s", output="library.so")
    stacks = record(build("main.c", library))
    assert stacks.share(";main;label$") > 0.1
    assert stacks.share(r";main;caller;library\.so\+0x\w+$") > 0.1
    assert not stacks.share(r";caller;label|;main;library\.so")


def test_the_report_says_how_to_name_stripped_code():
    program = build("names/plain.c")
    record(program, "200000000")
    assert not any("prog" in text for text in remarks())
    run("strip", program)
    record(program, "200000000")
    (text,) = remarks()
    assert "stripped code, above all in prog" in text and "DEBUGINFOD_URLS" in text
    assert "DEBUGINFOD_URLS" in backstay("report", "--caveats").stdout


def test_the_report_says_how_to_name_generated_code():
    Path("main.c").write_text(
        "#include <string.h>\n#include <sys/mman.h>\n"
        f'extern char from[], to[]; asm(".text; from: {SPIN}; to:");\n'
        "int main(void) {\n"
        "void *code = mmap(0, 4096, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);\n"
        "((void (*)(void))memcpy(code, from, to - from))(); }\n"
    )
    record(build("main.c"))
    assert any("[jit]" in text and "perf map" in text for text in remarks())
