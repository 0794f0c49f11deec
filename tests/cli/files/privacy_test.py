"""What an export gives away: neither the program's arguments nor where the kernel is loaded."""

import gzip
import json
import struct
from pathlib import Path

import pytest

from support import backstay, folded
from support.profiles import Profile, encode

FORMATS = "folded svg html pprof callgrind speedscope firefox chrome".split()
WRITERS = [f"export -o out --format {name}" for name in FORMATS]
WRITERS.append("diff backstay.data backstay.data --svg out")


def written_by(command):
    backstay(*command.split())
    written = Path("out").read_bytes()
    return gzip.decompress(written) if "pprof" in command else written


@pytest.mark.parametrize("command", WRITERS)
def test_arguments_are_there_only_on_request(command):
    Profile(command="./the-program --password=SECRET").add("main").save()
    assert b"SECRET" not in written_by(command)
    if "folded" not in command:
        assert b"./the-program" in written_by(command)
        assert b"--password=SECRET" in written_by(command + " --arguments")


@pytest.mark.parametrize(
    "command, shown",
    [
        ("sh -c 'a; SECRET' 'it'\\''s; SECRET'", "sh"),
        ("a SECRET; b 'x; SECRET'; a more", "a; b"),
        ("'/my files/prog' SECRET", "'/my files/prog'"),
        ("'server: worker of SECRET'", "server:"),
        ("'prog --key=SECRET/prog'", "prog"),
    ],
)
def test_the_program_is_told_from_its_arguments(command, shown):
    Profile(command=command).add("main").save()
    assert json.loads(written_by("export -o out --format speedscope"))["name"] == shown


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("address", [0xFFFFFFFF9A4C7E35, 0x1A4C7E35], ids=["high", "s390x"])
def test_no_kernel_address_is_there_in_any_form(command, address):
    profile = Profile()
    kernel = {"binary": "[kernel]", "kind": "kernel"}
    profile.add(["main", profile.frame("vfs_read", address=address, **kernel)], 9)
    profile.add(["main", profile.frame(address=address + 1, **kernel)], 9)
    profile.add(["main", profile.frame(address=address + 2, **kernel)], 9)
    profile.save(finished=False)
    written = written_by(command)
    assert b"vfs_read" in written
    for each in range(address, address + 3):
        texts = [f"{each:x}", f"{each}", f"{each & 0xFFFFFFFF}"]
        for form in [text.encode() for text in texts] + [encode(each), struct.pack("<Q", each)]:
            assert form not in written


def test_nor_is_one_that_an_imported_stack_has_for_a_name():
    hashes = "f::hffff0123456789ab;bpf_prog_ffff0123456789ab_[k]"
    Path("in").write_text(f"a;0xffffffff9a4c7e35_[k] 1\nb;ffff800008012345 2\n{hashes} 3\n")
    backstay("import", "in")
    assert folded() == {"a;[kernel]_[k]": 1, "b;[unknown]": 2, hashes: 3}
