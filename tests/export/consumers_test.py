"""Opens each export in the tool that it is for, which must show our stacks and totals."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from support import ROOT, backstay, run
from support.profiles import MILLISECOND, Profile, Trace
from support.running import eventually
from support.viewers import leave_viewers_to_plain_build

WORKER = (10, 11, "prog", "worker")
ODD, ODD_SHOWN = 'a"\\<b>\udcff\n!', 'a"\\<b>\ufffd !'
BROKEN = "[broken: bad return address]"

MAIN_STACKS = {"main;load;read": 2, "main;load;read;sys_read": 3, "main": 4, "main;f;f": 5}
WORKER_STACKS = {f"{BROKEN};f": 7, f"work;{ODD_SHOWN}": 8}
FAULTS = {"main;f": 100}
DEEP_FAULTS = {"deep;" * 100 + f"f{number}": 1 for number in range(40)}
SCRIPTED = {"main;run (a/job.py)": 2, "main;run (b/job.py);read": 3}
CALLS = {"main": 1, "main;f": 2, "main;f;g": 1}
TIMES = {"main": 500, "main;f": 1500, "main;f;g": 3000}


def sampled():
    profile = Profile(command=ODD, metrics=("samples", "page-faults")).totals(cpu_ms=29)
    reading = profile.frame("main", "load", "read", file="src/main.c", line=12, address=0x1234)
    elsewhere = profile.frame("main", file="src/main.c", line=9)
    kernel = profile.frame("sys_read", binary="[kernel]", kind="kernel", address=2**64 - 256)
    odd = profile.frame(ODD, binary=ODD, file=ODD, line=1)
    profile.add([reading]).add([reading, kernel], 3).add([elsewhere], 4).add([reading])
    profile.add([elsewhere, "f", "f"], 5).add([elsewhere, "f"], 100, metric="page-faults")
    for number in range(40):
        profile.add(
            ["deep"] * 100 + [f"f{number}"], thread=(10, 12, "prog", "deep"), metric="page-faults"
        )
    profile.add("f", 7, broken="bad return address", thread=(10, 11, "prog", ODD))
    return profile.add(["work", odd], 8, thread=WORKER).save("sampled.data")


def scripted():
    profile = Profile()
    first, second = profile.script("run", "/a/job.py", 4), profile.script("run", "/b/job.py", 9)
    return profile.add(["main", first], 2).add(["main", second, "read"], 3).save("scripted.data")


def traced():
    trace = Trace(timeline=True).totals(cpu_ms=1)
    trace.count("main", 1, 500).count("main f", 2, 1500).count("main f g", 1, 3000)
    trace.call("main f g", 2000, 3000).call("main f", 2000, 4000).call("main f", 6000, 500)
    return trace.call("main", 1500, 5000).save("traced.data")


def export(name, profile, *flags):
    path = f"{profile.stem}-{name}.json"
    backstay("export", "--format", name, "-o", path, *flags, profile)
    return path


def scaled(stacks, factor):
    return {stack: weight * factor for stack, weight in stacks.items()}


def pprof(path, *flags):
    result = run("go", "tool", "pprof", *flags, path)
    assert result.stderr == ""
    return result.stdout


def pprof_stacks(path, *flags):
    stacks = Counter()
    for text in re.split(r"-+\+-+\n", pprof(path, "-traces", *flags))[1:-1]:
        lines = [line for line in text.splitlines() if not re.match(r" *\w+:  ", line)]
        names = [line[13:].removesuffix(" (inline)") for line in reversed(lines)]
        stacks[";".join(names)] += int(lines[0][:10].strip().removesuffix("ns"))
    return +stacks


def test_pprof_has_every_metric_and_thread():
    path = export("pprof", sampled())
    assert pprof_stacks(path, "-unit=ns") == scaled(MAIN_STACKS | WORKER_STACKS, MILLISECOND)
    assert pprof_stacks(path, "-sample_index=samples", "-tagignore=thread=^prog") == WORKER_STACKS
    assert pprof_stacks(path, "-sample_index=page_faults") == FAULTS | DEEP_FAULTS
    assert pprof_stacks(export("pprof", traced())) == CALLS
    assert pprof_stacks(export("pprof", traced(), "--metric", "time"), "-unit=ns") == TIMES


def test_pprof_has_lines_inlines_and_caveats():
    text = pprof(export("pprof", sampled(), "--thread", "10"), "-raw")
    assert "samples/count cpu/nanoseconds[dflt] page_faults/count" in text
    assert "PeriodType: cpu nanoseconds\nPeriod: 1000000\nTime: 2023-11-" in text
    place = r" src/main\.c:12 s=0\(\)\s+"
    assert re.search(f"0x1234 M=1 read{place}load{place}main{place}", text)
    assert "thread:[prog]" in text and "tid:[10]" in text and "worker" not in text
    assert "of the stacks are broken: bad return address" in text


def test_pprof_is_told_no_period_that_is_not_known():
    assert "Period: 0\n" in pprof(export("pprof", sampled(), "--metric", "page-faults"), "-raw")


def test_pprof_keeps_the_instances_of_a_template_apart():
    profile = Profile().add("ns::f<int>", 1).add("ns::f<long>", 2).save()
    stacks = pprof_stacks(export("pprof", profile), "-sample_index=samples")
    assert stacks == {"ns::f<int>": 1, "ns::f<long>": 2}


def test_pprof_has_a_languages_files_and_lines_but_no_addresses():
    path = export("pprof", scripted())
    assert pprof_stacks(path, "-sample_index=samples") == SCRIPTED
    locations, _, mappings = pprof(path, "-raw").partition("Mappings")
    assert ": 0x0 run (b/job.py) /b/job.py:9 " in locations and "job.py" not in mappings


def speedscope(*paths):
    """For each file, its profiles by name, as stacks."""
    leave_viewers_to_plain_build()
    environment = {**os.environ, "CHROMIUM": shutil.which("chromium")}
    run("node", ROOT / "tests/export/speedscope.js", *paths, env=environment, timeout=600)
    for path in paths:
        saved = json.loads(Path(f"{path}.saved").read_text())
        frames = saved["shared"]["frames"]
        yield {each["name"]: stacks_of_events(each, frames) for each in saved["profiles"]}, frames


def stacks_of_events(profile, frames):
    stacks, stack, then = Counter(), [], 0
    for event in profile["events"]:
        if stack:
            stacks[";".join(stack)] += event["at"] - then
        then = event["at"]
        stack = stack + [frames[event["frame"]]["name"]] if event["type"] == "O" else stack[:-1]
    return +stacks


def test_speedscope_opens_its_own_format_and_chromes():
    steady = Profile().add(["main", ODD]).add(["main", ODD]).add("main").save()
    paths = [export("speedscope", sampled()), export("speedscope", traced())]
    paths += [export("chrome", steady), export("chrome", traced())]
    (own, frames), (own_trace, _), (chrome, _), (chrome_trace, _) = speedscope(*paths)
    assert own == {
        "prog 10 in prog 10: samples": scaled(MAIN_STACKS, MILLISECOND),
        "worker 11 in prog 10: samples": scaled(WORKER_STACKS, MILLISECOND),
        "prog 10 in prog 10: page-faults": FAULTS,
        "deep 12 in prog 10: page-faults": DEEP_FAULTS,
    }
    assert {each["type"] for each in json.loads(Path(paths[0]).read_text())["profiles"]} == {
        "sampled",
        "evented",
    }
    assert {"name": "main", "file": "src/main.c", "line": 9} in frames
    assert own_trace == {
        "prog 10 in prog 10: calls": CALLS,
        "prog 10 in prog 10: time": TIMES,
        "prog 10 in prog 10: timeline": TIMES,
    }
    assert list(chrome_trace.values()) == [pytest.approx(scaled(TIMES, 1e-3))]
    assert list(chrome.values()) == [{f"main;{ODD_SHOWN}": 2000, "main": 1000}]


def test_a_pause_is_a_gap_in_speedscope():
    profile = Profile().add("a").add("a").add("b", thread=WORKER).add("b", thread=WORKER)
    document = json.loads(Path(export("speedscope", profile.add("a").save())).read_text())
    track = document["profiles"][0]
    assert track["samples"][:3] == [[0], [], [0]]
    assert track["weights"][:3] == [2 * MILLISECOND, 3 * MILLISECOND, MILLISECOND]


@contextlib.contextmanager
def firefox_profiler(path):
    """Gives a function that puts a question to the Profiler's command-line front end."""
    leave_viewers_to_plain_build()
    program = ROOT / "node_modules/.bin/profiler-cli"
    # The path of its socket must be short.
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "PROFILER_CLI_SESSION_DIR": folder}
        environment["PROFILER_CLI_NO_SYMBOLICATE"] = "1"

        def ask(*words, status=0):
            words = *words, "--json", "--session", "test"
            return run(program, *words, env=environment, status=status).stdout

        # Its `load` gives this half a second to start, which is too little on a busy machine.
        command = [program, "--daemon", Path(path).resolve(), "--session", "test"]
        with subprocess.Popen(command, env=environment) as server:
            try:
                eventually(lambda: list(Path(folder).glob("*.sock")), seconds=120)
                eventually(lambda: "rootRange" in ask("status", status=None), seconds=60)
                yield lambda *words: json.loads(ask(*words))
            finally:
                server.kill()


