"""cfi check: its findings, the files that it takes, and the file of known findings."""

import random
import re
from pathlib import Path

import pytest
from support import PROGRAMS, backstay, build, run
from support.cfi import FAULTS, check, faults, faulty_library, system_library


def objdump_address(path, instruction):
    listing = run("objdump", "-d", "--no-show-raw-insn", path).stdout
    return "0x" + re.search(rf"(\w+):\s+{instruction}", listing)[1]


def frame_size_finding(report):
    return next(f for f in report["findings"] if f["function"] == "wrong_frame_size")


def test_each_kind_of_fault_is_found_and_the_rest_is_counted():
    report = check(faulty_library("-nostartfiles"))
    assert faults(report) >= FAULTS
    assert {name for name, _ in faults(report)} == {name for name, _ in FAULTS}
    assert report["functions"] == {"verified": 1, "undecided": 1, "faulty": 4}


@pytest.mark.parametrize("flags", [["-shared", "-nostartfiles"], ["-c"], ["-c", "-gz"]])
def test_a_finding_reads_like_a_compilers(flags):
    path = build(*flags, "-g", "cfi/faults.S", output="faults").name
    lines = (PROGRAMS / "cfi/faults.S").read_text().splitlines()
    number = next(i for i, line in enumerate(lines, 1) if "first instruction with" in line)
    address = objdump_address(path, "movq")
    text = backstay("cfi", "check", path, status=1).stdout
    assert re.search(
        rf"faults.S:{number}: error: in wrong_frame_size \(faults:\S*{address}\): "
        r"the CFI says that the CFA is rsp\+40, but it is rsp\+48 \[wrong-cfa\]\n"
        rf".* \| sub \$0x28, %rsp\n > +{address} \| movq \$0x0, 0x20\(%rsp\)\n",
        text,
    )
    assert text.endswith("in 1 file; functions: 1 verified, 4 faulty, 1 undecided\n")


def test_undecided_functions_are_listed_on_request():
    library = faulty_library()
    assert "not_code" not in backstay("cfi", "check", library, status=1).stdout
    assert (
        "note: in not_code: " in backstay("cfi", "check", "--undecided", library, status=1).stdout
    )
    assert [item["function"] for item in check("--undecided", library)["undecided"]] == ["not_code"]


@pytest.mark.parametrize(
    "compiler, flags",
    [("g++", ["-fPIC", "-ffunction-sections"]), ("g++", ["-fno-pie"]), ("clang++", ["-g"])],
)
def test_compiled_objects_are_verified(compiler, flags):
    Path("switch.cc").write_text(
        "int f(int); thread_local int last;\n"
        "template <int N> [[gnu::noinline]] int pick(int x) { switch (x) {"
        + "".join(f"case {i}: return f({i * i}) + {i} * x;" for i in range(12))
        + "} return last = N; }\n"
        "int both(int x) { return pick<1>(x) + pick<2>(x); }\n"
    )
    for source in ("switch.cc", "cfi/throw.cc"):
        report = check(build("-c", *flags, source, compiler=compiler), status=0)
        assert report["functions"]["verified"] >= 3
        assert report["functions"]["undecided"] == 0


@pytest.mark.parametrize(
    "archiver", [["ar", "rc"], ["ar", "rcT"], ["llvm-ar", "--format=bsd", "rc"]]
)
def test_findings_in_an_archive_name_the_member(archiver):
    Path("sub").mkdir()
    member = build("-c", "cfi/faults.S", output="sub/faults_with_a_long_name.o").name
    build("-c", "cfi/multiply.c", output="sub/odd.o")
    run(*archiver, "lib.a", "odd.o", member, cwd="sub")
    report = check("sub/lib.a")
    assert {finding["file"] for finding in report["findings"]} == {f"sub/lib.a({member})"}
    assert frame_size_finding(report)["section"] == ".text.wrong_frame_size"
    assert frame_size_finding(report)["address"] == objdump_address(f"sub/{member}", "movq")
    assert report["functions"]["verified"] == 2


def test_the_faults_of_the_c_library_are_found_in_its_archive():
    assert {name for name, _ in faults(check(system_library("libc.a")))} >= {
        "__mpn_addmul_1",
        "__mpn_submul_1",
    }


