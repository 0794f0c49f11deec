"""Ten minutes of `push`, with the server away for two of them."""

import contextlib
import importlib.util
import os
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.measure import BACKSTAY, HERE, Figure, run

SECONDS, INTERVAL = 600, 5
AWAY = range(240, 360)


def mock_server() -> Any:
    path = HERE.parent / "tests/support/pyroscope.py"
    spec = importlib.util.spec_from_file_location("pyroscope", path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.Pyroscope()


def usage(pid: int) -> tuple[float, float]:
    """Resident megabytes, and seconds of CPU time."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ticks = int(fields[11]) + int(fields[12])
    return int(fields[21]) * os.sysconf("SC_PAGESIZE") / 1e6, ticks / os.sysconf("SC_CLK_TCK")


def watch(server: Any, pid: int) -> list[tuple[float, float]]:
    """The usage at each second. Takes the server away meanwhile."""
    start, readings = time.monotonic(), []
    for second in range(SECONDS):
        time.sleep(max(0, start + second - time.monotonic()))
        if second == AWAY.start:
            server.stop()
        if second == AWAY.stop:
            server.start()
        readings.append(usage(pid))
    return readings


def outage() -> Iterator[Figure]:
    run("gcc", "-O2", "-g", "-o", "light", str(HERE / "light.c"))
    with contextlib.closing(mock_server()) as server:
        server.start()
        flags = ["--url", server.url, "--interval", str(INTERVAL)]
        with subprocess.Popen(
            [BACKSTAY, "push", *flags, "--", "./light", str(SECONDS + 1)],
            env={**os.environ, "no_proxy": "*"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as pusher:
            readings = watch(server, pusher.pid)
            output, errors = pusher.communicate()

    made = int(re.findall(r"delivered \d+ of (\d+)", errors)[0])
    distinct = len({profile.start_ns for profile in server.profiles})
    amiss = made - distinct + len(server.profiles) - distinct
    yield Figure("push: intervals lost or repeated", amiss, f"of {made}", at_most=0)
    gap = server.largest_gap_ns() / 1e9
    yield Figure("push: largest gap between intervals, s", gap, "", at_most=INTERVAL / 10)
    seen = sum(profile.cpu_ns.total() for profile in server.profiles) / 1e9
    yield Figure("push: CPU time delivered / used", seen / float(output), f"{seen:.1f} s")
    peaks = [max(size for size, _ in readings[at : at + 60]) for at in range(0, SECONDS, 60)]
    by_minute = "MB by minute: " + " ".join(f"{peak:.1f}" for peak in peaks)
    yield Figure("push: peak memory / second minute's", max(peaks) / peaks[1], by_minute, 1.1)
    yield Figure("push: own share of a CPU, %", 100 * readings[-1][1] / SECONDS, "")
