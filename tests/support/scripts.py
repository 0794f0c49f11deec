"""Scripts in Perl, PHP, Ruby and Lua, whose stacks are held against their own backtraces.

Such a script prints a line for each of its calls, the innermost first: the name, the file and the
line, with tabs between. It then prints an empty line, and reads its input to the end."""

import contextlib
import signal
import subprocess
from pathlib import Path

import pytest

from support.running import eventually, is_asleep
from support.snapshots import allow_cores, snapshot

both_samplers = pytest.mark.parametrize("sampler", ["perf", "signal"])


def script(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return Path(name).resolve()


def read_backtrace(output):
    calls = []
    while (text := output.readline()) != "\n":
        assert text, "the script has ended"
        name, file, line = text.rstrip("\n").split("\t")
        calls.append((name, file or None, int(line or 0) or None))
    assert calls
    return calls


@contextlib.contextmanager
def paused(*command):
    """Gives the process, and the backtrace that it printed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, **pipes, preexec_fn=allow_cores) as process:
        backtrace = read_backtrace(process.stdout)
        eventually(lambda: is_asleep(process.pid))
        yield process, backtrace


def calls_of(thread):
    """The frames of the language, which are in no binary."""
    return [
        (frame["function"], frame["file"], frame["line"])
        for frame in thread["frames"]
        if frame["binary"] in ("", frame["file"])
    ]


def live_threads(process):
    threads = snapshot("-p", process.pid)["threads"]
    assert all(thread["whole"] for thread in threads), threads
    return threads


def core_threads(process):
    """Ends the process, by a signal that none of these runtimes handles."""
    process.send_signal(signal.SIGTRAP)
    process.wait()
    cores = list(Path().glob("core*"))
    if not cores:
        pytest.skip("the kernel writes no core to the current folder")
    return snapshot(cores[0])["threads"]


both_views = pytest.mark.parametrize("view", [live_threads, core_threads])


def assert_turns(stacks, language, callers):
    """For functions that take turns every few microseconds, so that calls read at another moment
    would be false. `callers` has, for the native function of each, the last calls of its stacks."""
    tag = rf"_\[{language}\]"
    natives = rf"(?:;[^;]+(?<!{tag}))*"
    for native, calls in callers.items():
        work = stacks.within(rf";{native}(;|$)").within(tag)
        pattern = "".join(f";{call}{tag}{natives}" for call in calls)
        work.assert_at_least(rf"^(?!\[broken).*{pattern};{native}(;|$)", 0.995)
        assert work.total >= 10, stacks
    stacks.assert_at_least(r"^(?!\[broken: runtime's frames half-built)", 0.98)
