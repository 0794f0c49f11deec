"""Stacks through code that no file backs, or whose mapping does not say which file does."""

import re
import subprocess
import zipfile
from pathlib import Path

import pytest

from support import backstay, build, record, run, sampled
from support.stacks import BROKEN, MAIN

PAGE = 4096
ZIP_HEADER = 30
FRAMED = ["-fno-omit-frame-pointer", "-fno-optimize-sibling-calls", "-mno-red-zone"]


def rewriting(turns, **options):
    return record(build("record/rewritten_code.c", *FRAMED), *turns.split(), **options)


@pytest.mark.parametrize("sampler", ["perf", "signal"])
def test_a_leaf_without_a_frame_keeps_its_caller(sampler):
    stacks = rewriting("1 0 direct", flags=["--sampler", sampler])
    stacks.assert_at_least(MAIN + r"run_small;\[jit\]", 0.8)
    assert stacks.weight(r"main;\[jit\]") == 0, stacks


def test_a_direct_call_leads_to_generated_code_by_a_patch():
    rewriting("1 0 hooked").assert_at_least(MAIN + r"\[jit\]", 0.8)


def test_a_stale_address_in_code_that_stays_does_not_break_its_stacks():
    rewriting("0 1 stale").assert_at_least(MAIN + r"run_stale;\[jit\]", 0.5)


def whole_and_true(turns):
    """Fails if a whole stack is false."""
    stacks = rewriting(turns).within(r"\[jit\]")
    whole = stacks.without(BROKEN)
    assert stacks.total > 0
    assert whole.weight(MAIN + r"run_(small|large|stale);\[jit\]") == whole.total, stacks
    return whole


@pytest.mark.parametrize("turns", ["40 40 indirect", "20 999 indirect", "1 50 direct"])
def test_rewritten_code_keeps_some_stacks_and_gives_no_false_one(turns):
    assert whole_and_true(turns).total > 0


@pytest.mark.parametrize("turns", ["1 1 indirect", "1 1 stale", "50 1 stale"])
def test_code_that_is_swapped_between_readings_gives_no_false_stack(turns):
    whole_and_true(turns)


def text_mover():
    library = build("record/moved_text.c", "-shared", "-fPIC", "-DLIBRARY", output="libmoved.so")
    return build("record/moved_text.c", "-Wl,--no-as-needed", Path(library).resolve())


@pytest.mark.parametrize("way", ["moved", "filled"])
def test_text_in_anonymous_memory_is_its_files(way):
    record(text_mover(), way).assert_callers(MAIN + "in_library;")


def test_text_that_was_moved_before_attaching():
    with subprocess.Popen([text_mover(), "moved", "60000"], stdout=subprocess.PIPE) as program:
        try:
            program.stdout.readline()
            backstay("record", "-p", str(program.pid), "--duration", "0.3")
        finally:
            program.kill()
    sampled().assert_callers(MAIN + "in_library;")


def test_a_program_that_is_unpacked_into_memory():
    program = build("record/hot_text.c", "-fPIE", "-pie", "-rdynamic", output="packed")
    stacks = record(build("record/unpacker.c", "-static"), program)
    stacks.assert_at_least(MAIN + r"hot;prog\[unpacked\]\+0x", 0.8)


def store_library(archive, name):
    """Returns where its function is in the archive. The library starts at a page, as in an APK."""
    flags = ["-shared", "-fPIC", f"-DNAME={name}"]
    library = build("record/from_archive.c", *flags, output=f"{name}.so")
    listing = run("objdump", "-dF", library).stdout
    offset = int(re.search(rf"<{name}> \(File Offset: (\w+)\)", listing)[1], 16)
    member = zipfile.ZipInfo(f"lib/{name}.so")
    header_end = archive.fp.tell() + ZIP_HEADER + len(member.filename)
    member.extra = bytes(-header_end % PAGE)
    archive.writestr(member, Path(library).read_bytes())
    return str(header_end + len(member.extra) + offset)


def test_libraries_inside_an_archive():
    with zipfile.ZipFile("app.zip", "w") as archive:
        archive.comment = b"PK\5\6 is how the last record starts"
        offsets = [store_library(archive, name) for name in ("first", "second")]
    stacks = record(build("record/from_archive.c"), "app.zip", *offsets)
    stacks.assert_weight(MAIN + "first;work;burn", 150)
    stacks.assert_weight(MAIN + "second;work;burn", 150)
