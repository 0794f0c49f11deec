"""CPython's frames. The truth is Python's own: its frames, hooks, tables of lines and headers."""

import contextlib
import functools
import json
import os
import platform
import subprocess
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import BUILD, PROGRAMS, backstay, build, record, run
from support.running import eventually, is_asleep, report
from support.runtimes import installations
from support.snapshots import snapshot

HERE = PROGRAMS / "runtimes"
UNSOUND = "runtime's frames half-built or changed"
SCENES = """names constructor decorator generators thrown coroutines traced foreign_letters
    odd_lines renamed recursion""".split()

each_python = pytest.mark.parametrize("python", installations("python", "python3"))


@functools.cache
def facts_of(python):
    script = "import sys, sysconfig as s; print(sys.version_info.minor, s.get_path('include'))\n"
    script += "print(*s.get_config_vars('LIBDIR', 'LDVERSION'), sys.prefix)"
    minor, headers, libraries, version, home = run(python, "-c", script).stdout.split()
    link = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", f"-lpython{version}"]
    return SimpleNamespace(minor=int(minor), headers=headers, link=link, home=home)


@contextlib.contextmanager
def asleep(*command, **options):
    """Gives the ID of a program that prints a line and then waits for input, and that line."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes, **options) as process:
        line = process.stdout.readline()
        assert line
        eventually(lambda: is_asleep(process.pid))
        yield process.pid, line


def calls_of(thread):
    """From the leaf on. Their binary is their source."""
    frames = [frame for frame in thread["frames"] if frame["binary"] == frame["file"]]
    return [[frame["function"], frame["file"], frame["line"]] for frame in frames]


def names_of(thread):
    return [function for function, _, _ in calls_of(thread)]


def assert_true_threads(python, threads, truths):
    """Threads are told apart by their stacks, since a program may know them by other IDs."""
    assert all(thread["whole"] for thread in threads)
    stacks = [calls_of(thread) for thread in threads]
    for call in (call for calls in stacks for call in calls if facts_of(python).minor == 10):
        call[0] = call[0].rpartition(".")[2]
    for truth in truths.values():
        assert truth in stacks


@each_python
def test_sleeping_threads_have_pythons_own_stacks(python):
    with asleep(python, "-I", HERE / "scenes.py", *SCENES) as (pid, line):
        live = snapshot("-p", pid)["threads"]
        run("gdb", "-nx", "-batch", "-readnever", "-p", pid, "-ex", "gcore core")
    for threads in live, snapshot("core")["threads"]:
        assert_true_threads(python, threads, json.loads(line))
        names = {name for thread in threads for name in names_of(thread)}
        assert names >= {  # of which 3.10's own frames do not tell
            "Outer.Inner.__init__",
            "Outer.method",
            "Outer.method.<locals>.<lambda>",
            "generators.<locals>.<genexpr>",
            "coroutines.<locals>.items",
            "Thread._bootstrap",
        }


@each_python
def test_threads_are_found_in_a_pid_namespace(python):
    unshare = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("this user may not make a PID namespace")
    with asleep(*unshare, python, "-I", HERE / "scenes.py", "names", "thrown") as (parent, line):
        pid = int(Path(f"/proc/{parent}/task/{parent}/children").read_text())
        eventually(lambda: is_asleep(pid))
        assert_true_threads(python, snapshot("-p", pid)["threads"], json.loads(line))


@each_python
def test_a_greenlet_has_its_own_frames(python):
    if run(python, "-I", "-c", "import greenlet", status=None).returncode:
        pytest.skip("greenlet is not installed")
    with asleep(python, "-I", HERE / "scenes.py", "greenlets") as (pid, line):
        assert_true_threads(python, snapshot("-p", pid)["threads"], json.loads(line))


@each_python
@pytest.mark.parametrize("flags", [[], ["-DMOVE_RUNTIME"]], ids=["types moved", "runtime moved"])
def test_embedded_interpreters_nest_in_order(python, flags):
    facts = facts_of(python)
    program = build("runtimes/embed_python.c", f"-I{facts.headers}", *flags, *facts.link)
    inner = "import os\ndef inner(): os.write(1, b'ready\\n'), os.read(0, 1)\ninner()"
    outer = f"def outer(): nest({inner!r})\nouter()"
    with asleep(program, outer, env={**os.environ, "PYTHONHOME": facts.home}) as (pid, _):
        [thread] = snapshot("-p", pid)["threads"]
    expected = ["inner", "<module>", "nest", "outer", "<module>", "main"]
    assert [f["function"] for f in thread["frames"] if f["function"] in expected] == expected
    assert thread["whole"]


@each_python
def test_a_stack_that_is_too_deep_keeps_its_innermost_calls(python):
    if facts_of(python).minor == 10:
        pytest.skip("its calls are on the machine's stack, which would overflow")
    with asleep(python, "-I", HERE / "scenes.py", "abyss") as (pid, _):
        deep = snapshot("-p", pid)["threads"][1]
    assert deep["broken"]["reason"] == "too many frames"
    assert names_of(deep)[:20000] == ["rest"] + ["recursion"] * 19999


def layout_of(python):
    return run(BUILD / "tests/python_offsets", python).stdout


@each_python
def test_layout_is_that_of_the_headers(python):
    flags = [
        "-fsyntax-only",
        f"-I{facts_of(python).headers}",
        "-include",
        HERE / "python_headers.h",
    ]
    run("gcc", *flags, "-x", "c", "-", input=layout_of(python))


@each_python
def test_each_instruction_has_pythons_own_line(python):
    lines = run(python, "-I", HERE / "line_tables.py").stdout.splitlines()
    found = run(BUILD / "tests/python_lines", input="\n".join(lines[::2])).stdout.splitlines()
    assert len(found) > 200
    assert [line.strip() for line in found] == lines[1::2]


@each_python
@pytest.mark.parametrize("how", ["nothing", "cycle", "cut", "wild", "no_code"])
def test_a_spoiled_frame_breaks_the_stack(python, how):
    offsets = {10: ("32", "24"), 11: ("32", "48")}.get(facts_of(python).minor, ("0", "8"))
    with asleep(python, "-I", "-S", HERE / "scribble.py", how, *offsets) as (pid, _):
        [thread] = snapshot("-p", pid)["threads"]
    if how == "nothing":
        assert thread["whole"] and names_of(thread) == ["inner", "outer", "<module>"]
    else:
        assert (thread["broken"]["reason"], names_of(thread)) == (UNSOUND, [])


@pytest.mark.parametrize(
    "flags, obstacle",
    [
        ([], "Python 3.9 is older than 3.10"),
        (["-DVERSION=0x030f00f0"], "Python 3.15 is newer than 3.14"),
        (["-DVERSION=0x030e00b1"], "Python 3.14 is an alpha or beta release"),
        (["-DVERSION=0x030d00f0"], "Python 3.13 does not publish its offsets in the usual way"),
        (["-DVERSION=0x030b00f0"], "Python 3.11 is built with an unusual layout of objects"),
    ],
)
def test_an_unknown_build_keeps_its_native_stack(flags, obstacle):
    with asleep(build("runtimes/fake_python.c", "-rdynamic", "-w", *flags)) as (pid, _):
        result = backstay("stack", "-p", pid)
    assert (result.stdout + result.stderr).count(obstacle) == 1
    assert "_PyEval_EvalFrameDefault" in result.stdout and "broken" not in result.stdout


@each_python
@pytest.mark.plain
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the stepper is for x86-64")
def test_no_instruction_has_a_false_stack(python):
    script = [python, "-I", "-S", HERE / "entries.py"]
    truths = {tuple(line.split()) for line in run(*script, "truth").stdout.splitlines()}
    steps = run(BUILD / "tests/step_and_glimpse", *script, "step").stdout.splitlines()
    endings, seen = Counter(), set()
    for _, ending, *calls in (step.split("\t") for step in steps):
        endings[ending] += 1
        if not ending:
            names, _, depths = zip(*(call.split(":") for call in calls))
            seen.add(tuple(name.rpartition(".")[2] for name in names))
            places = dict(zip(names, map(int, depths)))
            assert places.get("callback", 1e9) > places.get("enter_all", 0), "C calls it"
            assert places["<module>"] == int(steps[0].split("\t")[2].split(":")[2])
    assert seen == truths
    assert set(endings) <= {"", UNSOUND} and endings[UNSOUND] < len(steps) / 200


def made_callers_of(function):
    """The name, file and line of those that programs/runtimes/churn.py makes."""
    rows = report("--function", function, "--by", "line")["functions"]
    return {row["name"] for row in rows if row["name"].startswith("made_")}


@each_python
@pytest.mark.plain
@pytest.mark.parametrize("sampler", ["perf", "signal"])
def test_a_function_never_gets_the_name_of_one_that_was_dropped(python, sampler):
    backstay("record", "--sampler", sampler, "--", python, "-I", "-S", HERE / "churn.py", 10000)
    assert made_callers_of("even") == {"made_0 (file_0:2)"}
    others = {"made_1 (file_0:2)", "made_0 (file_1:2)", "made_0 (file_0:3)"}
    assert set() < made_callers_of("odd") <= others


@each_python
@pytest.mark.plain
def test_threads_forks_start_and_end_are_whole(python):
    stacks = record(python, "-I", HERE / "lives.py").without(
        r"^\[broken: (?!runtime's frames half)"
    )
    stacks.assert_at_least(r"^(?!\[broken)", 0.995)
    for callers in r"Thread\.run_\[py\];.*\bin_thread", r"<module>_\[py\];.*\bin_child":
        work = callers.rpartition("*")[2]
        assert stacks.weight(work) == stacks.weight(callers) > 0
    assert not stacks.within(";in_thread.*;in_child|;in_child.*;in_thread|<module>.*;in_thread")
