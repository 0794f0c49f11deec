"""Whatever befalls an agent or its recorder, the program ends as it would alone, and nothing hangs.

BACKSTAY_FAULT_SEEDS=100 tries more than the few cases that are run by default.
"""

import os
import random
import resource
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import BACKSTAY, backstay, build, folded, run
from support.watching import ALL

SEEDS = range(int(os.environ.get("BACKSTAY_FAULT_SEEDS", 1)))
DAMAGED = "the data is damaged"
FAILED = 125
WAYS = {
    "trace": ["trace"],
    "timeline": ["trace", "--timeline"],
    "patch": ["trace", "--patch"],
    "watch": ["record", *ALL],
    "signal": ["record", "--sampler=signal"],
}
every_way = pytest.mark.parametrize("way", WAYS)
main_ways = pytest.mark.parametrize("way", ["timeline", "patch", "watch"])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    plain = build("record/agent_faults.c", output=folder / "plain")
    return SimpleNamespace(
        plain=plain,
        hooked=build("record/agent_faults.c", "-finstrument-functions", output=folder / "hooked"),
        no_memory=build(
            "record/agent_no_memory.c", "-shared", "-fPIC", output=folder / "no_memory.so"
        ),
        ending=run(plain, "work", status=7).stdout + "7\n",
    )


def program(built, way):
    return built.hooked if way in ("trace", "timeline") else built.plain


def command(built, way, *arguments, before=":"):
    """A shell tells the program's status, which backstay's own may hide."""
    words = " ".join(map(str, [program(built, way), *arguments]))
    return [BACKSTAY, *WAYS[way], "--", "/bin/sh", "-c", f"{before}; {words}; echo $?"]


def start(built, way):
    """The program runs when it is given a line."""
    pipes = {name: subprocess.PIPE for name in ["stdin", "stdout", "stderr"]}
    words = command(built, way, "work", before="echo; read line")
    recorder = subprocess.Popen(words, text=True, **pipes)
    assert recorder.stdout.readline() == "\n"
    return recorder


def check_ran_or_refused(built, result):
    """backstay may fail, and say why. If the program has started, it has ended well."""
    assert result.returncode in (0, FAILED), result.stderr
    assert result.stdout in ([built.ending] if result.returncode == 0 else [built.ending, ""])
    assert "backstay: " in result.stderr


@every_way
def test_a_program_that_buries_the_shared_memory_is_told_so(built, way):
    for seed in SEEDS:
        result = run(*command(built, way, "bury", seed), timeout=60)
        assert result.stdout == built.ending, seed
        assert result.stderr.count(DAMAGED) == 1, seed
        assert DAMAGED in backstay("report", "--caveats").stdout, seed


@every_way
def test_stray_writes_harm_nobody(built, way):
    for seed in SEEDS:
        assert run(*command(built, way, "scribble", seed), timeout=60).stdout == built.ending, seed
        backstay("report")


@main_ways
def test_a_killed_program_leaves_a_sound_profile(built, way):
    for seed in SEEDS:
        result = backstay(*WAYS[way], "--", program(built, way), "die", seed, status=-9)
        assert DAMAGED not in result.stderr, seed
        assert "main" in "".join(folded()) or way == "watch", seed


@main_ways
def test_the_recorder_may_be_killed_at_any_moment(built, way):
    for seed in SEEDS:
        with start(built, way) as recorder:
            print(file=recorder.stdin, flush=True)
            time.sleep(random.Random(f"{way} {seed}").uniform(0, 0.05))
            recorder.kill()
            assert recorder.communicate(timeout=60)[0] == built.ending, seed


@main_ways
def test_a_full_disk(built, way):
    for seed in SEEDS:
        with start(built, way) as recorder:
            room = random.Random(seed).randrange(300)
            resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (room, room))
            output, said = recorder.communicate("\n", timeout=60)
        assert (output, recorder.returncode) == (built.ending, FAILED), said
        assert "backstay.data: File too large" in said


def test_a_limit_on_the_size_of_files(built):
    words = command(built, "trace", "work", before="ulimit -f")
    assert run("prlimit", "--fsize=1048576:", *words).stdout == "2048\n" + built.ending
    result = run("prlimit", "--fsize=1048576", *words, status=FAILED)
    assert "'ulimit -f' is lower" in result.stderr and not result.stdout


@pytest.mark.plain
@main_ways
def test_a_low_limit_of_descriptors(built, way):
    for seed in SEEDS:
        limit = 5 + (seed + 4) % 25
        words = command(built, way, "work")
        check_ran_or_refused(built, run("prlimit", f"--nofile={limit}", *words, status=None))


def without_memory(built, way, victim, first, count):
    Path("failed").unlink(missing_ok=True)
    failing = {"FAIL_IN": victim, "FAIL_FIRST": str(first), "FAIL_COUNT": str(count)}
    variables = {**os.environ, **failing, "LD_PRELOAD": str(built.no_memory)}
    return run(*command(built, way, "work"), env=variables, status=None, timeout=60)


@pytest.mark.plain
@main_ways
def test_the_recorder_runs_out_of_memory(built, way):
    """The first few allocations come before it is known which command is to run."""
    for seed in SEEDS:
        chance = random.Random(seed)
        first = int(2 ** chance.uniform(3, 12 if seed else 7))
        result = without_memory(built, way, "recorder", first, chance.choice([1, 10**9]))
        check_ran_or_refused(built, result)
        assert seed or Path("failed").exists()


@pytest.mark.plain
@main_ways
def test_the_agent_runs_out_of_memory(built, way):
    for seed in SEEDS:
        result = without_memory(
            built, way, "agent", (seed // 2 + 2) % 12, 1 if seed % 2 else 10**9
        )
        assert (result.stdout, result.returncode) == (built.ending, 0), seed
        assert DAMAGED not in result.stderr, seed
        assert seed or "memory" in result.stderr or "address space" in result.stderr


@pytest.mark.plain
def test_the_tracer_leaves_a_small_address_space_to_the_program(built):
    result = run(*command(built, "trace", "work", before="ulimit -v 500000"))
    assert result.stdout == built.ending
    assert "not traced, for want of address space: 1;" in result.stderr
