"""Exports pages with known contents, and has page_test.js use them in Chromium."""

import os
import shutil
from pathlib import Path

from support import backstay, run
from support.profiles import Profile, Trace

MARKUP = "</script><!--<img src=//example.invalid onerror=alert(1)>&amp;"


def plain():
    profile = Profile(command="./prog --fast").totals(cpu_ms=1000)
    cold = profile.frame("parse", file="src/parse.c", line=7)
    hot = profile.frame("parse", file="src/parse.c", line=42)
    kernel = profile.frame("sys_write", binary="[kernel]", kind="kernel")
    profile.add(["main", cold], 50).add(["main", hot], 50)
    profile.add(["main", hot, profile.frame("malloc", binary="/lib/libc.so.6")], 400)
    profile.add(["main", profile.frame("print", "pad"), kernel], 300)
    return profile.add(["sha_block", "round"], 200, broken="no unwind information")


def hostile():
    profile = Profile(command=MARKUP).note(MARKUP)
    frame = profile.frame(MARKUP, binary=MARKUP.replace("/", "|"), file=MARKUP, line=1)
    return profile.add([frame, "\udcff\u2028"], broken=MARKUP)


def deep():
    return Profile().add(["main"] + ["even", "odd"] * 32767 + ["leaf"], 100)


def traced():
    return Trace().count("main", 1, 500).count("main parse", 99, 1500)


def test_the_page_works_in_chromium():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH"
    for name, make in {"plain": plain, "hostile": hostile, "deep": deep, "empty": Profile}.items():
        backstay("export", "-o", f"{name}.html", make().save())
    for metric in "calls", "time":
        backstay("export", "-o", f"{metric}.html", "--metric", metric, traced().save())
    environment = {**os.environ, "CHROMIUM": chromium, "MARKUP": MARKUP}
    script = Path(__file__).with_suffix(".js")
    result = run("node", script, status=None, env=environment, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
