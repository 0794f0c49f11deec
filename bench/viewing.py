"""How quickly a million samples in 100,000 distinct stacks are reported, and shown in the page."""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench.measure import BACKSTAY, BUILD, HERE, Figure, run

ROUNDS = 5
PROFILE = "large.data"


def make_profile() -> None:
    run(str(BUILD / "bench/large_profile"), PROFILE)


def seconds(*arguments: str) -> float:
    return median(run(BACKSTAY, *arguments, PROFILE).wall_seconds for _ in range(ROUNDS))


def report() -> Iterator[Figure]:
    make_profile()
    for flags in (), ("--by-thread",), ("--by-thread", "--view=top-down"):
        name = " ".join(["report", *flags])
        yield Figure(name, seconds("report", *flags), "seconds for a million samples", at_most=1)


def page() -> Iterator[Figure]:
    make_profile()
    exporting = seconds("export", "-o", "large.html")
    megabytes = Path("large.html").stat().st_size / 1e6
    yield Figure("export of the page", exporting, f"seconds for {megabytes:.1f} MB")
    os.environ["CHROMIUM"] = shutil.which("chromium") or "chromium"
    times = json.loads(run("node", str(HERE / "page.js"), "large.html").output.read_text())
    yield Figure("page opens", times["open"], "seconds to the first picture", at_most=2)
    yield Figure("page zooms", times["frame"] * 1e3, "ms for the median frame", at_most=34)
    for action in "invert", "functions", "callers", "range":
        yield Figure(f"page: {action}", times[action], "seconds to the next picture")