def test_bad_files_are_named_and_the_others_still_checked():
    library = faulty_library()
    image = library.read_bytes()
    Path("text").write_text("hello\n")
    Path("foreign").write_bytes(image[:18] + b"\x08\x00" + image[20:])
    Path("short").write_bytes(image[:2000])
    run("ar", "rc", "cut.a", build("-c", "cfi/faults.S"))
    Path("cut.a").write_bytes(Path("cut.a").read_bytes()[:-100])
    build("-c", "-flto", "cfi/multiply.c", output="slim.o")
    causes = {
        "slim.o": "-ffat-lto-objects",
        "text": "not an ELF file",
        "foreign": "MIPS",
        "short": "truncated",
        "cut.a": "truncated",
        "absent": "No such file",
    }
    result = backstay("cfi", "check", *causes, library, status=2)
    for name, cause in causes.items():
        assert re.search(f"cannot read {name}: .*{cause}", result.stderr)
    assert "wrong_frame_size" in result.stdout
    assert len(check(*causes, library, status=2)["errors"]) == len(causes)


def test_damaged_objects_and_archives_never_crash():
    run("ar", "rc", "lib.a", build("-c", "-g", "cfi/faults.S", output="faults.o"))
    generator = random.Random(1)
    for number in range(400):
        image = bytearray(Path("lib.a" if number % 4 == 0 else "faults.o").read_bytes())
        for _ in range(8):
            image[generator.randrange(len(image))] = generator.choice([0, 1, 8, 127, 255])
        Path(f"{number}.bad").write_bytes(image)
    report = check("--undecided", *Path().glob("*.bad"), status=2)
    assert report["errors"] and report["findings"]


def test_names_cannot_steer_the_terminal():
    build("-c", "cfi/faults.S", output="faults.o")
    run("objcopy", "--redefine-sym", "no_cfi=no\033[2J*/cfi", "faults.o")
    for arguments in (["check", "faults.o"], ["suggest", "faults.o", "0x1"]):
        text = backstay("cfi", *arguments, status=None).stdout
        assert "[2J" in text and "\033" not in text


@pytest.mark.parametrize("flags", [[], ["-s", "-Wl,--version-script=hide"]])
def test_known_findings_outlast_a_rebuild_that_moves_them(flags):
    Path("hide").write_text("{ local: *; };")
    before = faulty_library(*flags, output="libfaults.so.1.0")
    backstay("cfi", "check", "--write-known", "known", before)
    after = faulty_library(*flags, "-DPADDING=64", output="libfaults.so.1.1")
    addresses = [{f["address"] for f in check(path)["findings"]} for path in (before, after)]
    assert addresses[0] != addresses[1]
    assert backstay("cfi", "check", "--known", "known", after).stderr == ""


def test_only_new_findings_fail_and_stale_entries_are_mentioned():
    library = faulty_library()
    backstay("cfi", "check", "--write-known", "known", library)
    text = Path("known").read_text().replace("no_cfi", "ns::gone")
    Path("known").write_text(text + "other.so: missing: elsewhere\n")
    assert faults(check("--known", "known", library)) == {("no_cfi", "missing")}
    assert re.fullmatch(
        r"backstay: known:2: no longer occurs: libfaults.so: missing: ns::gone\n",
        backstay("cfi", "check", "--known", "known", library, status=1).stderr,
    )


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_known_findings_may_be_edited_by_hand(line_end):
    library = faulty_library()
    lines = [
        f" \tlibfaults.so :{kind.upper()}:  {name} # why" for name, kind in faults(check(library))
    ]
    Path("known").write_bytes(("\ufeff" + (line_end * 2).join(lines)).encode())
    assert check("--known", "known", library, status=0)["known"] == len(lines)
    Path("known").write_bytes(line_end.join(["# note", "", "libfaults.so: odd: no_cfi"]).encode())
    result = backstay("cfi", "check", "--known", "known", library, status=2)
    assert "known:3: expected FILE: KIND: FUNCTION" in result.stderr


def test_an_incomplete_run_does_not_replace_the_known_findings():
    Path("known").write_text("precious")
    backstay("cfi", "check", "--write-known", "known", faulty_library(), "absent", status=2)
    assert Path("known").read_text() == "precious"


def test_known_findings_never_replace_a_binary():
    library = faulty_library()
    original = library.read_bytes()
    backstay("cfi", "check", "--write-known", library, library, status=2)
    assert library.read_bytes() == original


def test_a_thin_archive_may_include_an_ordinary_one():
    run("ar", "rc", "inner.a", build("-c", "cfi/faults.S", output="faults.o"))
    run("ar", "rcT", "outer.a", "inner.a")
    assert {finding["file"] for finding in check("outer.a")["findings"]} == {"inner.a(faults.o)"}
