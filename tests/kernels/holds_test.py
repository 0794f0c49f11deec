"""Holds under the schedulers of Linux 6.1 and 6.12. Denying sched_setattr takes the short slice
from the second, which then schedules as Linux 6.6 to 6.11 do."""

import random
import re
from pathlib import Path

import pytest

from support import build, folded, run, sampled
from support.guests import Scene, outcome, play
from support.holds import DEEP, FALSE_STACK, HARMS, whole_turns
from support.running import report
from support.stacks import MAIN

pytestmark = pytest.mark.timeout(2000)

WIDTH, HEIGHT, FRAMES = 320, 192, 14
SORTS = 5
SORT = """
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Key{n}(u64, [u8; {n}]);
pub fn sort{n}(keys: Vec<Key{n}>) -> std::collections::BTreeSet<Key{n}> {{
    keys.into_iter().collect()
}}
"""
TWO = "record ./two_stacks 10500"
NO_SLICE = "./deny sched_setattr"
TURNS = {
    "user": Scene(TWO),
    "user-busy": Scene(TWO, busy_loops=2),
    "root": Scene(TWO, user="root"),
    "no-slice": Scene(TWO, prefix=NO_SLICE),
    "no-slice-busy": Scene(TWO, prefix=NO_SLICE, busy_loops=2),
}
REAL = {
    "x265": f"record x265 --no-progress --input-res {WIDTH}x{HEIGHT} --fps 25 in.yuv -o $USER.hevc",
    "rustc": "record rustc -O --crate-type=lib --emit=obj -o $USER.o sorts.rs",
}
WHOLE = {
    **{
        f"{name}-{user}": Scene(arguments, {r"^(?!\[broken)": 0.999}, user=user)
        for name, arguments in REAL.items()
        for user in ("user", "root")
    },
    "reading": Scene("record ./large_stacks reading", {DEEP + r".*_\[k\]$": 0.8}, user="root"),
    "reading-user": Scene("record ./large_stacks reading", {DEEP + r".*_\[k\]$": 0.8}, paranoid=1),
    "huge": Scene("record ./large_stacks huge", {MAIN + "huge_frame;long_burn": 0.9}),
    "threads": Scene("record ./large_stacks threads", {"^[^[]*;in_thread;(descend;){5000}": 0.8}),
    **{name: Scene(f"record ./undisturbed {name}", {MAIN: 0.5}) for name in HARMS},
}
# The kernel does this by itself when its interrupts take too long.
SLOWED = {"slowed": Scene("record ./large_stacks", user="root", prefix="sh lower_the_rate")}


def prepare(folder):
    for name in "record/two_stacks", "record/large_stacks", "record/undisturbed", "deny":
        build(f"{name}.c", "-fno-stack-clash-protection", output=folder / name.split("/")[-1])
    (folder / "loop.c").write_text("int main(void) { for (;;) continue; }")
    build(folder / "loop.c", output=folder / "busy_loop")
    (folder / "sorts.rs").write_text("".join(SORT.format(n=n) for n in range(SORTS)))
    (folder / "in.yuv").write_bytes(random.Random(1).randbytes(WIDTH * HEIGHT * FRAMES * 3 // 2))
    (folder / "lower_the_rate").write_text(
        'echo 1000 >/proc/sys/kernel/perf_event_max_sample_rate; exec "$@"'
    )
    rust = run("/usr/bin/rustc", "--print", "target-libdir").stdout.strip()
    (folder / "borrowed").write_text(f"/usr/bin/x265\n/usr/bin/rustc\n{Path(rust)}\n")


@pytest.fixture(scope="module", params=["x86_64", "x86_64-6.12"])
def results(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    prepare(folder)
    return play(request.param, folder, TURNS | WHOLE | SLOWED)


@pytest.mark.parametrize("name", TURNS)
def test_two_stacks_in_quick_turns(results, name):
    profile, messages = outcome(results, name)
    stacks, truth = sampled(profile), float(re.search(r"(?m)^0\.\d+$", messages)[0])
    print(
        f"{stacks.total} samples, {stacks.share(MAIN):.2%} whole, "
        f"{stacks.weight(FALSE_STACK)} false, "
        f"east {whole_turns(stacks).share('east_leaf'):.3f} for {truth:.3f}"
    )
    assert stacks.total > 10000
    assert stacks.share(FALSE_STACK) < 1 / 10000
    assert stacks.share(MAIN) > (0.95 if TURNS[name].prefix else 0.99)
    whole_turns(stacks).assert_share("east_leaf", truth)


@pytest.mark.parametrize("name", WHOLE)
def test_stacks_are_whole(results, name):
    stacks = folded(outcome(results, name)[0])
    for pattern, least in WHOLE[name].shares.items():
        print(f"{stacks.share(pattern):.2%} of {stacks.total} samples")
        assert stacks.share(pattern) >= least


def test_a_lowered_limit_lowers_the_default_rate(results):
    profile, messages = outcome(results, "slowed")
    assert "perf_event_max_sample_rate" in messages
    sampled(profile).assert_weight("", 0.6 * 500)
    assert report(profile)["trust"]["throttles"] == 0
