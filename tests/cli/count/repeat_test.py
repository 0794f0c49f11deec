"""What is fixed so that a count repeats, and what says that it may not."""

from pathlib import Path

import pytest

from support import backstay, run
from support.counts import count, needs_translator, program

pytestmark = [needs_translator, pytest.mark.plain]


def twice(*arguments):
    """Pairs the words of two runs' output."""
    return list(zip(*(backstay("count", *arguments).stdout.split() for _ in range(2))))


def test_addresses_are_fixed_unless_that_is_turned_off():
    command = "--", program("tasks.c"), "show_addresses"
    assert [one == other for one, other in twice(*command)] == [True] * 5
    assert "with fixed addresses" in backstay("report", "--caveats").stdout
    assert [one == other for one, other in twice("--random-addresses", *command)] == [False] * 5


def test_random_bytes_are_real_unless_they_are_pinned():
    command = "--", program("tasks.c"), "show_chance"
    assert [one == other for one, other in twice(*command)] == [False] * 3
    assert "--fixed-random pins them" in " ".join(backstay("report", "--caveats").stdout.split())
    pairs = twice("--fixed-random", *command)
    assert [one == other for one, other in pairs] == [True] * 3 and len(set(pairs)) == 3
    assert "may vary" not in backstay("report", "--caveats").stdout


def test_the_processor_is_a_model_unless_that_is_turned_off():
    command = program("tasks.c"), "show_processor"
    has_avx2 = int("avx2" in Path("/proc/cpuinfo").read_text())
    assert backstay("count", *command).stdout == f"intel 1 sse4.2 1 avx2 {has_avx2}\n"
    assert backstay("count", "--cpu=x86-64-v2", *command).stdout == "intel 1 sse4.2 1 avx2 0\n"
    assert backstay("count", "--cpu=native", *command).stdout == run(*command).stdout


def test_threads_and_clocks_are_named_and_a_plain_program_gets_no_warning():
    assert "may vary: threads" in backstay("count", program("tasks.c"), "threads").stderr
    assert "may vary: the program read a clock" in backstay("count", "date").stderr
    assert "may vary" not in backstay("count", "ls", "/").stderr


def test_an_interpreter_with_seeded_hashes_repeats():
    command = "perl", "-e", "my %h = map { $_ => 1 } 1 .. 2000; my @k = sort keys %h"
    assert count(*command, flags=["--fixed-random"]) == count(*command, flags=["--fixed-random"])


def test_a_gate_finds_any_growth():
    path = program("signals.c")
    for name in "old", "same":
        backstay("count", "-o", name, "--toggle-collect=spin", "--", path, "masks")
    backstay("count", "-o", "new", "--toggle-collect=show_mask", "--", path, "masks")
    backstay("diff", "--threshold", "0.001", "old", "same")
    backstay("diff", "--threshold", "0.001", "old", "new", status=1)
