"""The true stack at every instruction, by single-stepping."""

from pathlib import Path

import pytest

from support import BUILD, build, run


def assert_true_at_every_step(*arguments):
    *wrong, steps = run(BUILD / "tests/step_and_unwind", *arguments).stdout.splitlines()
    assert sorted(set(wrong)) == []
    assert int(steps.split()[0]) > 5000


@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2", "-O3"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_compiled_code(compiler, level):
    assert_true_at_every_step(
        build("every_frame.c", level, "-foptimize-sibling-calls", compiler=compiler)
    )


@pytest.mark.plain
@pytest.mark.parametrize(
    "flags",
    [
        "-fno-omit-frame-pointer",
        "-fstack-clash-protection -fcf-protection -fstack-protector-all",
        "-fuse-ld=lld",
        "-static",
        "-g -fno-asynchronous-unwind-tables",
        "-s -fno-asynchronous-unwind-tables",
    ],
)
def test_other_ways_to_build(flags):
    assert_true_at_every_step(build("every_frame.c", *flags.split()))


def test_padding_through_which_one_function_falls_into_the_next():
    function = ".globl {0}; .type {0}, @function; {0}: .cfi_startproc; {1}; .cfi_endproc\n"
    Path("falls.s").write_text(
        (function + ".size {0}, . - {0}; .p2align 6\n").format("first", "mov %edi, %eax")
        + (function + ".size {0}, . - {0}\n").format("second", "ret")
        + '.section .note.GNU-stack, ""\n'
    )
    Path("main.c").write_text(
        "int first(int); int main(void) { for (int i = 0; i < 1000; i++) first(i); }"
    )
    assert_true_at_every_step(build("main.c", "falls.s"))


@pytest.mark.plain
def test_the_dynamic_loader():
    assert_true_at_every_step("--from-loader", build("every_frame.c"))
