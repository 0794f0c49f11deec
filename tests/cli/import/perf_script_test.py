"""Importing the text of perf script."""

import random
import re
from collections import Counter

import pytest
from support import PERF_RECORD, backstay, build, folded, run
from support.importing import costs, imported, metrics
from support.running import report

ALONE = "[broken: no stack recorded];"
CHAIN = "\t  401170 leaf+0x10 (/bin/prog)\n\t  401050 main+0x20 (/bin/prog)\n\n"


def perf_record(*flags):
    build("import/hash.c", "cfi/hash.S")
    run(*PERF_RECORD, "-N", "-F", "999", "-o", "perf.data", *flags, "--", "./prog", "hash", 100)


def test_totals_are_those_of_perf_report():
    perf_record("-g", "-e", "cpu-clock:u,page-faults:u")
    text = run(
        "perf", "report", "--stdio", "--no-children", "-g", "none", "-F", "period,sym"
    ).stdout
    imported(run("perf", "script", "--header", "--show-task-events", "--no-inline").stdout)
    assert metrics()[0] == "samples" and report()["recording"]["command"] == "./prog hash 100"
    parts = re.findall(r"of event '([\w-]+).*\n# Event count.*: (\d+)\n((?:(?!# Sam).*\n)*)", text)
    assert len(parts) == 2
    for event, total, rows in parts:
        theirs = Counter()
        for period, name in re.findall(r"^ +(\d+) +\[\.\] (hash_\w+|main)\b", rows, re.M):
            theirs[name] += int(period)
        ours = costs("--metric", event)
        assert sum(own for own, _ in ours.values()) == int(total)
        assert {name: ours[name][0] for name in theirs} == theirs
        assert theirs or event == "page-faults"


@pytest.mark.plain
def test_the_choice_of_fields_does_not_change_the_stacks():
    perf_record("-g", "-e", "cpu-clock:u", "--sample-cpu")
    for flags in ["--no-inline"], ["-G"]:
        imported(run("perf", "script", *flags).stdout)
        usual = folded()
        assert all(stack.startswith(ALONE) == (flags == ["-G"]) for stack in usual)
        for fields in (
            "+pid,+misc",
            "-time",
            "-comm,-event,-period",
            "comm,ip,sym,dso",
            "ip,sym,dso",
        ):
            assert "warning" not in imported(run("perf", "script", *flags, "-F", fields).stdout)
            assert folded() == usual, fields
    for fields in "comm,pid", "comm,tid,period", "comm,pid,tid,time":
        text = run("perf", "script", "-F", fields).stdout
        assert "'perf script' without functions" in imported(text, status=2)


@pytest.mark.parametrize(
    "heading, thread, weights",
    [
        ("my prog 2  7/8  [001] 5.000001:  30 cycles:ppp: ", "8: my prog 2", {"cycles": 30}),
        ("dd 8 cycles:", "8: dd", {"samples": 1}),
        ("cc1     8       5000 cpu/instructions/u: ", "8: cc1", {"instructions": 5000}),
        ("sshd: me 8 [003] cpu-clock: ", "8: sshd: me", {"samples": 1}),
        ("kworker/0:1 8 K 5.1: 9 faults: ", "8: kworker/0:1", {"page-faults": 9}),
        (":-1 -1/-1 [000] 5.1: 9 r01c4: ", "0: :-1", {"r01c4": 9}),
        ("a 8 5.1: sched:sched_switch: a:8 [120] S ==> b:0", "8: a", {"sched:sched_switch": 1}),
        (
            "a 8 5.1: 7 cpu-clock/freq=9/: 7ffd0000 [unknown]",
            "8: a",
            {"samples": 1, "cpu-clock": 7},
        ),
        ("#1 worker 8", "8: #1 worker", {"samples": 1}),
    ],
)
def test_headings(heading, thread, weights):
    assert "warning" not in imported(f"{heading}\n{CHAIN}" * 2)
    assert metrics() == list(weights)
    for metric, weight in weights.items():
        ((stack, total),) = folded("--by-thread", "--metric", metric).items()
        assert stack.endswith(f";[thread {thread}];main;leaf") and total == 2 * weight


FRAMES = {
    "ffffffff81000010 do_exit.isra.3+0x9 ([kernel.kallsyms])": "do_exit_[k]",
    "5b0415 clear_user (/boot/vmlinux-4.4)": "clear_user_[k]",
    "ffffffffc0001000 bpf_prog_1f+0x8 (bpf_prog_1f)": "bpf_prog_1f_[k]",
    "10 _ZN3Box4openEv (/opt/my app (old)/a (deleted))": "Box::open",
    "20 Box::at(int, void (*)(int)) const (/a)": "Box::at",
    "30 std::function<int (int)>::operator()+0x1 (/a)": "std::function<int (int)>::operator()",
    "40 (anonymous namespace)::f (/a+0x40)": "(anonymous namespace)::f",
    "50 puts@plt+0x0 (/a)": "puts@plt",
    "60 memcpy@@GLIBC_2.14+0x4 (/lib/libc.so.6)": "memcpy",
    "70 [unknown] (/lib/libz.so.1)": "libz.so.1",
    "80 [unknown] (/tmp/perf-7.map)": "[jit]",
    "90 JS:*f (/x/@y/z.js:3)+0x1f (/tmp/perf-7.map)": "JS:*f (/x/@y/z.js:3)",
    "a0 Ljava/io/File;::<init> (/tmp/perf-7.map)": "Ljava/io/File:::<init>",
    "b0 main.(*T).run (/a)": "main.(*T).run",
    "ffffffffffffffff [unknown] ([unknown])": "[unknown]",
}


