"""backstay report, for people and as JSON."""

import functools
import contextlib
import json
import os
import pty
import random
import re
import subprocess
import termios
from collections import Counter

import pytest

from support import BACKSTAY, backstay
from support.profiles import TOTALS, Profile


def report(*flags):
    return backstay("report", *flags).stdout


def report_json(*flags):
    return json.loads(report("--json", *flags))


def table(*flags):
    """The lines of the first table, without its heading and its binaries."""
    text = re.split(r"\n\n(?=[A-Z])", report(*flags).partition("Binary\n")[2])[0]
    return [line.removesuffix("prog").rstrip() for line in text.splitlines()]


def paths(tree):
    """The nodes of a JSON tree by their paths."""
    found = []
    for node in tree:
        found.append((() if node["parent"] is None else found[node["parent"]]) + (node["name"],))
    return dict(zip(found, tree))


@pytest.fixture
def small():
    profile = Profile().add("main", 10).add("main parse parse alloc", 40).add("main parse", 20)
    profile.add(["main", profile.frame("print", "pad"), "alloc"], 29).add("main rare", 1).save()


@pytest.fixture(params=range(3))
def random_stacks(request):
    generator = random.Random(request.param)
    stacks = Counter(
        tuple(generator.choices("abcd", k=generator.randint(1, 7))) for _ in range(300)
    )
    profile = Profile()
    for stack, weight in stacks.items():
        profile.add(stack, weight)
    profile.save()
    return stacks


def test_the_flat_view_is_the_default(small):
    assert table() == [
        "69.0%  69.0%       69  alloc",
        "20.0%  60.0%       20  parse",
        "10.0%   100%       10  main",
        " 1.0%   1.0%        1  rare",
    ]


def test_the_flat_view_can_be_ordered_and_cut(small):
    assert [line.split()[-1] for line in table("--sort", "total", "-n", "2")] == ["main", "alloc"]
    assert "And 2 more, with 11.0% of the samples" in report("--min", "20%")
    assert table("--sort", "own") == table("--sort", "self") == table()
    assert "the choices are self, total" in backstay("report", "--sort", "x", status=2).stderr


def test_the_top_down_view_indents_only_at_forks(small):
    assert table("--view", "top-down") == [
        " 100%  10.0%  main",
        "60.0%  20.0%  ├ parse (recursive)",
        "40.0%  40.0%  │ alloc",
        "29.0%         └ print",
        "29.0%           pad (inlined)",
        "29.0%  29.0%    alloc",
    ]


def test_a_tree_cut_by_depth_shows_where(small):
    assert table("--view", "top-down", "--depth", "2", "--min", "1") == [
        " 100%  10.0%  main",
        "60.0%  20.0%  ├ parse (recursive) …",
        "29.0%         ├ print …",
        " 1.0%   1.0%  └ rare",
    ]


def test_the_callers_view_starts_from_the_functions_that_ran(small):
    assert table("--view", "callers", "-n", "2") == [
        "69.0%  alloc",
        "40.0%  ├ parse (recursive)",
        "40.0%  │ main",
        "29.0%  └ pad (inlined)",
        "29.0%    print",
        "29.0%    main",
        "",
        "20.0%  parse (recursive)",
        "20.0%  └ main",
    ]


def test_a_total_counts_each_stack_once(random_stacks):
    functions = report_json()["functions"]
    assert len(functions) == 4
    for row in functions:
        assert row["own"] == sum(n for s, n in random_stacks.items() if s[-1] == row["name"])
        assert row["total"] == sum(n for s, n in random_stacks.items() if row["name"] in s)


@pytest.mark.parametrize(
    "flags, path_of",
    [
        ("--view top-down", lambda stack: stack),
        ("--view callers", lambda stack: stack[::-1]),
        (
            "--view callers --function b",
            lambda stack: stack[::-1][stack[::-1].index("b") :] if "b" in stack else (),
        ),
    ],
)
def test_a_tree_has_every_path_with_its_weight(random_stacks, flags, path_of):
    truth = Counter()
    for stack, weight in random_stacks.items():
        path = path_of(stack)
        truth.update({path[: length + 1]: weight for length in range(len(path))})
    tree = report_json(*flags.split(), "--min", "0", "--every-frame")["tree"]
    assert len(tree) == len(truth)
    assert {path: node["total"] for path, node in paths(tree).items()} == truth


