"""A program may forbid itself the processor's clock, which timed hooks read."""

import platform

import pytest
from support import backstay, build, folded, run

pytestmark = [
    pytest.mark.plain,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="only this clock can be forbidden"),
]

SOURCE = "patch/forbids_clock.c"
CALLS = {
    "seccomp": "SYS_seccomp,SECCOMP_SET_MODE_STRICT,0",
    "strict": "SYS_prctl,PR_SET_SECCOMP,SECCOMP_MODE_STRICT",
    "tsc": "SYS_prctl,PR_SET_TSC,PR_TSC_SIGSEGV",
}
every_hook = pytest.mark.parametrize(
    "hooks, flags", [([], ["--patch"]), (["-finstrument-functions"], [])], ids=["patch", "hooks"]
)


def library(call, *flags):
    return build(SOURCE, "-shared", "-fPIC", f"-DLIBRARY={call}", *flags, output="libforbid.so")


def trace(hooks, flags, *arguments):
    """The program must end well alone, and traced. Returns the caveats, on one line."""
    command = [build(SOURCE, *hooks), *arguments]
    run(*command)
    backstay("trace", *flags, "--", *command)
    assert folded()["main;afterwards"] == 100
    return " ".join(backstay("report", "--caveats").stdout.split())


@every_hook
@pytest.mark.parametrize("call, level", [("seccomp", "-O2"), ("strict", "-O0"), ("tsc", "-O2")])
def test_by_a_librarys_own_system_call(hooks, flags, call, level):
    text = trace(hooks, flags, library(CALLS[call], "-DBARE", level), "plain")
    assert "libforbid.so makes a system call of its own" in text


@every_hook
def test_through_the_c_librarys_own_handle(hooks, flags):
    assert "forbade itself" in trace(hooks, flags, "libc.so.6", "handle")


def test_from_a_library_that_binds_past_the_agent():
    assert "forbade itself" in trace([], ["--patch"], library(CALLS["seccomp"]), "deep")


def test_other_system_calls_of_a_library_cost_no_times():
    text = trace([], ["--patch"], library("SYS_prctl,PR_SET_DUMPABLE,1", "-DBARE"), "plain")
    assert "clock" not in text
    assert "afterwards" in backstay("report", "--view=durations").stdout
