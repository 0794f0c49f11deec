"""Java's frames. The truth is Java's own traces, or the names of a program's methods."""

import contextlib
import json
import os
import random
import re
import resource
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

from support import PROGRAMS, backstay, folded, record, run
from support.running import eventually, is_asleep, recording
from support.runtimes import installations
from support.snapshots import allow_cores, snapshot
from support.stacks import BROKEN

pytestmark = pytest.mark.parametrize("java", installations("java"))

SCENES = ["inlined", "osr", "deoptimized", "jni", "unicode", "handle", "reflection", "deep"]
SMALL = ["-Xmx16m", "-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=8m", "-Xss512k"]
DIAGNOSTIC = "-XX:+UnlockDiagnosticVMOptions"


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """Gives the command for a class of tests/programs/runtimes."""
    folder, sources = tmp_path_factory.mktemp("java"), PROGRAMS / "runtimes"
    headers = Path("/usr/bin/javac").resolve().parents[1] / "include"
    quick = ["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"]
    run("/usr/bin/javac", *quick, "-encoding", "UTF-8", "-d", folder, *sources.glob("*.java"))
    flags = ["-O2", "-fno-optimize-sibling-calls", "-shared", "-fPIC"]
    flags += [f"-I{headers}", f"-I{headers}/linux"]
    run("gcc", *flags, "-o", folder / "native.so", sources / "java_native.c")
    orders = ["quiet", "exclude,*::*Slow", "dontinline,*::*Apart", "dontinline,*::mayPause"]
    common = ["-cp", folder, f"-Dnative={folder}/native.so"]
    common += ["--enable-native-access=ALL-UNNAMED"]
    common += [f"-XX:CompileCommand={order}" for order in orders]
    return lambda java, name, *options: [java, *common, *options, f"demo.{name}"]


def read_traces(lines):
    """Each thread's calls, in backstay's terms. Only Java knows that a native method has no line,
    and backstay leaves out the address in the name of a hidden class."""
    traces = {}
    for _, thread, holder, method, source, line in (row for row in lines if row[0] == "call"):
        holder = holder.partition("/")[0]
        file = None if source == "null" else "/".join([*holder.split(".")[:-1], source])
        traces.setdefault(thread, []).append((f"{holder}.{method}", file, max(int(line), 0)))
    return traces


@contextlib.contextmanager
def scenes(program, java, *options, arguments=()):
    """Gives the process, with `traces` and all `lines` of its output."""
    options = ["-Xbatch", DIAGNOSTIC, "-XX:+ShowHiddenFrames", *options]
    command = [*program(java, "Scenes", *options), *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, **pipes, errors="replace", preexec_fn=allow_cores) as process:
        process.lines = []
        while (line := process.stdout.readline()) != "ready\n":
            assert line, "the program has ended"
            process.lines.append(line.split() or [""])
        process.traces = read_traces(process.lines)
        eventually(lambda: is_asleep(process.pid))
        yield process


def java_calls(thread):
    """A runtime's frames have their source as their binary."""
    frames = [frame for frame in thread["frames"] if frame["binary"] == (frame["file"] or "")]
    return [(frame["function"], frame.get("file"), frame.get("line") or 0) for frame in frames]


def thread_in(document, function):
    (thread,) = [
        thread
        for thread in document["threads"]
        if any(frame["function"] == function for frame in thread["frames"])
    ]
    return thread


def assert_like_traces(document, traces):
    """Only a thread itself can tell the kernel its name, so threads go by their outermost scene."""
    for name in SCENES:
        scene = [call[0] for call in traces[name] if re.fullmatch(r"demo.Scenes.[^$]+", call[0])]
        thread = thread_in(document, scene[-1])
        assert thread["whole"], thread
        assert java_calls(thread) == traces[name]


def text_of(thread):
    return ";".join(frame["function"] for frame in reversed(thread["frames"]))


@pytest.mark.parametrize(
    "option", ["-Xint", "-XX:TieredStopAtLevel=1", "-XX:+PreserveFramePointer"]
)
def test_sleeping_threads_have_the_calls_of_javas_own_traces(program, java, option):
    with scenes(program, java, option) as process:
        assert_like_traces(snapshot("-p", process.pid), process.traces)


def test_compiled_inlined_replaced_and_deoptimized_frames(program, java):
    with scenes(program, java, "-XX:+LogCompilation", "-XX:LogFile=log") as process:
        document = snapshot("-p", process.pid)
    assert_like_traces(document, process.traces)
    inlined = text_of(thread_in(document, "demo.Scenes.inlined"))
    assert "demo.Scenes.outermost;demo.Scenes.middle;demo.Scenes.innermost;" in inlined
    order = r"throughC;.*Native\.call;Java_demo_Native_call;call_back;.*innermost;.*;\w*pause$"
    assert re.search(order, text_of(thread_in(document, "demo.Scenes.throughC")))
    log = Path("log").read_text(errors="replace")
    assert re.search(r"<nmethod [^>]*compile_kind='osr'[^>]*replacedOnStack", log)
    assert re.search(r"<dependency_failed [^>]*Scenes\$Late", log)


