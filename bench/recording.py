"""What a recording costs: in CPU, in the program's speed, on disk and in memory."""

import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from bench.measure import BACKSTAY, BUILD, HERE, Figure, in_turns, medians_in_turns, run

ROUNDS = 5
PAIRS = 11  # for a difference that is small beside the noise
HERTZ = 999
USUAL_DEPTH = 200  # about 20 KB of stack
HELD_DEPTH = 3000  # about 300 KB
RECORD = [BACKSTAY, "record", "--"]
SIGNAL_RECORD = [BACKSTAY, "record", "--sampler", "signal", "--"]
PERF_RECORD = ["perf", "record", "-e", "cpu-clock", "-F", str(HERTZ), "--call-graph", "dwarf", "--"]
SQLITE = ["sqlite3", "-init", "/dev/null", ":memory:", f".read '{HERE}/query.sql'"]
COMPILE = ["g++", "-std=c++17", "-O2", "-c", str(HERE / "compile_me.cc"), "-o", "/dev/null"]
WORKLOADS = {"sqlite3": SQLITE, "g++": COMPILE}


def walk() -> Iterator[Figure]:
    output = run(str(BUILD / "bench/walk")).output.read_text()
    frames, recorder, library, libunwind, glibc = map(float, output.split())

    def compare(name: str, first: float, second: float, **target: float) -> Figure:
        detail = f"{first:.1f} ns and {second:.1f} ns for each of {frames:.0f} frames"
        return Figure(name, first / second, detail, **target)

    yield compare("recorder's warm walk / unw_backtrace", recorder, libunwind, at_most=1.5)
    yield compare("libbackstay's warm walk / unw_backtrace", library, libunwind, at_most=1)
    yield compare("glibc's backtrace / libbackstay's warm walk", glibc, library, at_least=15)


def tool_seconds(recorder: list[str], command: list[str]) -> float:
    """The CPU time of the recorder itself: everything, less the program's."""
    timed = ["/usr/bin/bash", "-c", '"$@"; times >times.txt', "-", *command]
    total = run(*recorder, *timed).cpu_seconds
    parts = [time.rstrip("s").split("m") for time in Path("times.txt").read_text().split()]
    return total - sum(60 * int(minutes) + float(seconds) for minutes, seconds in parts)


def our_seconds_per_sample(command: list[str]) -> float:
    recording = tool_seconds(RECORD, command)
    export = run(BACKSTAY, "export", "--format", "folded")
    with export.output.open(encoding="utf-8") as stacks:
        return (recording + export.cpu_seconds) / sum(int(line.split()[-1]) for line in stacks)


def perf_seconds_per_sample(command: list[str]) -> float:
    recording = tool_seconds(PERF_RECORD, command)
    script = run("perf", "script", "--no-inline")
    with script.output.open("rb") as lines:
        return (recording + script.cpu_seconds) / sum(b"cpu-clock" in line for line in lines)


def descend(recorder: list[str], depth: int) -> tuple[float, float]:
    """By the program's own clock: its seconds, and the share of them that interruptions took."""
    output = run(*recorder, str(BUILD / "bench/descend"), str(depth)).output
    seconds, interrupted = map(float, output.read_text().split())
    return seconds, interrupted / seconds


def interrupt_seconds(recorder: list[str]) -> float:
    """What the kernel takes from the program for one sample."""
    return (descend(recorder, USUAL_DEPTH)[1] - descend([], 0)[1]) / HERTZ


def cost() -> Iterator[Figure]:
    """A sample costs the tool's own time, and the program's time in the kernel's interrupt. The
    second is smaller than the noise of a real program, so it is taken from a steady one, with a
    stack as large as the workloads have."""
    our_interrupt, perf_interrupt = medians_in_turns(
        PAIRS, partial(interrupt_seconds, RECORD), partial(interrupt_seconds, PERF_RECORD)
    )
    for name, command in WORKLOADS.items():
        ours, theirs = medians_in_turns(
            3, partial(our_seconds_per_sample, command), partial(perf_seconds_per_sample, command)
        )
        detail = (
            f"{ours * 1e6:.1f} + {our_interrupt * 1e6:.1f} us and "
            f"{theirs * 1e6:.1f} + {perf_interrupt * 1e6:.1f} us (tool + interrupt)"
        )
        ratio = (ours + our_interrupt) / (theirs + perf_interrupt)
        yield Figure(f"{name}: added CPU for a sample / perf's", ratio, detail, at_most=0.35)
        sizes = [Path(file).stat().st_size for file in ("backstay.data", "perf.data")]
        detail = f"{sizes[0] / 1e3:.0f} KB and {sizes[1] / 1e6:.1f} MB"
        yield Figure(f"{name}: file / perf.data", sizes[0] / sizes[1], detail, at_most=0.01)


def importing() -> Iterator[Figure]:
    """From one perf.data to stacks as text."""

    def our_seconds() -> float:
        runs = run(BACKSTAY, "import", "perf.data"), run(BACKSTAY, "export", "--format", "folded")
        return sum(each.cpu_seconds for each in runs)

    run(*PERF_RECORD, *COMPILE)
    ours, theirs = medians_in_turns(
        ROUNDS, our_seconds, lambda: run("perf", "script", "--no-inline").cpu_seconds
    )
    detail = f"{ours:.3f} s and {theirs:.3f} s of CPU"
    yield Figure("g++: import + export / perf script", ours / theirs, detail, at_most=0.2)


def percent_slower(depth: int, recorder: list[str], baseline: list[str]) -> tuple[float, str]:
    """The speed of a shared machine changes from one second to the next by more than the slowdown.
    So the figure comes from the share of its time in which the program could work."""
    sides = in_turns(PAIRS, partial(descend, recorder, depth), partial(descend, baseline, depth))
    pairs = list(zip(*sides))
    by_share = median((1 - plain[1]) / (1 - recorded[1]) for recorded, plain in pairs)
    by_time = median(recorded[0] / plain[0] for recorded, plain in pairs)
    return 100 * (by_share - 1), f"{by_time - 1:.1%} by total time"


def slowdown() -> Iterator[Figure]:
    for label, recorder in ("", RECORD), (" by the signal sampler", SIGNAL_RECORD):
        for depth, limit in (USUAL_DEPTH, 3), (HELD_DEPTH, 10):
            name = f"program slowed{label}, {depth} frames deep, in %"
            yield Figure(name, *percent_slower(depth, recorder, []), at_most=limit)


def peak_megabytes(command: list[str]) -> float:
    """The recorder's own peak: wait4 would give that of the largest descendant."""
    with subprocess.Popen([*RECORD, *command], stderr=subprocess.DEVNULL) as recorder:
        peak = 0
        while recorder.poll() is None:
            status = Path(f"/proc/{recorder.pid}/status").read_text()
            if "VmHWM:" in status:
                peak = int(status.split("VmHWM:")[1].split()[0])
            time.sleep(0.002)
    if recorder.returncode:
        raise SystemExit("the recording failed")
    return peak * 1024 / 1e6


def memory() -> Iterator[Figure]:
    def compile_times(count: int) -> list[str]:
        return ["sh", "-c", f'for i in $(seq {count}); do "$@"; done', "-", *COMPILE]

    short = median(peak_megabytes(compile_times(1)) for _ in range(ROUNDS))
    long = median(peak_megabytes(compile_times(10)) for _ in range(ROUNDS))
    yield Figure("g++: the recorder's peak memory, in MB", short, "", at_most=100)
    yield Figure("g++: the same, ten times as long / once", long / short, f"{long:.1f} MB", 1.1)