def test_functions_of_one_name_in_two_binaries_stay_apart():
    profile = Profile().add("f", 2)
    profile.add([profile.frame("f", binary="/lib/x.so")]).save()
    rows = [(row["binary"], row["own"]) for row in report_json()["functions"]]
    assert rows == [("/bin/prog", 2), ("/lib/x.so", 1)]


def test_deep_recursion_stays_short_and_shows_its_leaf():
    Profile().add(["main"] + ["even", "odd"] * 30000 + ["leaf"], 100).save()
    lines = table("--view", "top-down")
    assert len(lines) == 21
    assert lines[10].strip() == "… 59,982 more frames"
    assert lines[-1] == " 100%  100%  leaf"
    assert len(table("--view", "top-down", "--every-frame")) == 60002
    assert len(report_json("--view", "callers", "--depth", "0")["tree"]) == 60002


def test_a_tree_of_callers_has_a_limit():
    profile = Profile()
    trunk = functools.reduce(profile.node, ["even", "odd"] * 22000, None)
    for leaf in range(100):
        profile.add(f"leaf{leaf}", node=trunk)
    profile.save()
    result = backstay("report", "--view", "callers", "--min", "0", "--depth", "0", status=2)
    assert "more than 4,194,304 nodes; raise --min or lower --depth" in result.stderr


def test_threads_are_listed_and_a_filter_is_stated():
    profile = Profile().add("main", 75).add("work", 25, thread=(10, 11, "prog", "worker"))
    profile.totals(cpu_ms=100).save()
    text = report("--by-thread")
    assert "100 samples at 1,000 Hz, 100 ms of CPU in 100 ms, 2 threads\n" in text
    assert "25.0%  └ [thread 11: worker]\n" in text
    assert "Showing 25.0% of the samples: thread 'worker'\n" in report("--thread", "worker")
    assert "Showing 0% of the samples" in report("--thread", "worker", "--function", "main")
    assert report_json("--thread", "11")["threads"] == [
        {"pid": 10, "tid": 11, "process": "prog", "name": "worker", "weight": 25}
    ]


def test_a_sound_profile_has_no_caveats():
    Profile().add("main", 1000).totals(cpu_ms=1002).save()
    assert report().splitlines()[2:4] == ["100% of the stacks are whole", ""]
    assert report_json()["trust"]["caveats"] == []


def test_the_report_names_where_stacks_broke_with_a_remedy():
    profile = Profile().add("main", 900).add("other", 1, broken="a new reason")
    kernel = profile.frame("sha_block", "round", binary="/lib/libx.so")
    profile.add([kernel, "leaf"], 99, broken="no unwind information").save()
    text = report("--caveats")
    assert "90.0% of the stacks are whole" in text
    assert (
        "! 9.9% of the stacks are broken: no unwind information.\n"
        "    9.9% in sha_block (libx.so)\n"
        "  Build that code with"
    ) in text
    assert "- 0.1% of the stacks are broken: a new reason.\n" in text
    assert report_json()["trust"]["breaks"][0] == {
        "code": "no-unwind-info",
        "reason": "no unwind information",
        "function": "sha_block",
        "binary": "/lib/libx.so",
        "weight": 99,
    }


def test_losses_and_unseen_time_are_stated():
    profile = Profile(sees_kernel=False).add("main", 500).note("the program ran on")
    profile.totals(cpu_ms=1000, kernel_ms=300, lost_samples=100, lost_notices=2, throttles=3).save()
    trust = report_json()["trust"]
    assert (trust["unseen_kernel_ns"], trust["unseen_other_ns"]) == (300 * 10**6, 100 * 10**6)
    kinds = "lost-samples lost-notices throttled unseen-kernel unseen-time note".split()
    assert [caveat["kind"] for caveat in trust["caveats"]] == kinds
    text = " ".join(report("--caveats").split())
    assert all(caveat["text"] in text for caveat in trust["caveats"])
    assert "30.0% of the CPU time (300 ms) was spent in the kernel" in text