def test_a_virtual_thread_is_whole_or_says_that_frames_are_on_the_heap(program, java):
    if 'version "17' in run(java, "-version").stderr:
        pytest.skip("Java 17 has no virtual threads")
    with scenes(program, java, "-Djdk.virtualThreadScheduler.parallelism=2") as process:
        document = snapshot("-p", process.pid)
    trace = process.traces["virtual"]
    fresh = thread_in(document, "demo.Scenes.neverYield")
    assert fresh["whole"] and java_calls(fresh)[: len(trace)] == trace
    resumed = thread_in(document, "demo.Scenes.yieldAt")
    calls = java_calls(resumed)
    assert 3 <= len(calls) < 20 and calls == process.traces["resumed"][: len(calls)]
    assert not resumed["whole"] and resumed["broken"]["code"] == "frames-on-heap"


def wipe_blocks(core, chance):
    """Zeroes one in so many blocks of the memory in a core."""
    with open(core, "r+b") as file:
        table, count = struct.unpack("<32xQ16xH", file.read(58))
        file.seek(table)
        headers = struct.iter_unpack("<2I6Q", file.read(56 * count))
        seeded = random.Random(chance)
        for kind, _, offset, _, _, size, _, _ in headers:
            for _ in range(size // 256 // chance if kind == 1 and size < 16 << 20 else 0):
                file.seek(offset + seeded.randrange(size // 256) * 256)
                file.write(bytes(256))


def test_a_core_has_the_same_calls_and_a_damaged_one_no_others(program, java):
    pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
    if not pattern.startswith("core") or not resource.getrlimit(resource.RLIMIT_CORE)[1]:
        pytest.skip(f"the kernel writes no core to the current folder (core_pattern: {pattern})")
    with scenes(program, java, *SMALL) as process:
        os.kill(process.pid, signal.SIGTRAP)
        process.wait()
    core = next(Path().glob("core*"))
    sound = snapshot(core)
    assert_like_traces(sound, process.traces)
    names = {each["tid"]: [call[0] for call in java_calls(each)] for each in sound["threads"]}
    for chance in 300, 30:
        wipe_blocks(core, chance)
        damaged = snapshot(core)
        for thread in damaged["threads"]:
            found = [call[0] for call in java_calls(thread)]
            assert found == names[thread["tid"]][: len(found)]
    assert damaged != sound
    core.unlink()


def test_an_unknown_release_keeps_its_native_frames(program, java):
    with scenes(program, java, "-Xint", arguments=["99"]) as process:
        result = backstay("stack", "--json", "-p", process.pid)
    assert result.stderr.count("Java 99 is not one of 17, 21 and 25") == 1
    threads = json.loads(result.stdout)["threads"]
    assert not any(java_calls(thread) for thread in threads)
    assert any("Java_demo_Native_pause" in text_of(thread) for thread in threads)


def is_possible(stack):
    """See Calls.java."""
    names = re.findall(r"demo\.Calls[\w$]*\.(main|run_\w+|run(?<=Calls\.run))_\[java\]", stack)
    callers = [name.rpartition("_")[0] or "main" for name in names[1:]]
    return names[:1] == ["main"] and callers == names[:-1]


@pytest.mark.plain
@pytest.mark.parametrize(
    "options",
    [[], ["-XX:+PreserveFramePointer", DIAGNOSTIC, "-XX:+DebugNonSafepoints"]],
    ids=["default", "records-everywhere"],
)
def test_samples_in_half_built_frames_are_whole_and_true(program, java, options):
    stacks = record(*program(java, "Calls", *options), 100_000, flags=["-F", 2999])
    stacks.within(r"\[jit\]").assert_at_least(r"^[^[]", 0.99)
    own = stacks.within(r"demo\.Calls[\w$]*\.run_").without(BROKEN)
    assert own.total > 200
    assert [stack for stack in own if not is_possible(stack)] == []
    for name in "virtual_step", "aSlow_bApart", "aSlow_cSlow", "aApart_bSlow":
        assert own.weight(name + r"_\[java\]"), own


@pytest.mark.plain
@pytest.mark.parametrize("counters", ["-XX:+UsePerfData", "-XX:-UsePerfData"])
def test_a_dropped_class_gives_its_name_to_no_other(program, java, counters):
    """The recorder is made late now and then, so that it meets a class that has been replaced."""
    command = program(java, "Churn", *SMALL, "-XX:TieredStopAtLevel=1", counters)
    with recording(*command, "60") as (recorder, _):
        while recorder.poll() is None:
            for number, seconds in (signal.SIGSTOP, 0.1), (signal.SIGCONT, 0.2):
                recorder.send_signal(number)
                time.sleep(seconds)
    assert recorder.returncode == 0
    calls = folded().within(r"Dropped.\.run_.*Churn\.for")
    assert calls.total and not calls.without(r"demo\.Dropped(.)\.run_\[java\];.*Churn\.for\1")
