"""libbackstay on the ports."""

import pytest

from support import ROOT
from support.ports import PROTECTION, each


def linked(port, kind="shared"):
    """Without lazy binding: glibc's backtrace, the truth here, fails in it on aarch64."""
    folder = port.folder / "src/lib"
    shared = [f"-L{folder}", "-lbackstay", f"-Wl,-rpath,{folder},-z,now"]
    static = [folder / "libbackstay.a", "-static"]
    return [f"-I{ROOT / 'include'}", *(shared if kind == "shared" else static)]


@pytest.mark.parametrize(
    "port, kind, flag",
    each(
        {
            "aarch64": [("shared", PROTECTION["aarch64"]), ("static", "-fomit-frame-pointer")],
            "s390x": [("shared", "-O2"), ("static", "-O0")],
        }
    ),
)
def test_stacks_agree_with_glibc_wherever_a_signal_lands(port, kind, flag):
    program = port.build("library/sampled.c", flag, *linked(port, kind))
    whole, addresses = map(int, port.run("-singlestep", program, 2000).stdout.split())
    assert addresses > 200
    assert whole > (1990 if kind == "shared" else 1900)


def test_the_ways_that_a_walk_ends(port):
    program = port.build("library/cases.c", "-DROUNDS=3000", *linked(port))
    for name in "whole", "coroutine", "capacity", "busy", "corrupt", "null_call":
        assert port.run(program, name).stdout == "passed\n" * 2, name
