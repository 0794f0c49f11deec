"""Any build reads any architecture's binaries and profiles, and says the same about them."""

from pathlib import Path

import pytest

from support import ROOT, backstay, build
from support.ports import NAMES, Port

MACHINES = ["x86_64", *NAMES]


@pytest.fixture(scope="module", params=MACHINES)
def made(request, tmp_path_factory):
    """A machine, a program for it, and a profile of that by the machine's own build."""
    machine, folder = request.param, tmp_path_factory.mktemp("made")
    words = ["every_frame.c", "-g", "-finstrument-functions"]
    trace = ["trace", "--timeline", "-o", folder / "data"]
    if machine in NAMES:
        port = Port(machine)
        port.backstay(*trace, *port.emulator, port.build(*words, output=folder / "prog"))
    else:
        backstay(*trace, build(*words, output=folder / "prog"))
    return machine, folder / "prog", folder / "data"


def agree(port, *arguments, **options):
    output = backstay(*arguments, **options).stdout
    assert output and port.backstay(*arguments, **options).stdout == output
    return output


def agree_on_file(port, *arguments):
    backstay(*arguments, "-o", "ours")
    port.backstay(*arguments, "-o", "theirs")
    assert Path("ours").read_bytes() == Path("theirs").read_bytes()


def test_profiles(port, made):
    _, _, profile = made
    assert "main;compare;choose;recursive" in agree(port, "export", "--format", "folded", profile)
    agree(port, "report", "--json", profile)
    agree(port, "export", "--format", "chrome", profile)
    agree_on_file(port, "export", "--format", "pprof", profile)


def test_old_profiles(port):
    agree(port, "report", ROOT / "tests/profile/version_1/recording.data")


def test_tables(port, made):
    _, program, _ = made
    rows = agree(port, "cfi", "dump", program)
    agree_on_file(port, "cfi", "pack", program)
    assert agree(port, "cfi", "dump", "theirs").count("\n") >= 0.9 * rows.count("\n")


def test_code(port, made):
    machine, program, _ = made
    if (port.name, machine) == ("s390x", "x86_64"):
        for command in ["dump", "--from", "inferred"], ["check"]:
            assert "Zydis" in port.backstay("cfi", *command, program, status=2).stderr
        return
    agree(port, "cfi", "dump", "--from", "inferred", program)
    agree(port, "cfi", "check", "--json", program, status=None)
    agree(port, "cfi", "suggest", program, "realigned")
    agree_on_file(port, "cfi", "fix", program)