@pytest.mark.parametrize("indent", ["\t", " " * 12, ""])
def test_frames(indent):
    imported("a 1 2.0: 1 cycles:\n" + "".join(f"{indent}{line}\n" for line in FRAMES))
    assert folded() == {";".join(reversed(FRAMES.values())): 1}


def test_sources_and_inlined_calls():
    lines = ["\t11 in+0x1", "  a b.h:7 (inlined)", "\t11 f+0x1 (/a)", "  a.c:9 (discriminator 2)"]
    lines += ["\t22 [unknown] (/b)", "  b[22]", "\t33 start (/a)", "  ??:0"]
    assert "warning" not in imported("a 1 2.0: 1 cycles:\n" + "\n".join(lines))
    assert folded() == {"start;b;f;in": 1}
    assert folded("--no-inlines") == {"start;b;f": 1}
    assert "a b.h:7" in backstay("report", "--by", "line").stdout


def test_data_addresses_and_branch_targets_are_not_the_running_function():
    code, other = f"{0x1000:16x} f+0x1 (/a)", f"{0x2000:16x} other (/b)"
    imported(f"a 1 2.0: 1 cycles: {other} {code}\na 1 2.1: 1 cycles:  {code} => {other}\n")
    assert folded() == {ALONE + "f": 2}


def test_kinds_of_core_add_up():
    events = "cpu_atom/cycles/P", "cpu_core/cycles/P", "cpu_core/cycles/P", "cpu_atom/event=0x3c/"
    imported("".join(f"a 1 2.0: 10 {event}:\n{CHAIN}" for event in ("page-faults", *events)))
    assert metrics() == ["cycles", "page-faults", "cpu_atom/event=0x3c/"]
    assert folded() == {"main;leaf": 30}


def test_frames_without_a_heading_join_no_other_sample():
    sample = f"a 1 2.0: 1 cycles:\n{CHAIN}"
    lost = "a 1 2.0: PERF_RECORD_LOST lost 4\n"
    said = imported(f"{sample.rstrip()}\nWarning:\n{CHAIN}{lost}{sample}")
    assert "left out 3 lines that fit no sample, from line 4 on" in said
    assert folded() == {"main;leaf": 2} and report()["trust"]["lost_samples"] == 4
    assert "not marked as broken" in backstay("report").stdout


def test_a_line_feed_in_a_threads_name_adds_no_sample_where_there_are_no_times():
    said = imported(f"prog  1000 cpu-clock: \n{CHAIN}two\nlines  1000 cpu-clock: \n{CHAIN}")
    assert "left out 1 line" in said and folded() == {"main;leaf": 2}
    assert metrics() == ["samples"]


def test_a_sample_that_is_cut_inside_a_frame_is_left_out():
    text = "".join(f"prog 7 1.00{i}: 1000 cpu-clock: \n{CHAIN}" for i in range(2))
    for rest in "eaf+", "ain+", "prog)":
        assert "truncated" in imported(text[: text.rindex(rest)])
        assert folded() == {"main;leaf": 1}
    assert "warning" not in imported(text.rstrip()) and folded() == {"main;leaf": 2}


@pytest.mark.parametrize("text", ["my prog  4242 \n" * 3, f"{'a':>16} 7\n{'b':>16} 8\n", "a 7/7\n"])
def test_tasks_are_not_taken_for_folded_stacks(text):
    assert "add the fields ip and sym" in imported(text, status=2)


@pytest.mark.parametrize(
    "text", ["main 1000\nidle 1000\n", "add 12\ndead;beef 3\n", "a;at 1.5: b 2\n"]
)
def test_folded_stacks_are_not_taken_for_perfs(text):
    imported(text)
    assert report()["recording"]["sampler"] == "folded"


@pytest.mark.parametrize("seed", range(20))
def test_random_samples_in_a_random_layout(seed):
    rng, truth, text = random.Random(seed), Counter(), ""
    names = ["f", "add", "a<b (c), d>::e", "operator new", "x.(*y).z"]
    has = {key: rng.random() < 0.6 for key in "chain pid cpu time period event dso offset".split()}
    for number in range(50):
        comm, tid = rng.choice(["dd", "Web Content", "w 1 x", "a:b"]), rng.choice([7, 1234567])
        period, stack = rng.randint(1, 10**9), rng.choices(names, k=rng.randint(1, 5))
        text += (
            f"{comm:>{0 if has['chain'] else 16}} "
            + f"{5:5}/" * has["pid"]
            + f"{tid:5} ".lstrip(" " * has["pid"])
        )
        text += "[012] " * has["cpu"] + f"{9 + number / 8:12.6f}: " * has["time"]
        text += f"{period:10} " * has["period"] + "cycles:u: " * has["event"]
        frames = [
            f"{4096 + names.index(name):16x} {name}"
            + "+0x1f" * has["offset"]
            + " (/a b)" * has["dso"]
            for name in reversed(stack)
        ]
        text += (
            "".join(f"\n\t{each}" for each in frames) + "\n\n"
            if has["chain"]
            else f" {frames[0]}\n"
        )
        shown = ";".join(stack) if has["chain"] else ALONE + stack[-1]
        truth[f"[thread {tid}: {comm}];{shown}"] += period if has["period"] else 1
    assert "warning" not in imported(text)
    ours = Counter()
    for stack, weight in folded("--by-thread").items():
        ours[stack.partition(";")[2]] += weight
    assert ours == truth
