"""Exports pages with known contents, and has the scripts here use them in browsers."""

import json
import os
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest
from support import PROGRAMS, backstay, build, folded, page_profiles, run
from support.mixed_stacks import FRAMES, mixed_profile, shown
from support.profiles import (
    MAIN_THREAD,
    METRIC,
    MILLISECOND,
    ORIGIN,
    SAMPLE,
    THREAD,
    USAGE,
    Profile,
    Signed,
    Trace,
)
from support.viewers import leave_viewers_to_plain_build

MARKUP = "</script><!--<img src=//example.invalid onerror=alert(1)>&amp;"
SOURCE_TEXT = "sink = sink * 3 + 1;"


def plain():
    profile = Profile(command="./prog --fast").totals(cpu_ms=1000)
    cold = profile.frame("parse", file="src/parse.c", line=7)
    hot = profile.frame("parse", file="src/parse.c", line=42)
    kernel = profile.frame("sys_write", binary="[kernel]", kind="kernel")
    profile.add(["main", cold], 50).add(["main", hot], 50)
    profile.add(["main", hot, profile.frame("malloc", binary="/lib/libc.so.6")], 400)
    profile.add(["main", profile.frame("print", "pad"), kernel], 300)
    return profile.add(["sha_block", "round"], 200, broken="no unwind information")


def server():
    """One sample each millisecond: 400 of loading, 600 on two workers, and then 2,000 processes."""
    profile = Profile(metrics=("samples",))
    profile.metrics += ("alloc-bytes",)
    profile.record(METRIC, "alloc-bytes", "bytes")
    for _ in range(400):
        profile.add("main load", thread=(10, 10, "server", "server"))
    for i in range(600):
        tid, job = (12, "write") if i % 3 == 2 else (11, "read")
        profile.add(["start", job], thread=(10, tid, "server", "worker"))
    for pid in range(1000, 3000):
        profile.add("main compile", thread=(pid, pid, "cc", "cc"))
    return profile.add("main grow", 3 * 2**20, metric="alloc-bytes")


def waiting():
    """One thread that sleeps from 0 to 600 ms, and then runs for 400 ms."""
    profile = Profile(metrics=()).totals(cpu_ms=1000)
    profile.record(METRIC, "wall", "nanoseconds")
    asleep = profile.frame("[sleeping]", binary="[state]", kind="unknown")
    profile.node(profile.node(None, "main"), asleep)
    thread = profile.number(THREAD, *MAIN_THREAD)
    profile.record(SAMPLE, Signed(0), 0, thread, 0, 0, 600 * MILLISECOND)
    profile.record(SAMPLE, Signed(600_000), 1, thread, 0, 0, 400 * MILLISECOND)
    return profile


def summed():
    """Sums at each 100 ms, but for a rest from 400 to 900 ms."""
    profile = Profile(metrics=()).totals(cpu_ms=1000)
    profile.record(METRIC, "io-bytes", "bytes")
    profile.node(None, "main")
    thread = profile.number(THREAD, *MAIN_THREAD)
    for step_ms in 100, 100, 100, 100, 600:
        profile.record(SAMPLE, Signed(step_ms * 1000), 0, thread, 0, 0, 5000)
    return profile


def growing():
    """1 MiB from 100 ms on, and 3 MiB more from 400 to 600 ms."""
    profile = Profile(metrics=()).totals(cpu_ms=1000)
    profile.record(METRIC, "leaked-bytes", "bytes")
    heap = 0
    for function, step, at_ms in ("leak", 1, 100), ("spike", 3, 400), ("spike", -3, 600):
        heap += step << 20
        profile.change(f"main {function}", step << 20, at_ms)
        profile.record(USAGE, at_ms * 1000, 0, heap, heap + 2**20)
    return profile


def tangled():
    """Random stacks with recursion and inlining, and what the first half of them adds up to."""
    draw = random.Random(1)
    profile = Profile()
    shapes = [draw.choices("abcdef", k=draw.randint(1, 3)) for _ in range(20)]
    frames = [(profile.frame(*names), names) for names in shapes]
    own, total, callers, callees = Counter(), Counter(), Counter(), Counter()
    for i in range(400):
        stack, weight = draw.choices(frames, k=draw.randint(1, 6)), draw.randint(1, 4)
        profile.add([frame for frame, _ in stack], weight)
        names = [name for _, names in stack for name in names]
        if i >= 200:
            continue
        own[names[-1]] += weight
        total.update(dict.fromkeys(names, weight))
        if "a" in names:
            innermost = len(names) - 1 - names[::-1].index("a")
            callers.update(dict.fromkeys(names[:innermost][-1:], weight))
            callees.update(dict.fromkeys(names[innermost + 1 :][:1], weight))
    sums = {"own": own, "total": total, "callers": callers, "callees": callees}
    Path("tangled.json").write_text(json.dumps(sums))
    return profile


def mixed():
    """Python in its runtime, and each function's self and total cost however that is folded."""
    profile, stacks = mixed_profile(3)
    sums = {frames: {"own": Counter(), "total": Counter()} for frames in FRAMES}
    for frames, each in sums.items():
        for stack, weight in stacks.items():
            each["own"][shown(stack, frames)[-1]] += weight
            each["total"].update(dict.fromkeys(shown(stack, frames), weight))
    Path("mixed.json").write_text(json.dumps(sums))
    return profile


