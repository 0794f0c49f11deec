"""What it costs to profile a short run of a huge binary that has neither symbols nor FDEs."""

import os
from collections.abc import Iterator

from bench.measure import BACKSTAY, Figure, medians_in_turns, run
from bench.recording import PAIRS, PERF_RECORD, RECORD

COMMAND = ["chromium", "--version"]


def our_seconds() -> float:
    return run(*RECORD, *COMMAND).cpu_seconds + run(BACKSTAY, "report").cpu_seconds


def perf_seconds() -> float:
    perf = ["perf", "--buildid-dir", os.path.abspath("perf-cache")]
    recording = run(*perf, *PERF_RECORD[1:], *COMMAND)
    return recording.cpu_seconds + run(*perf, "report", "--stdio").cpu_seconds


def short_run() -> Iterator[Figure]:
    """Both figures include the program's own time. The first round fills each tool's caches."""
    medians_in_turns(1, our_seconds, perf_seconds)
    ours, theirs, alone = medians_in_turns(
        PAIRS, our_seconds, perf_seconds, lambda: run(*COMMAND).cpu_seconds
    )
    detail = f"{ours:.2f} s and {theirs:.2f} s of CPU; {alone:.2f} s alone"
    yield Figure("chromium --version: record + report / perf's", ours / theirs, detail, at_most=1)
