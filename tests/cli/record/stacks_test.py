"""Whole, true stacks through all that a program does with its threads, processes and code."""

import os
import shutil
from pathlib import Path

import pytest

from support import PROGRAMS, backstay, build, record, run, sampled
from support.running import report
from support.stacks import BROKEN, MAIN, THREAD


def weight_stepped_by(step):
    return report()["trust"]["steps"][step]["weight"]


def library(name, frame=64, output=None):
    flags = ["-shared", "-fPIC", f"-DNAME={name}", f"-DFRAME={frame}"]
    return build("record/plugin.c", *flags, output=output or f"{name}.so")


@pytest.mark.parametrize("scene", ["mixed", "thread-exec"])
def test_threads_forks_and_execs(scene):
    stacks = record(build("record/lives.c"), scene)
    stacks.assert_weight(MAIN + "come_and_go;in_child;burn", 160)
    stacks.assert_weight(MAIN + "after_exec;burn", 160)
    stacks.assert_weight(THREAD + "in_thread;burn", 160)
    assert stacks.share(r"^\[broken.*burn|main;.*in_thread|come_and_go.*after_exec") == 0


def test_workers_that_outlive_the_main_thread():
    record(build("record/lives.c"), "orphans").assert_callers(THREAD + "in_thread;")
    sampled("--thread", "worker").assert_weight(";burn", 300)


@pytest.mark.parametrize("flags", ["-static -Wl,--no-eh-frame-hdr", "-static-pie", "-fuse-ld=lld"])
def test_ways_to_link(flags):
    record(build("record/lives.c", *flags.split())).assert_callers(MAIN)


@pytest.mark.parametrize("flags", ["-pie", "-static -Wl,--no-eh-frame-hdr"])
def test_no_section_headers(flags):
    program = build("record/lives.c", *flags.split())
    with program.open("r+b") as file:
        for offset, size in (0x28, 8), (0x3C, 4):  # e_shoff; e_shnum and e_shstrndx
            file.seek(offset)
            file.write(bytes(size))
    stacks = record(program)
    stacks.assert_at_least(r"^prog\+0x\w+;.*prog\+0x\w+;prog\+0x\w+", 0.9)
    assert weight_stepped_by("inferred") < 0.2 * stacks.total


@pytest.mark.parametrize("pushed", ["0", "12345"])
def test_a_wrong_row_is_corrected_even_if_it_finds_a_zero(pushed):
    stacks = record(build("record/hidden_push.c", f"-DPUSHED={pushed}"))
    stacks.assert_callers(MAIN, "pushes_in_secret")
    assert weight_stepped_by("corrected") > 0.9 * stacks.weight("pushes_in_secret")


def test_the_vdso():
    stacks = record(build("record/clock_polling.c"))
    stacks.assert_at_least(MAIN + r"[^;]*clock_gettime;[^;]*(vdso|clock_gettime)", 0.6)
    stacks.within("vdso|clock_gettime").assert_at_least(MAIN, 0.995)


def test_libraries_that_take_turns_at_one_address():
    library("amber", frame=64), library("birch", frame=2000)
    stacks = record(build("record/loader.c"), "keep", "30", *["amber", "birch"] * 8)
    stacks.assert_weight(MAIN + "amber;burn", 240)
    stacks.assert_weight(MAIN + "birch;burn", 240)
    assert stacks.weight(BROKEN + ".*burn") == 0


@pytest.mark.parametrize("fate", ["delete", "replace"])
def test_a_library_that_is_gone_as_soon_as_it_is_loaded(fate):
    library("amber"), library("impostor", frame=2000, output="other.so")
    stacks = record(build("record/loader.c"), fate, "300", "amber")
    # Only root can open a deleted file. Others read it from memory, which has no local symbols.
    burn = r"(burn|amber\.so\+0x)" if os.geteuid() else "burn"
    stacks.assert_weight(MAIN + "amber;" + burn, 300)
    assert stacks.share("impostor") == 0


def test_a_program_that_is_overwritten_in_place_keeps_its_names():
    build("record/lives.c", "-g", output="first"), build(
        "record/clock_polling.c", "-g", output="second"
    )
    shutil.copy("first", "prog")
    stacks = record("sh", "-c", "./prog; sleep 0.5; cat second >prog; ./prog")
    stacks.assert_weight(MAIN + "burn", 300)
    stacks.assert_weight(MAIN + "[^;]*clock_gettime", 300)


def test_more_programs_than_stay_open():
    program = build("record/lives.c")
    for number in range(100):
        shutil.copy(program, f"copy{number}")
    stacks = record("sh", "-c", "for each in copy*; do ./$each exec; done; sleep 0.6; ./prog")
    stacks.assert_weight(MAIN + "after_exec;burn", 800)


@pytest.mark.parametrize("kind", ["framed", "bare"])
def test_generated_code(kind):
    perf_map = backstay("record", "--", build("record/generated_code.c"), kind).stdout.strip()
    Path(perf_map).unlink()
    stacks = sampled()
    stacks.assert_callers(MAIN + "made up;work;")
    assert weight_stepped_by("inferred") >= stacks.weight(MAIN + "made up;work;")


@pytest.mark.parametrize("flags", ["", "-s -w"])
def test_goroutines(flags):
    environment = {**os.environ, "CGO_ENABLED": "0", "GO111MODULE": "off"}
    run(
        "go",
        "build",
        f"-ldflags={flags}",
        "-o",
        "prog",
        PROGRAMS / "record/goroutines.go",
        env=environment,
    )
    recursing = record("./prog").within(r"main\.recurse")
    recursing.assert_at_least(r"^runtime\.goexit[^;]*;.*main\.work;main\.recurse", 0.98)


@pytest.mark.parametrize("sampler", ["perf", "signal"])
def test_time_in_short_threads_is_reported_as_unseen(sampler):
    """They take 200 ms. How much of that is sampled is a matter of chance."""
    stacks = record(build("record/lives.c"), "brief", flags=["--sampler", sampler])
    trust = report()["trust"]
    unseen_ms = (trust["unseen_other_ns"] + trust["unseen_kernel_ns"]) / 1e6
    assert unseen_ms > 0 and stacks.total + stacks.lost + unseen_ms > 195
    assert any("in its first period" in caveat["text"] for caveat in trust["caveats"])


@pytest.mark.parametrize("hertz", [400, 999, 5000])
def test_the_frequency_is_kept(hertz):
    record(build("record/lives.c"), flags=["-F", hertz]).assert_weight(";burn", 0.3 * hertz)
