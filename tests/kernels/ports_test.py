"""The ports on Debian's own kernels, under qemu-system. One boot runs all of a port's scenes."""

import pytest

from cli.trace.trace_test import ALL_FLOWS, FLOWS
from ports.rows_test import SCALABLE
from support import folded
from support.guests import Scene, outcome, play
from support.holds import DEEP, FALSE_STACK, HARMS
from support.ports import NAMES, PROTECTION, Port
from support.running import report
from support.stacks import MAIN

pytestmark = pytest.mark.timeout(2000)

# The clock of the s390x guest also counts the time that qemu takes to translate new code. That
# makes the first stacks dear and the next ones few, so its programs run longer.
SLOWNESS = {"aarch64": 1, "s390x": 5}

BUSY = {
    MAIN + "qsort.*;compare;": 0.01,
    MAIN + ".*;with_context;over_greedy_leaf;greedy_leaf": 0.005,
    MAIN + ".*;plain;over_greedy_leaf;greedy_leaf": 0.005,
    "^_start;": 0.95,
}
LIVES = {MAIN + "come_and_go;in_child;burn": 0.03, "in_thread;burn": 0.03, "after_exec;burn": 0.03}


SAMPLED = {
    "frames": Scene("./busy_frames $milliseconds", BUSY),
    "inferred": Scene("./bare_frames $milliseconds", BUSY),
    "vdso": Scene("./clock_polling", {MAIN + ".*clock_gettime": 0.5, "^_start;": 0.9}),
    "lives": Scene("./lives mixed", LIVES),
    "deep": Scene("./large_stacks", {DEEP + "long_burn;burn": 0.5}),
    "huge": Scene("./large_stacks huge", {MAIN + "huge_frame;long_burn;burn": 0.5}),
    "signal-stack": Scene("./large_stacks signal-stack", {MAIN + ".*;on_side_stack;long": 0.5}),
    "coroutine": Scene("./large_stacks coroutine", {"^[^[;]+;long_burn;burn": 0.7}),
    "waits": Scene("./large_stacks alternate", {DEEP + "short_burn": 0.05}),
    "own-signals": Scene("./large_stacks own-signals", {DEEP + "own_signals": 0.5}, status=42),
}
SCENES = {
    **{
        f"signal-{name}": Scene(
            f"record --sampler signal {scene.arguments}", scene.shares, None, status=scene.status
        )
        for name, scene in SAMPLED.items()
    },
    **{
        f"kernel-{name}": Scene(f"record {scene.arguments}", scene.shares, status=scene.status)
        for name, scene in SAMPLED.items()
    },
    **{f"kernel-harm-{name}": Scene(f"record ./undisturbed {name}") for name in HARMS},
    "kernel-two": Scene("record ./two_stacks $milliseconds", {MAIN: 0.9}),
    "kernel-two-root": Scene("record ./two_stacks $milliseconds", {MAIN: 0.9}, user="root"),
    "kernel-reading": Scene("record ./large_stacks reading", {DEEP + r".*_\[k\]$": 0.5}, 2, "root"),
    "kernel-static": Scene("record ./static_frames $milliseconds", BUSY | {"^_start;": 0.9}),
    "kernel-root": Scene(
        "record ./busy_frames $milliseconds", {MAIN + "raise.*sys_tgkill": 0.01}, 2, "root"
    ),
}
OTHERS = {
    "fallback": Scene("record ./lives", paranoid=None),
    "cycles": Scene("record -e cycles ./busy_frames $milliseconds"),
    "scalable": Scene("record ./scalable_frames 30"),
    "guarded": Scene("trace --patch-library libguarded.so ./guarded"),
    "trace": Scene(f"trace --patch ./flow {' '.join(FLOWS)}"),
}


def build_programs(port, folder):
    protection, slowness = PROTECTION[port.name], f"-DSLOWNESS={SLOWNESS[port.name]}"
    bare = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    for name in (
        "busy_frames",
        "clock_polling",
        "large_stacks",
        "lives",
        "two_stacks",
        "undisturbed",
    ):
        port.build(f"record/{name}.c", protection, slowness, output=folder / name)
    port.build("record/busy_frames.c", *bare, slowness, output=folder / "bare_frames")
    port.build("record/busy_frames.c", "-static", slowness, output=folder / "static_frames")
    port.build_guarded("trace/stale.c", output=folder / "guarded")
    if port.name == "aarch64":
        port.build(*SCALABLE, output=folder / "scalable_frames")
    port.build_flow(protection, output=folder / "flow")


@pytest.fixture(scope="module", params=NAMES)
def results(request, tmp_path_factory):
    """The folder with each scene's profile, messages and exit status."""
    folder = tmp_path_factory.mktemp(request.param)
    build_programs(Port(request.param), folder)
    preamble = f"export milliseconds={3000 * SLOWNESS[request.param]}"
    return play(request.param, folder, SCENES | OTHERS, preamble)


@pytest.mark.parametrize("name", SCENES)
def test_stacks(results, name):
    scene = SCENES[name]
    if (results.parent.name[:5], name) == ("s390x", "signal-waits"):
        pytest.skip(
            "the signal sampler can interrupt a wait there: see docs/internals/signal-sampler.md"
        )
    profile, _ = outcome(results, name, scene.status)
    assert (report(profile)["recording"]["sampler"] == "signal") == (scene.paranoid is None)
    if scene.paranoid is None and scene.arguments.startswith("record ./large_stacks"):
        assert folded(profile).total > 100, "most of the run is in no sample"
    # An emulated loader takes a good part of a short run.
    stacks = folded(profile).without("^ld")
    for pattern, least in scene.shares.items():
        assert stacks.share(pattern) > least, pattern
    assert stacks.share(rf"^(?!\[broken|{MAIN}.*;over_greedy_leaf).*;greedy_leaf") == 0
    assert stacks.share(FALSE_STACK) == 0


def test_the_signal_sampler_takes_over_unless_it_can_make_waits_fail(results):
    profile, messages = outcome(results, "signal-frames")
    can_fail = report(profile)["recording"]["machine"] == "s390x"
    assert ("EINTR" in messages) == can_fail
    messages = outcome(results, "fallback", status=125 if can_fail else 0)[1]
    assert "perf_event_paranoid is 3" in messages and ("EINTR" in messages) == can_fail


def test_frames_that_hold_scalable_vectors(results):
    """The kernel's samples lack the length of a vector, and the program uses three."""
    if not results.parent.name.startswith("aarch64"):
        pytest.skip("only aarch64 has them")
    stacks = folded(outcome(results, "scalable")[0])
    callers = MAIN + "holds_vectors;allocates;saves_vectors;leaf"
    assert 0 < stacks.share(callers) == stacks.share(r"\bleaf\b")


def test_the_cycle_counter(results):
    if report(results / "kernel-frames.data")["recording"]["machine"] == "s390x":
        assert "this machine has none" in outcome(results, "cycles", status=125)[1]
        return
    profile, _ = outcome(results, "cycles")
    assert report(profile)["recording"]["metrics"] == ["cycles"]
    stacks = folded(profile)
    assert all(stacks.share(pattern) > least for pattern, least in BUSY.items())


def test_patched_code_is_counted(results):
    stacks = folded(outcome(results, "trace")[0])
    assert all(stacks.get(stack) == count for stack, count in ALL_FLOWS.items())
    assert folded(outcome(results, "guarded")[0])["main;second;leaf"] == 1
