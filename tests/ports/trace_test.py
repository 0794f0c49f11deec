"""backstay trace on the ports."""

import json
import re

import pytest

from cli.trace.slow_test import KILLED, SLOW, check_every_ending, durations, report
from cli.trace.trace_test import ALL_FLOWS, CALLBACKS, FLOWS, INSTRUMENT
from support import PROGRAMS, ROOT, backstay, folded
from support.ports import PROTECTION, Port, each

PROTECTED = PROTECTION["aarch64"]
PATCHABLE = "-fpatchable-function-entry=3"

# The emulator cannot start the program again, and the start files have no hooks unless patched.
EMULATED_FLOWS = ALL_FLOWS | CALLBACKS
STALE = {f"main{rest}": 1 for rest in ["", ";first", ";first;rare", ";second", ";second;leaf"]}
START_FILES = re.compile(r"^(_|call_weak_fn|frame_dummy|(de)?register_tm_clones)")


@pytest.mark.parametrize(
    "port, compiler, flags",
    each(
        {
            "aarch64": [
                ("g++", f"{INSTRUMENT} {PROTECTED}"),
                ("g++", "-pg"),
                ("g++", f"{PATCHABLE} {PROTECTED}"),
                ("g++", f"{PATCHABLE} -pg -O0"),
                ("clang++", "-pg"),
            ],
            "s390x": [
                ("g++", INSTRUMENT),
                ("g++", "-pg"),
                ("g++", "-pg -mfentry"),
                ("g++", f"{PATCHABLE} {INSTRUMENT} -O0"),
                ("g++", PATCHABLE),
                ("clang++", "-pg -fasynchronous-unwind-tables"),
            ],
        }
    ),
)
def test_every_hook_gives_exact_contexts(port, compiler, flags):
    assert port.profile("trace", port.build_flow(flags, compiler), *FLOWS) == EMULATED_FLOWS
    assert "searching the stack" not in backstay("report", "--caveats").stdout


def test_a_program_without_hooks_is_patched(port):
    stacks = port.profile("trace", port.build_flow(""), *FLOWS, flags=["--patch"])
    assert {s: n for s, n in stacks.items() if not START_FILES.match(s)} == EMULATED_FLOWS


def test_patches_time_a_call_however_it_ends(port):
    flags = ["-pthread", "-foptimize-sibling-calls", PROTECTION[port.name]]
    program = port.build("patch/slow.cc", *flags, compiler="g++")
    command = ["trace", "--patch", *SLOW, "--", *port.emulator, program]
    check_every_ending(port.backstay(*command, status=KILLED))


def test_times_and_the_timeline(port):
    port.profile("trace", port.build_flow(INSTRUMENT), *FLOWS, flags=["--timeline"])
    events = json.loads(backstay("export", "--format", "chrome").stdout)["traceEvents"]
    assert sum(event["ph"] in "XB" for event in events) == sum(EMULATED_FLOWS.values())
    port.backstay("trace", *port.emulator, "./prog", "dies", status=-9)
    assert 49e6 < folded("--metric", "time")["main;dies"] < 60e9


@pytest.mark.parametrize("hook", ["-pg", PATCHABLE, "-g"])
def test_code_whose_branch_targets_are_enforced(hook):
    port = Port("aarch64")
    program = port.build_guarded("trace/stale.c", hook)
    flags = ["--patch-library", "libguarded.so"] if hook == "-g" else []
    assert port.profile("trace", program, flags=flags) == STALE


def test_pages_of_64_kb():
    port = Port("aarch64")
    program = port.build_flow(PATCHABLE)
    assert port.profile("trace", "-p", "65536", program, *FLOWS) == EMULATED_FLOWS


@pytest.mark.parametrize(
    "port, flags",
    each(
        {
            "aarch64": [(INSTRUMENT,), ("-pg",), (PATCHABLE,)],
            "s390x": [(f"-march=z13 {hook}",) for hook in ["-pg", "-pg -mfentry", PATCHABLE]],
        }
    ),
)
def test_registers_and_errno_survive(port, flags):
    stacks = port.profile("trace", port.build("trace/registers.c", *flags.split()))
    names = {re.sub(r"\.\w+", "", stack) for stack in stacks}
    assert names == {"main", "main;add_wide", "main;add_words", "main;add_list"}


def test_scalable_vectors_survive():
    port = Port("aarch64")
    program = port.build("trace/aarch64/scalable.c", "-march=armv8-a+sve", PATCHABLE)
    assert port.profile("trace", program) == {"main": 1, "main;add_chosen": 1}


@pytest.mark.parametrize("hook", [INSTRUMENT, "-pg"])
def test_signals_may_interrupt_any_instruction(port, hook):
    program = port.build("trace/ticks.c", hook, "-DSLOWNESS=20")
    steps, ticks = port.backstay("trace", *port.emulator, "-singlestep", program).stdout.split()
    stacks = folded()
    assert stacks.pop("main") == 1 and stacks.pop("main;step") == int(steps)
    assert all(re.fullmatch("main(;step)?;on_tick(;step)?", stack) for stack in stacks)
    assert stacks.total == 2 * int(ticks)


def test_callers_without_unwind_information_are_found(port):
    bare = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fno-exceptions"]
    program = port.build("trace/stale.c", INSTRUMENT, *bare)
    assert port.profile("trace", program) == STALE


def test_many_contexts_have_exact_counts_and_no_recursion(port):
    program = port.build(ROOT / "bench/many_calls.c", INSTRUMENT)
    chain = ["main", *(f"link{number}" for number in range(18, -1, -1))]
    expected = {";".join(chain[:depth]): 4096 for depth in range(2, 21)}
    assert port.profile("trace", program, 4096, 4095) == {"main": 1, **expected}


def test_first_instructions_that_are_hard_to_move(port):
    source = PROGRAMS / "patch" / port.name / "first_instructions.S"
    program = port.build("patch/first.c", source)
    warnings = port.backstay("trace", "--patch", *port.emulator, program).stderr
    expected = dict.fromkeys(re.findall(r"^function (\w+)", source.read_text(), re.M), 2)
    expected["plain"] += 2 * sum("tail_call" in name for name in expected)
    if expected.pop("crowded", None):
        assert "there is no room for a jump: crowded" in warnings
    counts = dict.fromkeys(expected, 0)
    for stack, count in folded().items():
        if stack.startswith("main;"):
            counts[stack.rpartition(";")[2]] += count
    assert counts == expected


def test_all_of_libc_may_be_patched(port):
    program = port.build("every_frame.c")
    stacks = port.profile("trace", program, flags=["--patch", "--patch-library", "libc.so.6"])
    assert stacks.share(r";main;qsort.*;compare;(choose;)?variadic[^;]*;[^;]*vsnprintf") > 0
    calls = {row["name"]: row["calls"] for row in report()["functions"]}
    timed = {name: row for name, row in durations().items() if not row["unfinished_calls"]}
    assert {name: row["timed_calls"] for name, row in timed.items()}.items() <= calls.items()
    assert len(timed) > 0.7 * len(calls)
