"""backstay record on the ports. qemu-user has no perf events: tests/kernels covers those."""

import pytest

from support.ports import PROTECTION, Port, each
from support.watching import ALL, build_small_stacks, check_small_stacks

MAIN = r"^_start;[^[]*;main;"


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
    assert stacks.total > 400 and stacks.share(r"^\[broken") < 0.02
    assert stacks.share(MAIN + "qsort.*;compare;") > 0.1
    assert stacks.share(MAIN + ".*;with_context;over_greedy_leaf;greedy_leaf") > 0.03
    assert stacks.share(MAIN + ".*;plain;over_greedy_leaf;greedy_leaf") > 0.03
    assert stacks.share(rf"^(?!\[broken|{MAIN}.*;over_greedy_leaf).*;greedy_leaf") == 0


@pytest.mark.parametrize(
    "scene, pattern",
    [
        ("deep", MAIN + "(descend;){5000}long_burn;burn"),
        ("signal-stack", MAIN + "use_signal_stack;.*;on_side_stack;long_burn;burn"),
        ("coroutine", r"^[^[;]+;long_burn;burn"),
    ],
    ids=["deep", "signal-stack", "coroutine"],
)
def test_large_and_other_stacks(port, scene, pattern):
    assert port.profile("record", port.build("record/large_stacks.c"), scene).share(pattern) > 0.8


def test_threads_and_forks(port):
    stacks = port.profile("record", port.build("record/lives.c"), "mixed")
    assert stacks.share(r"^\[broken") < 0.05
    assert stacks.share(MAIN + "come_and_go;in_child;burn") > 0.1
    assert stacks.share(r"^[^[]*;in_thread;burn") > 0.1


def test_a_static_program_is_named_as_the_reason_for_no_samples(port):
    program = port.build("record/busy_frames.c", "-static")
    last = port.backstay("record", "--", *port.emulator, program, 1).stderr.splitlines()[-1]
    assert "nothing was recorded" in last and f"{program}: it is statically linked" in last


def test_pages_of_64_kb():
    """In a second thread: with such pages, qemu 7 takes the first one's TLS for unmapped."""
    port = Port("aarch64")
    stacks = port.profile("record", "-p", "65536", port.build("record/lives.c"), "orphans")
    assert stacks.share(r"^[^[]*;in_thread;burn") > 0.8


def test_heap_locks_and_io_on_small_stacks(port):
    program = build_small_stacks(port.build)
    watched = port.backstay("record", *ALL, "--", *port.emulator, program)
    check_small_stacks(port.run(program).stdout, watched.stdout, most_bytes=1536)


@pytest.mark.parametrize("how", ["alone", "early"])
def test_a_handler_that_asks_for_an_absent_alternate_stack(port, how):
    stacks = port.profile("record", port.build("record/unharmed.c"), "on_stack", how)
    assert stacks.share(r"^[^[].*;take_signals;.*large_handler;spin") > 0.7
