"""The true stack at every instruction, by single-stepping."""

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


@pytest.mark.plain
def test_the_dynamic_loader():
    assert_true_at_every_step("--from-loader", build("every_frame.c"))
