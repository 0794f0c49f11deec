"""How fast rows are inferred from machine code, and what that adds to a recording."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench.measure import BACKSTAY, Figure, best_in_turns, run

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
FILES = [LIBRARIES / "libsqlite3.so.0", LIBRARIES / "libstdc++.so.6", Path("/usr/bin/python3")]
ENCODE = (
    "timeout 10 ffmpeg -nostdin -v error -f lavfi -i testsrc2=size=640x360"
    " -c:v libx264 -preset slow -threads 1 -f null - || true"
)


def code_megabytes(file: Path) -> float:
    sections = run("size", "-A", str(file)).output.read_text()
    return sum(int(size) for size in re.findall(r"^\.text\s+(\d+)", sections, re.MULTILINE)) / 1e6


def seconds_on_one_core(file: Path) -> float:
    core = str(min(os.sched_getaffinity(0)))
    check = ["taskset", "-c", core, BACKSTAY, "cfi", "check", str(file)]
    return best_in_turns(lambda: run(*check).cpu_seconds)[0]


def one_function(loops: int) -> Path:
    """Builds a library that is a single function."""
    body = f".rept {loops}\n1: add %rdi, %rax\ndec %rsi\njnz 1b\n.endr\n"
    Path("huge.s").write_text(f"huge: .cfi_startproc\n{body}ret\n.cfi_endproc\n", encoding="utf-8")
    run("gcc", "-shared", "-nostdlib", "-o", "huge.so", "huge.s")
    verdicts = run(BACKSTAY, "cfi", "check", "--json", "huge.so").output.read_text()
    if json.loads(verdicts)["functions"]["verified"] != 1:
        raise SystemExit(f"a function of {loops} loops was not verified")
    return Path("huge.so")


def speed() -> Iterator[Figure]:
    for file in FILES:
        megabytes, seconds = code_megabytes(file), seconds_on_one_core(file)
        name = f"cfi check {file.name}, MB/s on one core"
        yield Figure(name, megabytes / seconds, f"{megabytes:.1f} MB", at_least=15)
    small, large = (seconds_on_one_core(one_function(loops)) for loops in (75_000, 300_000))
    detail = f"{small:.2f} s and {large:.2f} s"
    yield Figure("time for one function of 4 times the size", large / small, detail, at_most=5)
    cores = len(os.sched_getaffinity(0))
    check = run(BACKSTAY, "cfi", "check", *[str(FILES[-1])] * 3)
    busy = check.cpu_seconds / check.wall_seconds / cores
    yield Figure("share of the cores that cfi check keeps busy", busy, f"of {cores}", at_least=0.7)


def share() -> Iterator[Figure]:
    """Profiles the recorder with itself."""
    recorder = [BACKSTAY, "record", "-o", "x264.data", "--", "sh", "-c", ENCODE]
    subprocess.run(
        [BACKSTAY, "record", "-F", "4999", "--", *recorder], check=True, capture_output=True
    )
    lines = run(BACKSTAY, "export", "--format", "folded").output.read_text().splitlines()
    stacks = [(line, int(line.split()[-1])) for line in lines]
    own = [
        (stack, n) for stack, n in stacks if re.search(r";(command_record|keep_draining);", stack)
    ]
    total = sum(n for _, n in own)
    inferring = sum(n for stack, n in own if re.search(r";(inference_|machine_code_)", stack))
    detail = f"{inferring} of {total} samples"
    yield Figure("inference's share of recording x264", inferring / total, detail, at_most=0.1)
