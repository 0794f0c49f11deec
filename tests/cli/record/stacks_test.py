"""Whole, true stacks through all that a program does with its threads, processes and code."""

import os
import shutil
from pathlib import Path

import pytest

from support import PROGRAMS, backstay, build, folded, record, run
from support.running import report

MAIN = r"^_start;[^[]*;main;"


def library(name, frame=64, output=None):
    flags = ["-shared", "-fPIC", f"-DNAME={name}", f"-DFRAME={frame}"]
    return build("record/plugin.c", *flags, output=output or f"{name}.so")


@pytest.mark.parametrize("scene", ["mixed", "thread-exec"])
def test_threads_forks_and_execs(scene):
    stacks = record(build("record/lives.c"), scene)
    assert stacks.share(MAIN + "come_and_go;in_child;burn") > 0.15
    assert stacks.share(MAIN + "after_exec;burn") > 0.15
    assert stacks.share(r"^[^[;]+;[^;]+;in_thread;burn") > 0.15
    assert stacks.share(r"^\[broken.*burn|main;.*in_thread|come_and_go.*after_exec") == 0


def test_workers_that_outlive_the_main_thread():
    assert record(build("record/lives.c"), "orphans").share(r"^[^[].*;in_thread;burn") > 0.9
    assert folded("--thread", "worker").total > 250


@pytest.mark.parametrize("flags", ["-static -Wl,--no-eh-frame-hdr", "-static-pie", "-fuse-ld=lld"])
def test_ways_to_link(flags):
    assert record(build("record/lives.c", *flags.split())).share(MAIN + "burn") > 0.9


@pytest.mark.parametrize("flags", ["-pie", "-static -Wl,--no-eh-frame-hdr"])
def test_no_section_headers(flags):
    program = build("record/lives.c", *flags.split())
    with program.open("r+b") as file:
        for offset, size in (0x28, 8), (0x3C, 4):  # e_shoff; e_shnum and e_shstrndx
            file.seek(offset)
            file.write(bytes(size))
    assert record(program).share(r"^prog\+0x\w+;.*prog\+0x\w+;prog\+0x\w+") > 0.9
    assert report()["trust"]["steps"]["inferred"]["weight"] < 20


@pytest.mark.parametrize("pushed", ["0", "12345"])
def test_a_wrong_row_is_corrected_even_if_it_finds_a_zero(pushed):
    stacks = record(build("record/hidden_push.c", f"-DPUSHED={pushed}"))
    assert stacks.share(MAIN + "pushes_in_secret") > 0.9
    assert report()["trust"]["steps"]["corrected"]["weight"] > 0.9 * stacks.total


def test_the_vdso():
    stacks = record(build("record/clock_polling.c"))
    assert stacks.share(MAIN + r"[^;]*clock_gettime;[^;]*(vdso|clock_gettime)") > 0.5
    assert stacks.share(r"^\[broken") < 0.03


def test_libraries_that_take_turns_at_one_address():
    library("amber", frame=64), library("birch", frame=2000)
    stacks = record(build("record/loader.c"), "keep", "30", *["amber", "birch"] * 8)
    assert stacks.share(MAIN + "amber;burn") > 0.35
    assert stacks.share(MAIN + "birch;burn") > 0.35
    assert stacks.share(r"^\[broken.*burn") == 0


@pytest.mark.parametrize("fate", ["delete", "replace"])
def test_a_library_that_is_gone_as_soon_as_it_is_loaded(fate):
    library("amber"), library("impostor", frame=2000, output="other.so")
    stacks = record(build("record/loader.c"), fate, "300", "amber")
    # Only root can open a deleted file. Others read it from memory, which has no local symbols.
    burn = r"(burn|amber\.so\+0x)" if os.geteuid() else "burn"
    assert stacks.share(MAIN + "amber;" + burn) > 0.9
    assert stacks.share("impostor") == 0


def test_a_program_that_is_overwritten_in_place_keeps_its_names():
    build("record/lives.c", "-g", output="first"), build(
        "record/clock_polling.c", "-g", output="second"
    )
    shutil.copy("first", "prog")
    stacks = record("sh", "-c", "./prog; sleep 0.5; cat second >prog; ./prog")
    assert stacks.share(MAIN + "burn") > 0.35
    assert stacks.share(MAIN + "[^;]*clock_gettime") > 0.3


def test_more_programs_than_stay_open():
    program = build("record/lives.c")
    for number in range(100):
        shutil.copy(program, f"copy{number}")
    stacks = record("sh", "-c", "for each in copy*; do ./$each exec; done; sleep 0.6; ./prog")
    assert stacks.share(MAIN + "after_exec;burn") > 0.4


@pytest.mark.parametrize(
    "kind, expected",
    [("framed", MAIN + "made up;work;burn"), ("bare", r"^\[broken: no frame pointer.*\];made up;")],
)
def test_generated_code(kind, expected):
    perf_map = backstay("record", "--", build("record/generated_code.c"), kind).stdout.strip()
    Path(perf_map).unlink()
    assert folded().share(expected) > 0.9
    assert report()["trust"]["steps"]["frame-pointer"]["weight"] > 250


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
    assert record("./prog").share(r"^runtime\.goexit[^;]*;.*main\.work;main\.recurse") > 0.85


def test_time_in_short_threads_is_reported_as_unseen():
    record(build("record/lives.c"), "brief")
    trust = report()["trust"]
    assert trust["unseen_other_ns"] + trust["unseen_kernel_ns"] > 150e6


@pytest.mark.parametrize("hertz", [200, 999, 5000])
def test_the_frequency_is_kept(hertz):
    stacks = record(build("record/lives.c"), flags=["-F", hertz])
    assert stacks.total == pytest.approx(0.3 * hertz, rel=0.25)
