"""Runs backstay as a user does, on programs that the tests compile."""

import hashlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from support.chance import stolen
from support.stacks import Stacks

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BACKSTAY_BUILD", ROOT / "build")).resolve()
BACKSTAY = BUILD / "backstay"
PROGRAMS = ROOT / "tests/programs"

# Newer kernels refuse an ordinary user the kernel's call chains, even for samples outside it.
PERF_RECORD = ["perf", "record", "--no-bpf-event", *(["--user-callchains"] if os.geteuid() else [])]


def run(*command, status=0, **options):
    """Runs a command, which must exit with the status (any, if None). Returns its result."""
    options = {"stdin": subprocess.DEVNULL, "timeout": 120, **options}
    if "input" in options:
        del options["stdin"]
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        **options,
    )
    assert status in (None, result.returncode), result.stderr
    assert not re.search(r"Sanitizer|runtime error:", result.stderr), result.stderr
    return result


def backstay(*arguments, **options):
    return run(BACKSTAY, *arguments, **options)


def make_once(output, *command):
    """Runs the command, or copies what it made earlier in this run of ./dev test. That is safe
    where the folder starts empty, so that no input is the test's own, and gains only the output."""
    shelf = os.environ.get("BACKSTAY_TEST_SHELF")
    if not shelf or os.listdir():
        run(*command)
        return
    kept = Path(shelf, hashlib.sha256(repr(command).encode()).hexdigest())
    if kept.exists():
        shutil.copy(kept, output)
        return
    run(*command)
    if os.listdir() == [output]:
        os.replace(shutil.copy(output, f"{kept}.{os.getpid()}"), kept)


def build(*arguments, output="prog", compiler="gcc"):
    """Compiles in the current folder. Sources are looked up in tests/programs first."""
    words = [PROGRAMS / word if (PROGRAMS / word).is_file() else word for word in arguments]
    command = [compiler, "-D_GNU_SOURCE", "-O2", "-fno-optimize-sibling-calls", "-o", output]
    make_once(output, *command, *words)
    return Path(output).resolve()


def folded(*arguments):
    lines = backstay("export", "--format", "folded", *arguments).stdout.split("\n")
    pairs = [line.rpartition(" ") for line in lines if line]
    stacks = Stacks({stack: int(weight) for stack, _, weight in pairs})
    assert len(stacks) == len(pairs), "a stack is listed twice"
    return stacks


def sampled(*arguments):
    """The same, with what the checks of sampled weights must allow for."""
    stacks, report = folded(*arguments), json.loads(backstay("report", "--json", *arguments).stdout)
    trust, period_ns = report["trust"], report["recording"]["period_ns"]
    mean = trust["weight"] / max(trust["samples"], 1)
    # A stack may stand for several samples. This is Kish's correction, for a geometric number.
    stacks.grain = max(2 * mean - 1, 1)
    stacks.lost = trust["lost_samples"] * mean
    unit_ns = {"samples": period_ns, "nanoseconds": 1}.get(report["selection"]["unit"])
    stacks.stolen = stolen.ns / unit_ns if unit_ns else 0
    return stacks


def record(*command, flags=(), **options):
    """Records into backstay.data, and returns its stacks."""
    backstay("record", *flags, "--", *command, **options)
    return sampled()
