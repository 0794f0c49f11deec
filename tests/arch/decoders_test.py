"""The aarch64 and s390x decoders, held to what an emulated processor does."""

from support import ROOT
from support.foreign import copy_text, cross_build, cross_library, emulate, on_each_machine

SOURCES = {"aarch64": ["arithmetic.c", "decoder.c", "memory.c"], "s390x": ["decoder.c", "forms.c"]}
PRINTING = [
    "capstone_text",
    "capstone_name_last_operand",
    "xformat",
    "memory_strdup",
]  # unused here


@on_each_machine
def test_effects_say_what_libcs_instructions_and_random_ones_do(machine):
    program = cross_build(
        machine,
        ROOT / "tests/arch/run_instructions.c",
        *(ROOT / "src/arch" / machine / name for name in SOURCES[machine]),
        f"-I{ROOT / 'src'}",
        f'-DMACHINE="machines/{machine}.h"',
        *(f"-Wl,--defsym={name}=0" for name in [f"{machine}_text", f"arch_{machine}", *PRINTING]),
    )
    with copy_text(machine, cross_library(machine, "libc.so.6"), "text").open() as text:
        *faults, counts = emulate(machine, program, 10, 30000, stdin=text).stdout.splitlines()
    assert faults == []
    assert all(int(count) > 5000 for count in counts.split()[1:])
