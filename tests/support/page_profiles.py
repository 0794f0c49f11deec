"""Profiles for the page's timeline and filters, with what `report` says of them."""

import json
import random
from pathlib import Path

from support import backstay
from support.profiles import (
    CHANGE,
    MAIN_THREAD,
    METRIC,
    MILLISECOND,
    SAMPLE,
    THREAD,
    TRACING,
    USAGE,
    Profile,
    Signed,
    Trace,
)

PROCESS = 26
LONG_NAME = "std::vector<" + ", ".join(["std::pair<std::string, unsigned long>"] * 6) + ">::resize"
WORKER = 10, 11, "prog", "worker"


def report(path, *flags):
    return json.loads(backstay("report", "--json", "-n", "0", *flags, path).stdout)


def busy():
    """More rows than fit, in the tables and in the flame graph."""
    profile = Profile().totals(cpu_ms=1000)
    top = [profile.frame("__libc_start_main", binary="/lib/libc.so.6"), "main"]
    walk = top + [f"walk{depth}" for depth in range(60)]
    stacks = [top + [f"f{i // 5}"] for i in range(500)] + [top + [LONG_NAME]] * 200
    for stack in stacks + [walk + ["fork_a"], walk + ["fork_b"]] * 150:
        profile.add(stack)
    return profile


def rerun():
    """As `plain`, but built elsewhere, and with its functions met in another order."""
    profile = Profile()
    for names in "main setup", "main zap", "main print":
        profile.add([profile.frame(name, binary="/tmp/prog") for name in names.split()], 10)
    return profile


class Timed(Profile):
    """Its samples come in any order of time."""

    def __init__(self, units):
        super().__init__(metrics=())
        self.metrics, self.now_us = tuple(units), 0
        for name, unit in units.items():
            self.record(METRIC, name, unit)
        self.totals(cpu_ms=1000)

    def fields(self, stack, thread, metric):
        node = None
        for frame in stack:
            node = self.node(node, frame)
        thread = self.number(THREAD, *thread)
        return len(self.nodes) - 1 - node, thread, 0, self.metrics.index(metric)

    def at(self, ms, metric, stack, weight, thread=MAIN_THREAD):
        step, self.now_us = ms * 1000 - self.now_us, ms * 1000
        self.record(SAMPLE, Signed(step), *self.fields(stack, thread, metric), weight)

    def step(self, ms, metric, stack, step, thread=MAIN_THREAD):
        fields = self.fields(stack, thread, metric)
        self.record(CHANGE, Signed(ms * 1000 - self.now_us), *fields, abs(step), step < 0)


def every():
    """Each kind of time, in each unit that it has: moments, spans, sums and levels."""
    sums = {"alloc-bytes": "bytes", "allocs": "count", "lock-wait": "nanoseconds"}
    moments = {"samples": "count", "page-faults": "count", "peak-bytes": "bytes"}
    levels = {"leaked-bytes": "bytes", "leaks": "count"}
    profile = Timed({**moments, "wall": "nanoseconds", **sums, **levels})
    draw = random.Random(1)
    for thread, function in (MAIN_THREAD, "a"), (WORKER, "b"):
        stack = ["main", function]
        for ms in range(1, 1000):
            if function == "a" or ms // 150 % 2:
                profile.at(ms, "samples", stack, 1, thread)
        for ms in range(100, 1000, 100):
            profile.at(ms, "wall", stack, draw.randint(40, 100) * MILLISECOND, thread)
            for metric in "page-faults", "peak-bytes", *sums:
                scale = 100_000 if metric == "lock-wait" else 1
                profile.at(ms, metric, stack, draw.randint(300, 900) * scale, thread)
    for ms in range(100, 1000, 100):
        for metric in levels:
            profile.step(ms, metric, ["main", f"at{ms}"], 600 + ms)
            profile.step(ms, metric, ["main", "b"], 500 if ms % 400 == 200 else 0, WORKER)
            if ms % 400 == 0:
                profile.step(ms, metric, ["main", "b"], -500, WORKER)
    path = profile.save("every.data")

    def total(metric, flags, start, end):
        flags = "--metric", metric, "--time", f"{start}-{end}", *flags
        return report(path, *flags)["selection"]["weight"]

    ranges = [
        ("", [], 0.42, 0.47),
        ("", [], 0.13, 0.76),
        ("without=b", ["--without=b"], 0.15, 0.35),
    ]
    totals = {
        metric: [
            (state, start, end, total(metric, flags, start, end), total(metric, flags, 0, end))
            for state, flags, start, end in ranges
        ]
        for metric in profile.metrics
    }
    Path("every.json").write_text(json.dumps(totals))
    return path


