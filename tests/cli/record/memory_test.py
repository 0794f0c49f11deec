"""--heap over time: what is live so far, what was at a moment, and what was mapped."""

import json
import random
import re
import subprocess
from pathlib import Path

import pytest

from support import BACKSTAY, backstay, build, folded
from support.profiles import METRIC, Profile
from support.running import eventually

SPIKE = 40 << 20


def live(function, *flags, metric="leaked-bytes"):
    stacks = folded("--metric", metric, *flags)
    return sum(n for stack, n in stacks.items() if re.search(f";main;{function}(;|$)", stack))


def duration_ns(path):
    return json.loads(backstay("report", "--json", path).stdout)["recording"]["duration_ns"]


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
        seen_ns = duration_ns(path)
        eventually(lambda: duration_ns(path) > seen_ns)
        in_spike_ns = duration_ns(path)
        job.stdin.write(b"\n")
        assert job.stdout.readline() == b"after\n"
        eventually(lambda: live("leak", path, metric="leaks") == 2000)
        assert live("spike", path) == 0
        assert live("spike", path, metric="peak-bytes") == SPIKE
    assert job.returncode == 0
    return path, in_spike_ns


def test_the_end_has_what_was_never_freed(grown):
    path, _ = grown
    assert live("leak", path, metric="leaks") == 2000 and live("spike", path) == 0
    assert live("spike", path, metric="peak-bytes") == SPIKE


def test_what_was_live_at_a_moment(grown):
    path, in_spike_ns = grown
    until, since = ("--time", f"0-{in_spike_ns / 1e9}"), ("--time", f"{in_spike_ns / 1e9}-")
    assert live("spike", path, *until) == SPIKE and live("spike", path, *since) == 0
    for flags in until, since:
        assert live("leak", path, *flags, metric="leaks") == 1000
    text = " ".join(backstay("report", path).stdout.split())
    advice = re.search(r"of the heap: 40.\d MiB, .* resident \(see (.*?)\)", text)[1]
    assert live("spike", path, *advice.split()) == SPIKE


def test_the_curves_rise_and_fall(grown):
    points = json.loads(backstay("report", "--json", grown[0]).stdout)["memory"]
    heaps = [point["heap_bytes"] for point in points]
    assert SPIKE < max(heaps) < SPIKE * 1.01 and 0 < heaps[-2] < SPIKE / 100 and heaps[-1] == 0
    assert SPIKE < max(point["resident_bytes"] for point in points) < 2 * SPIKE


def test_any_changes_add_up_to_their_levels():
    draw = random.Random(1)
    profile = Profile(metrics=())
    profile.record(METRIC, "leaked-bytes", "bytes")
    levels, history = dict.fromkeys("abc", 0), []
    for at_ms in range(200):
        name = draw.choice("abc")
        level = draw.choice([0, draw.randrange(100), levels[name] + 7])
        profile.change(name, level - levels[name], at_ms)
        levels[name] = level
        history.append({name: level for name, level in levels.items() if level})
    path = profile.save()
    assert folded(path) == history[-1]
    for at_ms in range(5, 200, 13):
        assert folded("--time", f"0-{(at_ms + 0.5) / 1000}", path) == history[at_ms]


def heaviest(path, *flags):
    rows = json.loads(backstay("report", "--json", "--metric", "allocs", *flags, path).stdout)
    return max(rows["functions"], key=lambda row: row["own"])["name"]


def test_allocations_open_on_the_users_code(grown):
    assert heaviest(grown[0]) == "leak"
    assert "allocat" in heaviest(grown[0], "--frames", "all")
    assert "_Rb_tree" in heaviest(grown[0], "--function", "*_Rb_tree*")


def test_the_page_lists_the_source_of_a_folded_frame(grown):
    assert "table[key] = key;" in backstay("export", "-f", "html", grown[0]).stdout


def test_so_they_do_without_debug_information():
    backstay("record", "--heap=exact", build("watch/growth.cc", "-O0", compiler="g++"))
    assert heaviest("backstay.data") == "leak"
    assert "allocat" in heaviest("backstay.data", "--frames", "all")


def test_a_copied_string_is_charged_to_the_code_that_asked_for_it():
    Path("copy.c").write_text(
        "#include <string.h>\nchar *volatile kept;\n"
        "int main(int argc, char **argv) { kept = strdup(argv[0]); }\n"
    )
    backstay("record", "--heap=exact", build("copy.c"))
    assert heaviest("backstay.data") == "main"
    assert "strdup" in heaviest("backstay.data", "--frames", "all")


def test_mapped_bytes(grown):
    stacks = folded("--metric", "mapped-bytes", grown[0])
    assert {stack.partition(";main;")[2]: size for stack, size in stacks.items()} == {
        "map_memory;mmap": 200 << 20,
        "map_memory;mremap": 3 << 20,
        "map_memory;mmap;[/dev/zero]": 8192,
        "map_memory;sbrk": 4096,
        "map_memory;brk": 12288,
        "map_memory;shmat": 16384,
    }
