"""Callgrind's options, requests, models and files, against Callgrind itself."""

import os
import re
from pathlib import Path

import pytest

from support import BACKSTAY, backstay, folded, run
from support.callgrind import pairs_within, read_calls
from support.counts import BY_ADDRESS, CACHES, Costs, count, needs_translator, ours, program
from support.counts import run_valgrind, theirs

pytestmark = needs_translator

# As iai-callgrind passes them.
HARNESS = """--tool=callgrind --error-exitcode=0 --trace-children=yes --fair-sched=try
--I1=32768,8,64 --D1=32768,8,64 --LL=8388608,16,64 --cache-sim=yes --compress-strings=no
--compress-pos=no --dump-line=yes --dump-instr=no --combine-dumps=no --separate-threads=yes
--toggle-collect=*easured --callgrind-out-file=bench.out.#%p --log-file=bench.log.#%p""".split()


@pytest.mark.plain
@pytest.mark.parametrize("pattern", ["measured", "measured?by*"])
def test_toggling_counts_what_callgrind_does(pattern):
    command, flags = (program("regions.c"), "functions"), [f"--toggle-collect={pattern}"]
    our_costs = ours(*command, flags=flags)
    # Callgrind 3.19 can crash on a pattern.
    flags = [f"--toggle-collect={pattern.replace('?by*', '_by_tail_call')}"]
    assert our_costs.by_place == theirs(*command, flags=flags).by_place
    assert 200 < our_costs.total["Ir"] < 1000


def test_a_toggle_keeps_its_callers_and_heeds_only_the_outermost_call():
    stacks = count(program("regions.c"), "recursion", flags=["--toggle-collect=measured(int)"])
    assert stacks.weight(";spin$") == 4 * 201
    assert stacks.total == stacks.weight(";main;recursion;measured")


def test_a_toggle_can_also_leave_out():
    flags = ["--collect-atstart=yes", "--toggle-collect=measured", "--toggle-collect=nothing"]
    said = backstay("count", *flags, program("regions.c"), "recursion").stderr
    assert folded().weight(";spin$") == 10001
    assert re.findall(r"collect=(\w+) matched no", said) == ["nothing"]


@pytest.mark.plain
def test_requests_make_the_parts_that_callgrind_makes():
    command, flags = (program("regions.c"), "requests"), ["--instr-atstart=no"]
    run_valgrind(*command, flags=flags)
    ours(*command, flags=flags)
    for suffix, turns in (".1", 300), (".2", 4000), ("", 7):
        one, other = Costs(f"ours.out{suffix}"), Costs(f"theirs.out{suffix}")
        assert one.by_function["spin"] == other.by_function["spin"] == {"Ir": 2 * turns + 1}
        assert one.by_function["inner"] == other.by_function["inner"]
        assert all(one.header[key] == other.header[key] for key in ["part", "Trigger"])


def test_parts_are_threads_of_the_profile_and_only_a_stand_in_says_it_is_valgrind():
    command = program("regions.c"), "requests"
    assert backstay("count", *command).stdout == "0\n"
    assert folded("--thread", "prog: first").weight(";spin$") == 601
    assert backstay("count", "--tool=callgrind", *command).stdout == "1\n"
    assert len(list(Path().glob("callgrind.out.*"))) == 3


@pytest.mark.plain
def test_caches_and_branches_are_within_a_percent_of_callgrind():
    command = program("regions.c"), "memory"
    flags = [*CACHES, "--LL=262144,4,64", "--branch-sim=yes"]
    one, other = ours(*command, flags=flags), theirs(*command, flags=flags)
    assert one.header["events"] == other.header["events"]
    assert one.header["totals"].split() == [
        str(one.total[event]) for event in one.header["events"].split()
    ]
    for function in "fill", "wander":
        mine, true = one.by_function[function], other.by_function[function]
        for event in "Ir", "Dr", "Dw", "Bc", "Bi":
            assert mine[event] == true[event]
        for event in "D1mr", "D1mw", "DLmr", "DLmw", "Bcm", "Bim":
            assert mine[event] == pytest.approx(true[event], rel=0.01, abs=10)
    for event in "Dr", "Dw", "D1mr", "D1mw":
        assert one.by_function["copy"][event] == pytest.approx(
            other.by_function["copy"][event], rel=0.01
        )


def test_one_line_stands_in_for_valgrind():
    Path("valgrind").write_text(f'#!/bin/sh\nexec {BACKSTAY} count "$@"\n')
    os.chmod("valgrind", 0o755)
    result = run("./valgrind", *HARNESS, "sh", "-c", f"{program('regions.c')} functions; true")
    assert result.stderr == "" and not Path("backstay.data").exists()
    [second] = Path().glob("bench.out.#*-02")
    pid = second.name[len("bench.out.#") : -len("-02")]
    for thread, calls in (1, 3), (2, 1):
        name = f"bench.out.#{pid}-0{thread}"
        costs = Costs(name)
        assert (costs.header["pid"], costs.header["thread"]) == (pid, str(thread))
        assert costs.header["events"] == "Ir Dr Dw I1mr D1mr D1mw ILmr DLmr DLmw"
        assert costs.by_function["spin"]["Ir"] == calls * 201
        assert pairs_within(read_calls(name), "prog")["measured", "inner"] == calls
        assert "=(" not in Path(name).read_text()
    assert Path(f"bench.log.#{pid}").read_text().startswith(f"=={pid}== ")


def test_without_children_an_exec_ends_the_count():
    command = "sh", "-c", f"{program('regions.c')} recursion; exit 4"
    assert count(*command, status=4).weight(";spin$") > 0
    assert count(*command, flags=["--trace-children=no"], status=4).weight(";spin$") == 0


def test_processes_without_a_pid_in_the_name_share_a_file():
    command = "sh", "-c", f"{program('regions.c')} recursion; ./prog recursion; true"
    backstay("count", *BY_ADDRESS, "--callgrind-out-file=%q{NAME}", *command, env={"NAME": "all"})
    assert Costs("all").by_function["spin"]["Ir"] == 2 * (4 * 201 + 10001)
