"""A stack is whole only if the code bears out its steps and its root."""

import pytest

from support import BUILD, build, record, run
from support.stacks import BROKEN


def wrong_steps(scene):
    program = build("record/false_callers.c", "-O1")
    return run(BUILD / "tests/step_and_unwind", program, scene).stdout.splitlines()[:-1]


@pytest.mark.plain
@pytest.mark.parametrize("scene", ["stale", "subroutine", "no-calls", "false-root"])
def test_the_true_stack_is_found_from_the_first_sample(scene):
    assert wrong_steps(scene) == []


@pytest.mark.plain
def test_a_stale_address_or_a_zero_that_nothing_corrects_breaks_the_stack():
    wrong = wrong_steps("opaque")
    assert len(wrong) >= 6
    assert all(": 1 frames for " in line and not line.endswith("whole") for line in wrong), wrong


@pytest.mark.parametrize("start", ["zero", "planted", "trampoline", "marked"])
def test_the_first_frame_of_a_fiber_is_a_root(start):
    callers = {"zero": "^", "planted": "^finish;"}.get(start, f"^{start};")
    record(build("record/fibers.c"), start).assert_callers(callers + "fiber;")


def test_the_stacks_of_io_urings_workers_are_whole():
    program = build("record/kernel_worker.c")
    if run(program, status=None).returncode == 77:
        pytest.skip("io_uring is not allowed here")
    stacks = record(program)
    if not stacks.weight(r"_\[k\]"):
        pytest.skip("the kernel may not be sampled")
    assert stacks.weight("io_wq_worker") > 0
    assert stacks.weight(BROKEN + ".*io_worker_handle_work") == 0
