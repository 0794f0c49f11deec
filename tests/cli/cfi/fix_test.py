"""cfi fix: the copy runs as before, and other tools unwind it."""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest
from support import backstay, build, run
from support.cfi import check, faulty_library, system_library

LAYOUTS = {
    "pie": [],
    "fixed-address": ["-no-pie"],
    "static": ["-static"],
    "static-pie": ["-static-pie"],
    "lld": ["-fuse-ld=lld"],
    "gold": ["-fuse-ld=gold"],
    "no-header": ["-Wl,--no-eh-frame-hdr"],
    "large-pages": ["-Wl,-z,max-page-size=0x200000,-z,noseparate-code"],
}


def fix(path, output="fixed", *flags, **options):
    return backstay("cfi", "fix", path, "-o", output, *flags, **options).stderr


def backtracer(*flags):
    return build("cfi/backtrace.c", "cfi/faults.S", *flags)


def complaints(path):
    result = run("eu-elflint", "--gnu-ld", path, status=None)
    return set(re.sub(r"\d+", "N", result.stdout).splitlines())


def fixed_system_library(name):
    Path("lib").mkdir()
    fix(system_library(name), f"lib/{name}")
    assert complaints(f"lib/{name}") <= complaints(system_library(name))
    return {**os.environ, "LD_LIBRARY_PATH": str(Path("lib").resolve())}


@pytest.mark.plain
@pytest.mark.parametrize("layout", LAYOUTS)
def test_libgcc_unwinds_the_copy_also_after_stripping(layout):
    program = backtracer(*LAYOUTS[layout])
    assert run(program).stdout == "0\n"
    fix(program)
    assert run("./fixed").stdout == "2\n"
    assert complaints("fixed") <= complaints(program)
    assert run("readelf", "-n", "fixed").stdout == run("readelf", "-n", program).stdout
    for tool in ("strip", "eu-strip", "llvm-strip"):
        if run(tool, "-o", tool, program, status=None).returncode:
            continue  # LLVM 14 cannot strip any static executable from GNU ld
        assert run(tool, "-o", tool, "fixed").stderr == ""
        assert run(f"./{tool}").stdout == "2\n"


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_libunwind_unwinds_a_fixed_library_also_after_stripping(linker):
    library = faulty_library(f"-fuse-ld={linker}")
    program = build("-DWITH_LIBUNWIND", "cfi/backtrace.c", str(library), "-lunwind")
    fix(library.rename("original"), library)
    assert run(program).stdout == "2\n"
    run("strip", library)
    assert run(program).stdout == "2\n"


def test_libunwind_passes_a_private_routine_that_overwrites_the_frame_pointer():
    Path("private.s").write_text(
        """
        .globl no_cfi, wrong_frame_size
        no_cfi: wrong_frame_size: push %rbp; push %rax; call routine; pop %rax; pop %rbp; ret
        routine: mov $1, %ebp; call *%rdi; ret
        .section .note.GNU-stack
        """
    )
    fix(build("-DWITH_LIBUNWIND", "cfi/backtrace.c", "private.s", "-lunwind"))
    assert run("./fixed").stdout == "2\n"


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_a_file_without_section_headers_is_fixed(flags):
    run("eu-strip", "--strip-sections", "-o", "bare", backtracer(*flags))
    assert "no section headers" in fix("bare")
    assert run("./fixed").stdout == "2\n"


def test_rows_from_debug_frame_reach_the_new_table():
    fix(backtracer("-g", "-fno-asynchronous-unwind-tables"))
    assert run("./fixed").stdout == "2\n"


