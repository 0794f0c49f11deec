"""backstay record on the ports. qemu-user has no perf events: tests/kernels covers those."""

import pytest

from support.ports import PROTECTION, Port, each
from support.stacks import BROKEN, MAIN
from support.watching import ALL, build_small_stacks, check_small_stacks


@pytest.mark.parametrize(
    "port, flags",
    each(
        {
            "aarch64": [(PROTECTION["aarch64"],), ("-fno-asynchronous-unwind-tables",)],
            "s390x": [("-O2",), ("-fno-asynchronous-unwind-tables",)],
        }
    ),
)
def test_stacks_are_whole_at_any_instruction(port, flags):
    program = port.build("record/busy_frames.c", "-fno-unwind-tables", flags)
    stacks = port.profile("record", "-singlestep", program, 800)
    assert stacks.total > 300  # the emulator's time in the kernel is not sampled
    stacks.assert_at_least(f"^(?!{BROKEN})", 0.995)
    stacks.assert_at_least(MAIN + "qsort.*;compare;", 0.25)
    stacks.assert_at_least(MAIN + ".*;with_context;over_greedy_leaf;greedy_leaf", 0.15)
    stacks.assert_at_least(MAIN + ".*;plain;over_greedy_leaf;greedy_leaf", 0.15)
    assert stacks.share(rf"^(?!\[broken|{MAIN}.*;over_greedy_leaf).*;greedy_leaf") == 0


@pytest.mark.parametrize(
    "scene, callers",
    [
        ("deep", MAIN + "(descend;){5000}"),
        ("signal-stack", MAIN + "use_signal_stack;.*;on_side_stack;"),
        ("coroutine", r"^[^[;]+;"),
    ],
    ids=["deep", "signal-stack", "coroutine"],
)
def test_large_and_other_stacks(port, scene, callers):
    stacks = port.profile("record", port.build("record/large_stacks.c"), scene)
    stacks.assert_callers(callers, "long_burn;burn")


def test_threads_and_forks(port):
    stacks = port.profile("record", port.build("record/lives.c"), "mixed")
    stacks.assert_at_least(f"^(?!{BROKEN})", 0.98)
    stacks.assert_callers(MAIN + "come_and_go;", "in_child;burn", share=0.25)
    stacks.assert_callers(r"^[^[]*;", "in_thread;burn", share=0.25)


def test_a_static_program_is_named_as_the_reason_for_no_samples(port):
    program = port.build("record/busy_frames.c", "-static")
    last = port.backstay("record", "--", *port.emulator, program, 1).stderr.splitlines()[-1]
    assert "nothing was recorded" in last and f"{program}: it is statically linked" in last


def test_pages_of_64_kb():
    """In a second thread: with such pages, qemu 7 takes the first one's TLS for unmapped."""
    port = Port("aarch64")
    stacks = port.profile("record", "-p", "65536", port.build("record/lives.c"), "orphans")
    stacks.assert_callers(r"^[^[]*;in_thread;")


def test_heap_locks_and_io_on_small_stacks(port):
    program = build_small_stacks(port.build)
    watched = port.backstay("record", *ALL, "--", *port.emulator, program)
    check_small_stacks(port.run(program).stdout, watched.stdout, most_bytes=1536)


@pytest.mark.parametrize("how", ["alone", "early"])
def test_a_handler_that_asks_for_an_absent_alternate_stack(port, how):
    stacks = port.profile("record", port.build("record/unharmed.c"), "on_stack", how)
    stacks.assert_callers(r"^[^[].*;take_signals;.*large_handler;", "spin", share=0.7)