def stacks_of_tree(nodes, above=""):
    stacks = Counter()
    for node in nodes:
        stacks[above + node["name"]] += node["selfSamples"]
        stacks += stacks_of_tree(node["children"], f"{above}{node['name']};")
    return stacks


def firefox_stacks(ask, thread):
    answer = ask("thread", "samples-top-down", "--thread", thread)
    return answer["friendlyThreadName"], stacks_of_tree(answer["regularCallTree"]["children"])


def test_the_firefox_profiler_has_every_metric_and_thread():
    with firefox_profiler(export("firefox", sampled())) as ask:
        assert [firefox_stacks(ask, f"t-{number}") for number in range(3)] == [
            ("prog", MAIN_STACKS),
            ("worker", WORKER_STACKS),
            ("prog (page-faults)", FAULTS),
        ]


def test_the_firefox_profiler_has_a_languages_frames():
    path = export("firefox", scripted())
    with firefox_profiler(path) as ask:
        assert firefox_stacks(ask, "t-0") == ("prog", SCRIPTED)
    document = json.loads(Path(path).read_text())
    frames, categories = document["shared"]["frameTable"], document["meta"]["categories"]
    assert [library["path"] for library in document["libs"]] == ["/bin/prog"]
    assert categories[frames["category"][1]]["name"] == "Python"
    assert [frames[key][1] for key in ("line", "address", "nativeSymbol")] == [4, -1, None]


def test_firefox_frames_have_their_lines_and_inline_depths():
    shared = json.loads(Path(export("firefox", sampled())).read_text())["shared"]
    names = [shared["stringArray"][name] for name in shared["funcTable"]["name"]]
    columns = [shared["frameTable"][key] for key in ("func", "line", "inlineDepth", "address")]
    frames = [(names[function], *rest) for function, *rest in zip(*columns)]
    assert frames[:4] == [
        ("main", 12, 0, 0x1234),
        ("load", 12, 1, 0x1234),
        ("read", 12, 2, 0x1234),
        ("sys_read", None, 0, -1),
    ]


def test_the_firefox_profiler_has_a_traces_time_and_calls():
    with firefox_profiler(export("firefox", traced(), "--metric", "time")) as ask:
        assert firefox_stacks(ask, "t-0") == ("prog", pytest.approx(scaled(TIMES, 1e-6)))
        calls = ask("thread", "markers", "--thread", "t-1")["byType"]
        assert {each["markerName"]: each["count"] for each in calls} == {"main": 1, "f": 2, "g": 1}