@pytest.mark.parametrize(
    "threads, unfollowed_ms, between_ticks_ms, cause",
    [
        (0, 0, 0, "; the recording does not show why"),
        (700, 0, 0, ": no thread is sampled in its first period, and 700 threads ran"),
        (1, 500, 0, ": no sampler follows a process through its exit"),
        (1, 0, 500, ": it ran between the kernel's ticks"),
    ],
)
def test_unseen_time_gets_its_cause(threads, unfollowed_ms, between_ticks_ms, cause):
    profile = Profile().add("main", 500)
    causes = threads, unfollowed_ms * 10**6, between_ticks_ms * 10**6
    profile.record(TOTALS, 10**9, 10**9, *[0] * 6, *causes)
    profile.save()
    assert "50.0% of the CPU time (500 ms) is in no sample" + cause in " ".join(
        report("--caveats").split()
    )


def test_an_unfinished_file_gives_no_cause_that_it_does_not_know():
    Profile().add("main", 500).totals(cpu_ms=1000).save(finished=False)
    assert "50.0% of the CPU time (500 ms) is in no sample." in report("--caveats")


def test_a_stack_counts_once_for_each_kind_of_step_and_binary():
    profile = Profile()
    x, y = (profile.frame("f", binary=name, step="inferred") for name in ("x.so", "y.so"))
    generated = profile.frame("js", binary="perf-1.map", kind="jit", step="frame-pointer")
    profile.add(["main", x, y, "g", x], 1).add(["main", y, generated], 2).add("main", 4).save()
    steps = report_json()["trust"]["steps"]
    assert steps["inferred"] == {
        "weight": 3,
        "binaries": [{"binary": "y.so", "weight": 3}, {"binary": "x.so", "weight": 1}],
    }
    assert (steps["frame-pointer"]["weight"], steps["corrected"]["weight"]) == (2, 0)
    assert "42.9% of the stacks needed rules inferred" in report("--caveats")


@pytest.mark.parametrize("view", ["flat", "top-down", "callers"])
def test_an_empty_profile_says_why(view):
    Profile().save()
    assert "There are no samples" in report("--view", view)
    assert report_json("--view", view)["functions"] == []


@pytest.mark.parametrize("view", ["flat", "top-down", "callers"])
def test_any_name_stays_text_and_fits_the_width(view):
    name = "start\033[2J\udcff\n" + "é" * 200 + "::end"
    profile = Profile(command=name).note(name[:20])
    profile.add([name, profile.frame("f", binary=name)], broken=name[:20]).add([name]).save()
    text = report("--view", view, "--width", "80")
    assert all(len(line) <= 80 and line.isprintable() for line in text.split("\n"))
    assert re.search(r"%.* start.*é…é.*::end", text)
    assert report_json()["recording"]["command"] == "start\ufffd[2J\ufffd " + "é" * 200 + "::end"


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gives_its_width_and_gets_color(no_color):
    Profile().add(["f" * 100], 100).save()
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 60))
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([BACKSTAY, "report"], stdout=terminal, env=environment, check=True)
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as stream, contextlib.suppress(OSError):
        while piece := stream.read(4096):
            shown += piece
    assert "f…f" in shown.decode()
    assert (b"\033[" in shown) == (not no_color)


@pytest.mark.parametrize(
    "flags", ["--view sideways", "--sort name", "--min 101", "--min nan", "-n -1", "--depth 2x"]
)
def test_a_bad_flag_is_refused(small, flags):
    assert f"'{flags.split()[1]}'" in backstay("report", *flags.split(), status=2).stderr


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_full_disk_is_an_error(small, flags):
    with open("/dev/full", "w") as full:
        result = subprocess.run([BACKSTAY, "report", *flags], stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 2
    assert b"No space left on device" in result.stderr


def test_a_cut_off_only_hides_rows_of_a_tree_by_thread():
    draw = random.Random(1)
    profile = Profile()
    frames = [profile.frame(*draw.choices("abc", k=draw.randint(1, 2))) for _ in range(6)]
    for _ in range(1000):
        stack, broken = draw.choices(frames, k=draw.randint(1, 5)), draw.choice(["", "", "why"])
        profile.add(stack, broken=broken, thread=(1, draw.randint(1, 3), "prog", "worker"))
    profile.save()

    def rows(*flags):
        view = "report", "--json", "--by-thread", "--view", "top-down", *flags
        return [{**row, "parent": None} for row in json.loads(backstay(*view).stdout)["tree"]]

    heavy = rows("--min", "1")
    assert len(heavy) > 50
    assert heavy == [row for row in rows("--min", "0") if row["total"] >= 10]
