"""Wrong CFI must not give a stack that is false and passes for whole. Faults are planted at random
in a compiler's assembly, and the program is single-stepped."""

import random
import re
from pathlib import Path

import pytest

from support import BUILD, build, run

REGISTERS = ["3", "6", "7", "12", "13"]
RULE = r"\s*\.cfi_(def_cfa|offset|escape)"
INSTRUCTION = r"\t[a-z]"


def lines_like(pattern, lines):
    return [at for at, line in enumerate(lines) if re.match(pattern, line)]


def omit_a_directive(lines, chance):
    for at in chance.sample(found := lines_like(RULE, lines), min(1, len(found))):
        lines[at] = ""


def omit_all_directives(lines, _):
    for at in lines_like(RULE, lines):
        lines[at] = ""


def omit_the_entry(lines, _):
    for at in lines_like(r"\s*\.cfi_", lines):
        lines[at] = ""


def omit_saved_registers(lines, _):
    for at in lines_like(r"\s*\.cfi_offset", lines):
        lines[at] = ""


def delay_a_directive(lines, chance):
    for at in chance.sample(found := lines_like(RULE, lines), min(1, len(found))):
        later = [place for place in lines_like(INSTRUCTION, lines) if place > at]
        lines.insert(chance.choice(later[:4] or [at]), lines.pop(at))


def inserting(make_directive):
    def insert(lines, chance):
        lines.insert(chance.choice(lines_like(INSTRUCTION, lines)), make_directive(chance))

    return insert


FAULTS = [
    omit_a_directive,
    omit_all_directives,
    omit_the_entry,
    omit_saved_registers,
    delay_a_directive,
    inserting(lambda chance: f".cfi_def_cfa_offset {8 * chance.randint(1, 24)}"),
    inserting(lambda chance: f".cfi_def_cfa_register {chance.choice(REGISTERS)}"),
    inserting(lambda chance: f".cfi_offset 16, {-8 * chance.randint(2, 8)}"),
    inserting(lambda chance: f".cfi_register 16, {chance.choice(REGISTERS)}"),
    inserting(lambda chance: f".cfi_offset 6, {-8 * chance.randint(1, 8)}"),
    inserting(lambda _: ".cfi_same_value 6"),
    inserting(lambda _: ".cfi_undefined 16"),
]


def with_faults(assembly, chance):
    """Gives one to every other function."""

    def spoil(function):
        lines = function[0].split("\n")
        if chance.random() < 0.5:
            chance.choice(FAULTS)(lines, chance)
        return "\n".join(lines)

    return re.sub(r"\.cfi_startproc.*?\.cfi_endproc", spoil, assembly, flags=re.DOTALL)


@pytest.mark.plain
@pytest.mark.parametrize(
    "compiler, flags",
    [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O2"), ("clang", "-O1 -fno-omit-frame-pointer")],
)
def test_under_one_step_in_ten_thousand_is_false_and_whole(compiler, flags):
    flags = [*flags.split(), "-foptimize-sibling-calls", "-S"]
    assembly = build("every_frame.c", *flags, compiler=compiler, output="right.s").read_text()
    false, broken, steps = [], 0, 0
    for seed in range(2):
        faulty = with_faults(assembly, random.Random(f"{compiler} {flags} {seed}"))
        assert faulty != assembly
        Path("faulty.s").write_text(faulty)
        program = build("faulty.s", compiler=compiler, output=f"prog{seed}")
        *wrong, total = run(BUILD / "tests/step_and_unwind", program).stdout.splitlines()
        false += [line for line in wrong if line.endswith(", whole")]
        broken += sum(not line.endswith(", whole") for line in wrong)
        steps += int(total.split()[0])
    print(f"of {steps} steps, {len(false)} are false and whole, and {broken} broken")
    assert len(false) < steps / 10_000, sorted(set(false))
    assert broken < steps / 2, "most faults should be corrected, not just noticed"
