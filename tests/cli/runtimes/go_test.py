"""Go's stacks, where they go on across a switch between a goroutine's and the system stack."""

import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import PROGRAMS, record, run
from support.chance import likely_hits
from support.go import each_go
from support.ports import Port
from support.running import eventually, is_asleep, run_for
from support.snapshots import emulated_core, functions, snapshot
from support.stacks import BROKEN

MAIN = r"^runtime\.goexit;runtime\.main;main\.main;"
INTO_C = r"main\._Cfunc_\w+;runtime\.cgocall;runtime\.asmcgocall;"
INTO_GO = r"crosscall2;runtime\.cgocallback;(runtime\.cgocallbackg1?;)+\w+;main\.calledBack;"
ROUND_TRIP = INTO_C + r"([^;]+;){2,3}" + INTO_GO
NOT_READ = r"^\[broken: Go's other stack not read\]"
ROOTS = r"^(runtime\.(goexit|mstart|rt0_go|clone|mcall|morestack)|_start|_dl_\w+|\w*clone3?)(;|$)"

# The work, and the callers that the program's source gives it.
CALLERS = {
    r"runtime\.asmcgocall;[^;]+;[^;]+$": MAIN + r"main\.use\w+;" + INTO_C,
    r"time\.now;": MAIN + r"main\.useClock;time\.Now;",
    r"runtime\.copystack": r"^runtime\.goexit;.*;runtime\.morestack;runtime\.newstack;",
    r"main\.spinInGo": rf"{MAIN}main\.useCallbacks;({ROUND_TRIP}){{2}}main\.spinInGo"
    rf"|^\w*clone3?;start_thread;([^;]+;){{3}}{INTO_GO}main\.spinInGo",
}


def build_switches(go="go"):
    for name in ("switches.go", "switches.c"):
        shutil.copy(PROGRAMS / "runtimes" / name, name)
    variables = {"GOFLAGS": "", "GO111MODULE": "off", "CGO_ENABLED": "1", "CC": "gcc"}
    run(go, "build", "-o", "prog", env=os.environ | variables)


@each_go
@pytest.mark.parametrize("is_stripped", [False, True], ids=["named", "stripped"])
def test_callers_are_true_across_every_switch(go, is_stripped):
    build_switches(go)
    if is_stripped:
        run("strip", "prog")
    stacks = record("./prog", "all").without(r"sigtramp|asyncPreempt")
    whole = stacks.without(BROKEN)
    assert whole.total > stacks.total / 2, stacks
    assert not whole.without(ROOTS + r"|^prog\+")
    for work, callers in CALLERS.items():
        found = whole.within(work).without(r"_cgo_sys_thread_start|runtime\.newm|runtime\.rt0_go")
        assert found and not found.without(callers), work
    assert whole.within(r"^\w*clone3?;.*spinInGo") and whole.within(MAIN + ".*spinInGo")
    assert not whole.within(r"^runtime\.goexit;.*;runtime\.schedule(;|$)")


@pytest.mark.plain
def test_the_signal_sampler_crosses_them_too():
    build_switches()
    stacks = record("./prog", "all", flags=["--sampler", "signal"]).without(
        r"sigtramp|asyncPreempt"
    )
    whole = stacks.without(BROKEN)
    assert whole.total > stacks.total / 2, stacks
    for work, callers in CALLERS.items():
        found = whole.within(work).without(r"_cgo_sys_thread_start|runtime\.newm|runtime\.rt0_go")
        assert not found.without(callers), work
    assert whole.within(MAIN + ".*;spin_in_c$")


@pytest.mark.plain
def test_without_holds_such_stacks_are_broken():
    build_switches()
    stacks = record("./prog", "all", flags=["--no-stop"])
    in_c = stacks.within(r";spin_in_c$")
    assert in_c and not in_c.without(NOT_READ + r";runtime\.asmcgocall;")


@each_go
@pytest.mark.plain
def test_shares_agree_with_gos_own_profiler(go):
    build_switches(go)
    stacks = record("./prog", "mixed", "cpu.pprof")
    options = ["-top", "-nodefraction=0", "-sample_index=samples", "-symbolize=none"]
    listing = run("go", "tool", "pprof", *options, "cpu.pprof").stdout
    total = int(re.search(r"Total samples = (\d+)", listing)[1])
    counts = {name: int(n) for n, name in re.findall(r"% +(\d+) +\S+% +(\S+)", listing)}
    for name in ("main.useC", "main.useClock", "main.useHeap", "runtime.gcBgMarkWorker"):
        share = counts.get(name, 1) / total
        least, most = (max(hits, 0.01) / total for hits in likely_hits(total, share))
        ours = stacks.without(BROKEN).share(f";{name}(;|$)")
        lowest, highest = stacks.likely_shares(least)[0], stacks.likely_shares(most)[1]
        assert 0 < ours and lowest <= ours <= highest, (name, share, stacks)


@contextlib.contextmanager
def running(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def stacks_of(*arguments):
    threads = snapshot(*arguments)["threads"]
    return [";".join(reversed(functions(thread))) for thread in threads if thread["whole"]]


@each_go
def test_a_thread_that_is_blocked_in_c_has_its_goroutines_frames(go):
    build_switches(go)
    with running("./prog", "block") as process:
        process.stdout.readline()
        eventually(lambda: is_asleep(process.pid))
        stacks = stacks_of("-p", process.pid)
    expected = rf"{MAIN}main\.useCallbacks;({ROUND_TRIP}){{2}}{INTO_C}.*block_in_c;.*pause$"
    assert any(re.search(expected, stack) for stack in stacks), stacks


def test_so_has_one_that_runs_there():
    build_switches()
    with running("./prog", "spin") as process:
        run_for(process.pid, 0.05)
        expected = rf"{MAIN}main\.useC;{INTO_C}.*spin_in_c$"
        eventually(lambda: any(re.search(expected, s) for s in stacks_of("-p", process.pid)))


@pytest.mark.plain
@pytest.mark.parametrize("machine, goarch", [("aarch64", "arm64"), ("s390x", "s390x")])
def test_so_has_a_core_of_another_machine(machine, goarch):
    emulator = Port(machine).emulator
    if not shutil.which(emulator[0]):
        pytest.skip(f"{emulator[0]} is not installed")
    variables = {"GOFLAGS": "", "CGO_ENABLED": "0", "GOARCH": goarch}
    run("go", "build", "-o", "prog", PROGRAMS / "runtimes/crashes.go", env=os.environ | variables)
    for way, function in [("systemstack", "onSystemStack"), ("mcall", "inScheduler")]:
        emulated_core(emulator, Path("prog").resolve(), way)
        expected = rf"{MAIN}main\.leave;(runtime\.{way};)+main\.{function};main\.fault$"
        stacks = stacks_of("core")
        assert any(re.search(expected, stack) for stack in stacks), stacks