@pytest.mark.parametrize("tool", [["eu-stack", "-p"], ["gdb", "-nx", "-batch", "-ex", "bt", "-p"]])
def test_debuggers_unwind_the_copy(tool):
    fix(backtracer())
    with subprocess.Popen(["./fixed", "wait"], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            stack = run(*tool, process.pid).stdout
        finally:
            process.kill()
    assert re.search(r"wrong_frame_size.*\n.*between.*\n.*no_cfi.*\n.*main", stack)


@pytest.mark.parametrize("layout", ["pie", "fixed-address", "static"])
def test_a_corrected_function_still_runs_its_destructors(layout):
    program = build("-DWRONG_CFI", "cfi/throw.cc", *LAYOUTS[layout], compiler="g++")
    assert "caught" not in run(program, status=None).stdout
    assert "corrected with_cleanup" in fix(program, "fixed", "--verbose")
    assert run("./fixed").stdout == "destroyed\ncaught\n"


def test_exceptions_pass_through_a_fixed_standard_library():
    environment = fixed_system_library("libstdc++.so.6")
    program = build("cfi/throw.cc", compiler="g++")
    assert environment["LD_LIBRARY_PATH"] in run("ldd", program, env=environment).stdout
    assert run(program, env=environment).stdout == "destroyed\ncaught\n"


def whole_share_in_perf(program, environment):
    perf = ["perf", "--buildid-dir", Path("cache").resolve()]
    sampling = ["-e", "cpu-clock:u", "-F", "999", "--call-graph", "dwarf,32768", "-operf.data"]
    sampling.append("--user-callchains")
    recording = run(*perf, "record", *sampling, program, env=environment, status=None)
    if recording.returncode:
        pytest.skip(f"perf cannot record here: {recording.stderr}")
    stacks = run(*perf, "script", "-iperf.data", "--no-inline", "-F", "ip,sym").stdout.split("\n\n")
    stacks = [stack for stack in stacks if "__gmp" in stack]
    return sum(" main\n" in stack for stack in stacks) / len(stacks)


@pytest.mark.plain
def test_perf_gets_whole_stacks_from_a_fixed_gmp():
    program = build("cfi/multiply.c", "-lgmp")
    environment = fixed_system_library("libgmp.so.10")
    assert run(program, env=environment).stdout == run(program).stdout
    assert whole_share_in_perf(program, None) < 0.5
    run("perf", "--buildid-dir", Path("cache").resolve(), "buildid-cache", "-u", "lib/libgmp.so.10")
    assert whole_share_in_perf(program, environment) > 0.98


@pytest.mark.plain
def test_gdb_gets_whole_stacks_from_a_fixed_gmp():
    program = build("cfi/multiply.c", "-lgmp")
    steps = [
        "break main",
        "run",
        "break __gmpz_mul",
        "continue",
        "break __gmpn_sqr_basecase",
        "continue",
        "delete",
    ] + ["stepi 101", "bt"] * 20
    gdb = ["gdb", "-nx", "-batch", *(f"-ex={step}" for step in steps), program]
    environment = fixed_system_library("libgmp.so.10")
    before, after = (run(*gdb, env=choice).stdout for choice in (None, environment))
    invented_frame = r"(?m)in \?\? \(\)$"
    assert re.search(invented_frame, before) and not re.search(invented_frame, after)
    assert len(re.findall(r"__gmpz_mul .*\n#\d+ .* main \(", after)) == 20


def test_it_says_what_it_did_and_leaves_nothing_to_find():
    library = faulty_library()
    library.chmod(0o750)
    original = library.read_bytes()
    Path("fixed").write_text("older")
    words = fix(library, "fixed", "--verbose")
    for part in ("added no_cfi", "corrected wrong_frame_size", "left not_code undecided"):
        assert part in words
    assert "3 corrected" in words
    assert library.read_bytes() == original
    assert Path("fixed").stat().st_mode & 0o777 == 0o750
    assert check("fixed", status=0)["functions"]["verified"] >= 5
    assert " 0 added, 0 corrected" in fix("fixed", "again")


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_the_input_is_never_the_output(link):
    library = faulty_library()
    original = library.read_bytes()
    if link:
        link(library, "other")
    assert "same file" in fix(library, "other" if link else library.name, status=2)
    assert library.read_bytes() == original


def test_objects_and_archives_are_refused_with_the_remedy():
    run("ar", "rcT", "lib.a", build("-c", "cfi/faults.S", output="faults.o"))
    assert "cfi suggest" in fix("faults.o", status=2)
    assert "linked into" in fix("lib.a", status=2)
    assert not list(Path().glob("fixed*"))


def test_damaged_headers_never_crash():
    original = faulty_library().read_bytes()
    generator = random.Random(1)
    places = [*range(16, 800), *range(len(original) - 1600, len(original))]
    statuses = set()
    for _ in range(60):
        image = bytearray(original)
        for place in generator.sample(places, 12):
            image[place] = generator.choice([0, 1, 8, 127, 255])
        Path("damaged").write_bytes(image)
        statuses.add(backstay("cfi", "fix", "damaged", "-o", "fixed", status=None).returncode)
    assert statuses == {0, 2}
