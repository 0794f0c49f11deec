"""Each instruction's count, against single-stepping and against Callgrind."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from support import PROGRAMS, build, folded, run
from support.counts import BY_ADDRESS, Costs, assert_same_at_each_address, count_unchanged
from support.counts import needs_translator, ours, program, theirs

pytestmark = [needs_translator, pytest.mark.plain]

GENERATED = range(0x10000000, 0x10001000)
# Otherwise the first exception sorts all FDEs, in a million steps.
UNSORTED_FRAMES = "-Wl,--eh-frame-hdr,--wrap=__register_frame_info,--wrap=__deregister_frame_info"


def stepped(*command):
    run(build("count/step.c", output="step"), "steps", *command, status=None, env={})
    pairs = map(str.split, Path("steps").read_text().splitlines())
    return {int(address, 16): int(times) for address, times in pairs}


def counted(*command, flags=()):
    count_unchanged(*command, flags=[*BY_ADDRESS, "--callgrind-out-file=ours.out", *flags])
    found = Counter()
    for (_, address), costs in Costs("ours.out").by_place.items():
        found[address] += costs["Ir"]
    return found


def comparable(path):
    """The test's own code, which alone has lines, and the libraries' for leaving functions. The
    rest depends on addresses, on the processor and on the scheduler."""
    ranges = [GENERATED]
    for line in run("nm", "-S", "-l", "--defined-only", path).stdout.splitlines():
        if re.search(r" [tTW] .*(/count/|spin$|longjmp|context$|_Unwind_Raise|uw_update)", line):
            start, size = (int(word, 16) for word in line.split()[:2])
            ranges.append(range(start, start + size))
    return lambda counts: {at: n for at, n in counts.items() if any(at in r for r in ranges)}


@pytest.mark.parametrize(
    "source, mode",
    [
        *(("flow.cc", mode) for mode in ["jumps", "exceptions", "tail_calls", "coroutines"]),
        *(("signals.c", mode) for mode in ["faults", "masks", "crash"]),
        *(("tasks.c", mode) for mode in ["threads", "processes"]),
        ("generated.c", "in_place"),
        ("generated.c", "through_another_mapping"),
        ("generated.c", "protected"),
        ("generated.c", "by_itself"),
        ("generated.c", "wide_vectors"),
    ],
)
def test_counts_equal_single_stepping(source, mode):
    if mode == "wide_vectors" and "avx512f" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this processor has no AVX-512")
    path = program(source, "-static", UNSORTED_FRAMES)
    keep = comparable(path)
    truth = keep(stepped(path, mode))
    assert len(truth) > 30
    assert keep(counted(path, mode)) == truth


@pytest.mark.parametrize("flags", [[], ["--cache-sim=yes", "--branch-sim=yes"]])
@pytest.mark.parametrize("address", [0x400000, 0x7000_0000])
def test_instructions_that_cannot_be_copied_do_what_they_should(address, flags):
    path = build("count/instructions.S", "-nostdlib", "-static", f"-Wl,-Ttext-segment={address:#x}")
    run(path)
    truth = stepped(path)
    found = counted(path, flags=flags)
    [last] = found.keys() - truth.keys()  # the exit, after which no step ends
    assert found == {**truth, last: 1}


def test_operands_out_of_reach_of_the_translations_and_of_a_plain_address():
    source = (PROGRAMS / "count/instructions.S").read_text()
    Path("far.S").write_text(
        source.replace(".quad keep_flags, set_carry", ".quad 0, 0").replace(
            "again:",
            "lea keep_flags(%rip), %rax; mov %rax, table(%rip);"
            "lea set_carry(%rip), %rax; mov %rax, table + 8(%rip); again:",
        )
    )
    path = build("far.S", "-nostdlib", "-static", "-Wl,-Ttext-segment=0x100000000000")
    assert counted(path).total() == sum(stepped(path).values()) + 1


def test_a_real_program_and_its_loader_equal_callgrind_at_each_address():
    gzip = Path(shutil.which("gzip")).resolve()
    Path("text").write_text("".join(f"{n * n % 1009} words\n" for n in range(5000)))
    command = gzip, "-9", "-n", "-c", "text"
    our_costs, their_costs = ours(*command), theirs(*command)
    assert assert_same_at_each_address(our_costs, their_costs, gzip) > 1500
    loader = "ld-linux-x86-64.so.2"
    header = run("readelf", "-h", f"/lib64/{loader}").stdout
    entry = int(re.search(r"Entry point address: +(\w+)", header)[1], 16)
    assert our_costs.instructions_in(loader)[entry] == 1


def test_instructions_and_contexts_add_up_to_the_same():
    costs = ours(program("flow.cc"), "exceptions", flags=["-o", "backstay.data"])
    by_context = Counter()
    for stack, weight in folded().items():
        by_context[stack.rpartition(";")[2]] += weight
    assert {name: each["Ir"] for name, each in costs.by_function.items()} == by_context
    assert costs.header["totals"] == str(by_context.total())
