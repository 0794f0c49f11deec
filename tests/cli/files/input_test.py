"""How the commands that read a profile take files that are bad, or cut short."""

import os
import random
import re
from pathlib import Path

import pytest

from support import backstay, build, folded, run
from support.profiles import Profile

each_command = pytest.mark.parametrize("command", [["report"], ["export", "--format", "folded"]])


@each_command
@pytest.mark.parametrize(
    "prepare, complaint",
    [
        (lambda path: None, "No such file or directory; make one with 'backstay record"),
        (Path.mkdir, "Is a directory"),
        (Path.touch, "the file is empty"),
        (lambda path: path.write_text("main;f 1\n"), "use 'backstay import'"),
        (lambda path: os.truncate(Profile().save(), 10), "truncated"),
        (lambda path: Profile().save(version=99), "use a newer backstay"),
    ],
)
def test_an_unreadable_profile_is_an_error(command, prepare, complaint):
    prepare(Path("backstay.data"))
    result = backstay(*command, status=2)
    assert complaint in result.stderr
    assert result.stdout == ""


@each_command
@pytest.mark.parametrize(
    "flags, complaint",
    [
        ("--metric wall", "no metric in the profile matches 'wall'; nearest: 'samples'"),
        ("--function parse_lien", "matches 'parse_lien'; nearest: 'parse_line', "),
        ("--function MALLOC", "nearest: 'malloc', '_int_malloc', "),
        ("--function main --function x*", "no function in the profile matches 'x*'"),
        ("--thread 11", "no thread in the profile matches '11'; nearest: 'prog'"),
        ("--process porg", "no process in the profile matches 'porg'; nearest: 'prog'"),
        ("one two", "give one profile"),
    ],
)
def test_a_name_that_matches_nothing_gets_near_ones(command, flags, complaint):
    Profile().add("main parse_file parse_line _int_malloc malloc a b c d e f").save()
    assert complaint in backstay(*command, *flags.split(), status=2).stderr


def test_a_damaged_file_gives_its_start_and_says_so():
    profile = Profile().add("early")
    profile.flush()
    path = profile.add("late").save()
    os.truncate(path, path.stat().st_size - 5)
    result = backstay("export", "--format", "folded")
    assert result.stdout == "early 1\n"
    assert "backstay.data is damaged: the chunk at byte" in result.stderr
    assert "! The file is damaged" in backstay("report").stdout


def test_corrupt_records_never_crash_a_view():
    profile = Profile().totals(cpu_ms=50, kernel_ms=5, lost_samples=1)
    profile.add(["main", profile.frame("f", "g", step="inferred"), profile.frame()], 2**42)
    sound = profile.add("main h", 2**42 - 1, broken="why").note("note").save().read_bytes()
    views = ["report --by-thread", "report --json --view callers", "report --view top-down"]
    views += ["export -f folded", "export -f svg", "export -f html"]
    generator = random.Random(1)
    for attempt in range(120):
        corrupt = bytearray(sound)
        corrupt[generator.randrange(30, len(sound))] = generator.choice([0, 1, 2, 3, 127, 255])
        Path("backstay.data").write_bytes(corrupt)
        assert backstay(*views[attempt % len(views)].split(), status=None).returncode in (0, 2)


def cut_short_in_main(*flags, build_id=None):
    """Saves a profile whose one frame, in a real program, has no name. Returns its address."""
    Path("prog.c").write_text("int main(void) { return 0; }\n")
    program = build("prog.c", *flags)
    address = int(re.search(r"(\w+) T main$", run("nm", program).stdout, re.MULTILINE)[1], 16) + 1
    if build_id is None:
        build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    profile = Profile()
    profile.add([profile.frame(binary=str(program), build_id=build_id, address=address)])
    profile.save(finished=False)
    return address


def test_a_file_cut_short_is_named_from_the_same_binary():
    cut_short_in_main("-Wl,--build-id")
    result = backstay("export", "--format", "folded")
    assert result.stdout == "main 1\n"
    assert "cut short" in result.stderr
    report = backstay("report", "--caveats").stdout
    assert "! The file is cut short" in report
    assert "taken from this machine's binaries" in report


@pytest.mark.parametrize("linked, recorded", [("sha1", "0123abcd"), ("none", "")])
def test_a_binary_that_may_differ_gives_no_names(linked, recorded):
    address = cut_short_in_main(f"-Wl,--build-id={linked}", build_id=recorded)
    assert folded() == {f"prog+{address:#x}": 1}
    assert "is shown by address" in " ".join(backstay("report", "--caveats").stdout.split())


def test_generated_code_is_named_from_its_map_and_another_boot_is_not():
    Path("perf-1.map").write_text("1000 100 compiled\n")
    profile = Profile()
    generated = profile.frame(binary=str(Path("perf-1.map").resolve()), kind="jit", address=0x1010)
    text = int(re.search(r"(\w+) T schedule\n", Path("/proc/kallsyms").read_text())[1], 16)
    kernel = profile.frame(binary="[kernel]", kind="kernel", build_id="earlier", address=text)
    profile.add([generated, kernel]).save(finished=False)
    assert folded() == {"compiled;[kernel]_[k]": 1}
    assert f"[kernel]+{text:#x}" in backstay("report").stdout
