"""Small files with every kind of row, from which the fuzz targets for unwind tables start."""

import re
from pathlib import Path

from support import build, run
from support.foreign import cross_build

MACHINES = ["x86_64", "aarch64", "s390x"]  # as tests/fuzz/rows.h numbers them


def sections(path):
    """The address and the bytes of each, by name."""
    image = Path(path).read_bytes()
    fields = re.findall(r"\] (\S+) +\S+ +(\w{16}) (\w+) (\w+)", run("readelf", "-SW", path).stdout)
    return {
        name: (int(address, 16), image[int(offset, 16) :][: int(size, 16)])
        for name, address, offset, size in fields
    }


def libraries():
    """Yields each with its machine."""
    flags = "-shared", "-fPIC", "-nostdlib"
    for name in "faults", "right_cfi", "hard_frames":
        yield "x86_64", build(*flags, f"cfi/{name}.S", output=f"{name}.so")
    yield "x86_64", build(*flags, "cfi/throw.cc", compiler="g++", output="throw.so")
    debug = (
        *flags,
        "-g",
        "-fno-asynchronous-unwind-tables",
        "-fno-unwind-tables",
        "cfi/table_walk.c",
    )
    yield "x86_64", build(*debug, output="debug.so")
    for machine in MACHINES[1:]:
        yield machine, cross_build(machine, *flags, f"cfi/faults_{machine}.S", output=machine)
        yield machine, cross_build(machine, *debug, output=f"debug-{machine}.so")
