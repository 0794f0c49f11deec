"""Calling contexts. `spin(n)` runs 2n + 1 instructions."""

import re
from pathlib import Path

import pytest

from support import backstay, build, folded
from support.counts import count, count_unchanged, needs_translator, program
from support.running import report

pytestmark = needs_translator


def spins(stacks, below="main"):
    """The instructions of `spin`, by its callers below that one."""
    found = {}
    for stack, weight in stacks.within(";spin$").items():
        callers = stack.removesuffix(";spin").rpartition(f"{below};")[2]
        found[callers] = found.get(callers, 0) + weight
    return found


def calls(pattern):
    return folded("--metric", "calls").weight(pattern)


def test_longjmp_closes_the_frames_that_it_leaves():
    assert spins(count(program("flow.cc"), "jumps")) == {
        "jumps": 5 * 201,
        "jumps;dive": 5 * 21,
        "jumps;dive;dive": 5 * 21,
        "jumps;dive;dive;dive": 5 * 21,
    }


def test_an_exception_cleans_up_in_the_context_of_each_frame():
    assert spins(count(program("flow.cc"), "exceptions")) == {
        "exceptions": 2 * 85,
        "exceptions;thrower;guard::~guard": 2 * 15,
        "exceptions;thrower;thrower;guard::~guard": 2 * 15,
    }
    assert calls(";thrower$") == 4


def test_tail_calls_invent_no_recursion():
    stacks = count(program("flow.cc"), "tail_calls")
    assert spins(stacks) == {"tail_calls;even": 101 * 3, "tail_calls;odd": 100 * 5}
    assert (calls(";even$"), calls(";odd$")) == (101, 100)


def test_a_coroutine_has_a_stack_of_its_own_on_any_thread():
    stacks = count(program("flow.cc"), "coroutines")
    assert stacks.within(";yield;spin$") == {"coroutine;yield;spin": 8 * 7}
    assert stacks.weight(";main;coroutines;resume_both;spin$") == 4 * 11
    assert stacks.weight(";resume_both;spin$") == 5 * 11
    assert not stacks.within(r"^\[broken|resume_both;.*yield")


def test_calls_within_a_function_and_running_on_into_the_next():
    count(build("count/instructions.S", "-nostdlib", "-static"))
    assert folded("--metric", "calls") == {
        "_start": 1,
        "_start;keep_flags": 3 * 3,
        "_start;set_carry": 3 * 4,
        "_start;thunk": 3,
        "_start;pop_two": 3,
        "_start;run_on": 3,
    }


def test_a_handler_is_under_what_it_interrupted():
    stacks = count(program("signals.c"), "masks").within(";spin$")
    assert stacks.total == stacks.weight(r";main;masks;([^;]+;){2,3}show_mask;spin$") == 5 * 41


def test_a_jump_from_the_other_stack_after_an_overflow():
    count_unchanged(program("signals.c"), "overflow")
    tree = backstay("report", "--view", "callers", "--function", "spin")
    assert "overflow" in tree.stdout and "recurse" not in tree.stdout


def test_a_forked_child_keeps_its_frames_and_an_exec_starts_anew():
    assert spins(count(program("tasks.c"), "processes", status=7)) == {
        "processes": 1001,
        "processes;child": 61,
        "child": 3 * 61,
    }


def test_threads_that_share_translations_lose_no_count():
    stacks = count(program("tasks.c"), "parallel")
    assert stacks.weight(";worker;spin$") == 2 * 100_000_000 + 4
    assert "5 threads" in backstay("report").stdout


@pytest.mark.plain
def test_more_threads_in_turn_than_there_is_room_for_at_once():
    assert count(program("tasks.c"), "crowd").weight(";worker;spin$") == 2500 * (2 * 10 + 4)


@pytest.mark.plain
def test_deep_recursion():
    backstay("count", "--", program("flow.cc"), "deep")
    [descend] = [row for row in report()["functions"] if row["name"] == "descend"]
    assert descend["calls"] == 200001


def test_a_recursion_from_two_places_needs_few_contexts():
    Path("tree.c").write_text(
        "__attribute__((noipa)) int tree(int n) { return n ? tree(n - 1) + tree(n - 1) : 0; }"
        "int main(void) { return tree(15); }"
    )
    stacks = count(build("tree.c", "-O0", output="tree"), flags=["--max-contexts", "2000"])
    assert not stacks.within(r"^\[broken")
    assert calls(";main" + ";tree" * 16 + "$") == 1 << 15


def test_past_the_bound_on_contexts_each_function_stays_exact():
    def own(stacks):
        return stacks.total, stacks.weight("branch$"), stacks.weight("spin$"), calls("branch$")

    path = program("flow.cc")
    whole = own(count(path, "many_contexts"))
    said = backstay("count", "--max-contexts", "2000", "--", path, "many_contexts").stderr
    assert own(folded()) == whole and whole[2:] == (3 * 8191, 8191)
    unplaced = int(re.search(r"(\d+) calls found no room", said)[1])
    assert unplaced == calls(r"^\[broken: too many contexts\];") > 10000
