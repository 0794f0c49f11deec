"""The bounds of functions in stripped code, held to the symbols that were stripped."""

import re
from pathlib import Path

import pytest
from support import backstay, run
from support.foreign import cross_build

# For each machine: some work, a conditional branch, a return, and the taking of an address.
WORDS = {
    "x86_64": ("add $1000, %eax", "test %edi, %edi; jne", "ret", "lea {0}(%rip), %rax"),
    "aarch64": ("add x0, x0, 1", "cbz x1,", "ret", "adrp x0, {0}; add x0, x0, :lo12:{0}"),
    "s390x": ("aghi %r2, 1", "cije %r3, 0,", "br %r14", "larl %r2, {0}"),
}
ROUTINES = ["first", "second", "third", "fourth"]


def source(machine, is_in_data):
    """The routines branch into each other. A label in the last is taken only by that routine."""
    work, branch, back, take = WORDS[machine]
    bodies = [
        f"{branch} second; {back}",
        back,
        back,
        f"{take.format('label')}; {branch} label; {branch} second; {back};"
        f".balign 16; label: {work}; {work}; {back}",
    ]
    text = "".join(f".balign 16; {name}: {work}; {body}\n" for name, body in zip(ROUTINES, bodies))
    takes = "" if is_in_data else "".join(f"{take.format(name)}\n" for name in ROUTINES)
    text += f".balign 16; .globl _start; _start: .cfi_startproc\n{takes}{back}; .cfi_endproc\n"
    return text + (f".data; .balign 8; .quad {', '.join(ROUTINES)}\n" if is_in_data else "")


@pytest.mark.parametrize(
    "machine, is_in_data, flags",
    [
        *((machine, is_in_data, "-shared") for machine in WORDS for is_in_data in (False, True)),
        ("x86_64", True, "-shared -Wl,-z,pack-relative-relocs"),
        ("x86_64", True, "-static"),
        ("x86_64", False, "-static"),
    ],
)
def test_routines_whose_addresses_are_taken_are_told_apart(machine, is_in_data, flags):
    Path("routines.s").write_text(source(machine, is_in_data))
    file = cross_build(machine, "-nostdlib", *flags.split(), "routines.s")
    symbols = {line.split()[-1]: line.split()[0] for line in run("nm", file).stdout.splitlines()}
    run(f"{machine}-linux-gnu-strip", file, "-o", "bare")
    for place, routine in [*zip(ROUTINES, ROUTINES), ("label", "fourth")]:
        listing = backstay("cfi", "suggest", "bare", f"0x{symbols[place]}").stdout
        assert int(re.search(r"bare\+(\w+)", listing)[1], 16) == int(symbols[routine], 16), place