def hostile():
    profile = Profile(command=MARKUP, metrics=("samples", MARKUP)).note(MARKUP)
    frame = profile.frame(MARKUP, binary=MARKUP.replace("/", "|"), file=MARKUP, line=1)
    profile.add([frame, "\udcff\u2028"], broken=MARKUP, thread=(1, 1, MARKUP, MARKUP))
    return profile.add([frame], broken=MARKUP, thread=(2, 2, MARKUP, MARKUP))


def deep():
    return Profile().add(["main"] + ["even", "odd"] * 32767 + ["leaf"], 100)


def traced():
    trace = Trace()
    site = trace.frame("main", file="main.c", line=5)
    trace.count("main", 1, 500).count(["main", ("parse", site)], 99, 1500)
    return trace.count("work", 100, 2000, thread=(10, 11, "prog", "worker"))


def timeless():
    """As an import of folded stacks is: no times, threads or binaries."""
    profile = Profile()
    profile.record(ORIGIN, "stacks.folded", "", "folded", 0, 0, 0)
    for name in "main", "parse":
        profile.frames_by_name[name] = profile.frame(name, binary="", kind="unknown")
    profile.node(profile.node(None, "main"), "parse")
    profile.record(SAMPLE, Signed(0), 0, profile.number(THREAD, 0, 0, "", ""), 0, 0, 7)
    return profile


def lengthy():
    """More samples than a page holds one by one: 2,100,000 of one stack, 100 µs apart."""
    profile = Profile()
    profile.node(None, "main")
    thread = profile.number(THREAD, *MAIN_THREAD)
    profile.flush()
    profile.record(SAMPLE, Signed(100), 0, thread, 0, 0, 1)
    profile.chunks[-1:] = [profile.chunks[-1] * 100_000] * 21 + [bytearray()]
    return profile


def record_source(*flags):
    shutil.copy(PROGRAMS / "report/page_source.c", "spin.c")
    program = build("spin.c", "-g", "-O1")
    return backstay("record", "--html", "source.html", *flags, "--", program).stderr


def export_busy_page():
    backstay("export", "-o", "busy.html", page_profiles.busy().save())


def record_pages():
    build("report/page_napping.c", "-DLIBRARY", "-shared", "-fPIC", output="libnap.so")
    program = build("report/page_napping.c", "-g", "-O1", Path("libnap.so").resolve())
    backstay("record", "--wall", "--html", "napping.html", "--", program)
    # Whether a small block is sampled is chance, so this one is freed.
    Path("tidy.c").write_text(
        "#include <stdlib.h>\nint main(void) { void *volatile p = malloc(1 << 20); free(p); }"
    )
    backstay("record", "--heap", "--html", "no_leaks.html", "--", build("tidy.c"))


def export_pages():
    export_busy_page()
    record_pages()
    for name in "rerun", "processes", "slow", "freed":
        backstay(
            "export", "--arguments", "-o", f"{name}.html", getattr(page_profiles, name)().save()
        )
    backstay("export", "-o", "every.html", page_profiles.every())
    backstay("export", "-o", "filtered.html", page_profiles.filtered())
    for make in plain, server, waiting, summed, tangled, hostile, deep, traced, timeless, lengthy:
        backstay("export", "--arguments", "-o", f"{make.__name__}.html", make().save())
    backstay("export", "-o", "growing.html", growing().save())
    backstay("export", "-o", "mixed.html", mixed().save())
    backstay("export", "-o", "empty.html", Profile().save())
    backstay("export", "-o", "time.html", "--metric", "time", "--by-thread", traced().save())
    record_source()
    stacks = folded()
    Path("source.json").write_text(
        json.dumps({"spin": stacks.share(";main;spin") / stacks.share(";main")})
    )


def use_pages(script, variable, browser):
    assert shutil.which(browser), f"{browser} is not on PATH"
    names = {"MARKUP": MARKUP, "LONG_NAME": page_profiles.LONG_NAME}
    environment = {**os.environ, **names, variable: shutil.which(browser)}
    result = run(
        "node", Path(__file__).with_name(script), status=None, env=environment, timeout=900
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.timeout(900)
def test_the_page_works_in_chromium():
    export_pages()
    leave_viewers_to_plain_build()
    use_pages("page_test.js", "CHROMIUM", "chromium")


@pytest.mark.plain
@pytest.mark.timeout(900)
def test_its_main_paths_work_in_firefox():
    export_busy_page()
    use_pages("firefox_test.js", "FIREFOX", "firefox-esr")


def test_source_text_is_announced_and_can_be_left_out():
    notice = "the page holds source text from 1 file; --no-source leaves it out"
    assert "source text" not in record_source("--no-source")
    assert SOURCE_TEXT not in Path("source.html").read_text()
    assert notice in record_source()
    assert SOURCE_TEXT in Path("source.html").read_text()
    page = backstay("export", "-f", "html")
    assert notice in page.stderr and SOURCE_TEXT in page.stdout
    page = backstay("export", "-f", "html", "--no-source")
    assert not page.stderr and SOURCE_TEXT not in page.stdout

    Path("moved").mkdir()
    moved = Path("spin.c").rename("moved/spin.c")
    mapped = "export", "-f", "html", "--map", f"{Path.cwd()}={moved.parent.resolve()}"
    assert SOURCE_TEXT in backstay(*mapped).stdout
    moved.write_text("\n" + moved.read_text())
    os.utime(moved, (2**32, 2**32))
    assert SOURCE_TEXT not in backstay(*mapped).stdout
