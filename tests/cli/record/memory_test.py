"""--heap over time: what is live so far, what was at a moment, and what was mapped."""

import json
import re
import subprocess

import pytest

from support import BACKSTAY, backstay, build, folded
from support.running import eventually

SPIKE = 40 << 20


def live(function, *flags, metric="leaked-bytes"):
    stacks = folded("--metric", metric, *flags)
    return sum(n for stack, n in stacks.items() if re.search(f";main;{function}(;|$)", stack))


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """The profile of watch/growth.cc, and a time in the spike. Reads it in each phase."""
    folder = tmp_path_factory.mktemp("grown")
    program = build("watch/growth.cc", "-g", compiler="g++", output=folder / "prog")
    path = folder / "backstay.data"
    command = [BACKSTAY, "record", "--heap=exact", "-o", path, program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as job:
        assert job.stdout.readline() == b"spike\n"
        eventually(lambda: path.exists() and live("spike", path) == SPIKE)
        assert live("leak", path, metric="leaks") == 1000
        report = json.loads(backstay("report", "--json", path).stdout)
        job.stdin.write(b"\n")
        assert job.stdout.readline() == b"after\n"
        eventually(lambda: live("leak", path, metric="leaks") == 2000)
        assert live("spike", path) == 0
    assert job.returncode == 0
    return path, report["recording"]["duration_ns"]


def test_the_end_has_what_was_never_freed(grown):
    path, _ = grown
    assert live("leak", path, metric="leaks") == 2000 and live("spike", path) == 0
    assert live("spike", path, metric="peak-bytes") == SPIKE


def test_mapped_bytes(grown):
    stacks = folded("--metric", "mapped-bytes", grown[0])
    assert {stack.partition(";main;")[2]: size for stack, size in stacks.items()} == {
        "map_memory;mmap": 200 << 20,
        "map_memory;mremap": 3 << 20,
        "map_memory;mmap;[/dev/zero]": 8192,
        "map_memory;sbrk": 4096,
        "map_memory;shmat": 16384,
    }
