"""The library, the recorder and the tracer get through the same hard frames."""

import re

import pytest

from cli.trace.trace_test import INSTRUMENT
from support import ROOT, backstay, run
from support.ports import Port

SCALABLE = ["library/aarch64/scalable_frames.c", "-march=armv8-a+sve", f"-I{ROOT / 'include'}"]
SCALED_CALLS = ["main", "holds_vectors", "allocates", "saves_vectors", "leaf"]


def walking(port):
    folder = port.folder / "src/lib"
    linked = [f"-L{folder}", "-lbackstay", f"-Wl,-rpath,{folder}"]
    return ["-DWALK", f"-I{ROOT / 'include'}", *linked]


def traced_by_rules(port, program):
    stacks = port.profile("trace", program)
    assert "searching the stack" not in backstay("report", "--caveats").stdout
    return stacks


def assert_always_under(stacks, leaf, callers):
    """Every stack that has the leaf is whole, and there are some."""
    found = [stack for stack in stacks if leaf in stack.split(";")]
    assert found and all(re.match(f"_start;[^[]*;{callers};{leaf}", stack) for stack in found)


def build_binding(port, *flags):
    """On aarch64, the CFI of glibc 2.36's resolver leaves out what the PLT has pushed."""
    library = port.build("trace/binding.c", "-DLIBRARY", "-shared", "-fPIC", output="libbound.so")
    return port.build("trace/binding.c", library, "-Wl,-z,lazy", *flags)


def test_lazy_binding_in_the_library(port):
    assert port.run(build_binding(port, *walking(port))).stdout == "whole, under main\n"


def test_lazy_binding_in_the_recorder(port):
    stacks = port.profile("record", build_binding(port, "-DMILLISECONDS=100"))
    assert_always_under(stacks, "on_signal", "main;step;.*")


def test_lazy_binding_in_the_tracer(port):
    stacks = traced_by_rules(port, build_binding(port, INSTRUMENT))
    assert stacks == {"main": 1, "main;step": 1, "main;step;on_signal": 1}


def build_scalable(port, *flags, **options):
    program = port.build(*SCALABLE, *flags, **options)
    assert "DW_OP_bregx: 46" in run("readelf", "--debug-dump=frames", program).stdout
    return program


@pytest.mark.parametrize(
    "compiler, flag",
    [
        ("gcc", "-O2"),
        ("gcc", "-O0"),
        ("gcc", "-fomit-frame-pointer"),
        ("clang", "-fomit-frame-pointer"),
    ],
)
def test_scalable_frames_in_the_library(compiler, flag):
    """With GCC 12, the rule for a return address goes stale once vectors are saved below it."""
    port = Port("aarch64")
    program = build_scalable(port, flag, *walking(port), compiler=compiler)
    assert port.run(program).stdout == "passed\n" * 6


def test_scalable_frames_in_the_recorder():
    port = Port("aarch64")
    stacks = port.profile("record", build_scalable(port), 50)
    assert_always_under(stacks, "leaf", ";".join(SCALED_CALLS[:-1]))


@pytest.mark.parametrize("hook", [INSTRUMENT, "-pg", "-fpatchable-function-entry=3"])
def test_scalable_frames_in_the_tracer(hook):
    port = Port("aarch64")
    stacks = traced_by_rules(port, build_scalable(port, hook, "-D__NO_INLINE__"))
    assert stacks == {";".join(SCALED_CALLS[: n + 1]): c for n, c in enumerate([1, 3, 6, 6, 6])}