def filtered():
    """Random stacks with inlining, recursion, two binaries and sleeps."""
    draw = random.Random(2)
    profile = Timed({"samples": "count"})
    shapes = [("a",), ("a", "i"), ("b",), ("b", "i", "j"), ("c", "j")]
    frames = [profile.frame(*names, file="p.c", line=n + 1) for n, names in enumerate(shapes)]
    frames += [profile.frame(name, binary="/lib/libz.so", file="z.c", line=1) for name in "yz"]
    states = [profile.frame(n, binary="[state]", kind="unknown") for n in ("[sleeping]", "[disk]")]
    for ms in range(1, 300):
        stack = draw.choices(frames, k=draw.randint(1, 5)) + draw.choices(states, k=ms % 4 == 0)
        profile.at(ms, "samples", stack, draw.randint(1, 3))
    path = profile.save("filtered.data")
    cases = []
    for state, flags, name in [
        ("without=i%0Az", "--without=i --without=z", "Functions"),
        ("without=i&inlines=folded", "--without=i --no-inlines", "Functions"),
        ("range=0.05-0.2&idle=hidden", "--time=0.05-0.2 --no-idle", "Functions"),
        ("only=libz.so", "--binary=libz.so", "Functions"),
        ("callees=j", "--callees=j", "Functions"),
        ("callees=b&without=y", "--callees=b --without=y", "Functions"),
        ("idle=hidden", "--no-idle --by=binary", "Binaries"),
        (
            "only=prog&without=[disk]&idle=hidden",
            "--binary=prog --without=[disk] --no-idle --by=line",
            "Lines",
        ),
    ]:
        rows = report(path, "--view=flat", *flags.split())["functions"]
        if name == "Lines":
            costs = {row["name"]: [row["own"]] for row in rows if row["own"]}
        else:
            costs = {row["name"]: [row["own"], row["total"]] for row in rows}
        assert costs
        view = "functions" if name == "Functions" else "totals"
        cases.append((f"view={view}&{state}", name, costs))
    Path("filtered.json").write_text(json.dumps(cases))
    return path


def processes():
    """A build, whose two compilers take 2 and 4 MiB of heap, and 5 MiB each of memory."""
    profile = Timed({"samples": "count"})
    lives = [("make", 0, 1000), ("cc", 100, 400), ("cc", 200, 600), ("ld", 700, 900)]
    for number, (name, start_ms, end_ms) in enumerate(lives):
        pid, times = 10 + number, (1, start_ms * MILLISECOND, 1, end_ms * MILLISECOND)
        texts = name, f"{name} -o x", "", ""
        profile.record(PROCESS, number, pid, 0, *texts, *times, 0, 0, 1, 2**20, Signed(1), 0)
        profile.at(start_ms + 1, "samples", ["main"], 1, (pid, pid, name, name, number + 1))
    for ms, thread, heap, resident in (
        (100, 1, 2, 5),
        (200, 2, 4, 5),
        (400, 1, 0, 0),
        (600, 2, 0, 0),
    ):
        profile.record(USAGE, ms * 1000, thread, heap << 20, resident << 20)
    return profile


def slow():
    """As `trace --slower-than 30ms` writes it."""
    trace = Trace(timeline=True).totals(cpu_ms=1000)
    trace.record(TRACING, "-pg", 1, 0, 0, 1, 0, 30 * MILLISECOND)
    for stack, start_ms, length_ms, thread in [
        ("main", 0, 1000, MAIN_THREAD),
        ("main handle", 100, 200, MAIN_THREAD),
        ("main handle", 600, 300, MAIN_THREAD),
        ("main handle reload", 700, 100, MAIN_THREAD),
        ("flush", 400, 100, WORKER),
    ]:
        trace.count(stack, 1, 1, thread)
        trace.call(stack, start_ms * MILLISECOND, length_ms * MILLISECOND, thread)
    return trace


def freed():
    profile = Timed({"leaked-bytes": "bytes"})
    profile.step(400, "leaked-bytes", ["main", "spike"], 3 << 20)
    profile.step(600, "leaked-bytes", ["main", "spike"], -3 << 20)
    return profile
