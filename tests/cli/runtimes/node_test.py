"""JavaScript frames in Node.js. Their truth is V8's own backtrace, or the program's design."""

import contextlib
import json
import re
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pytest

from support import PROGRAMS, backstay, build, record, run, sampled
from support.running import eventually, is_asleep
from support.runtimes import installations
from support.snapshots import kernel_core, snapshot
from support.stacks import BROKEN

SCRIPTS = PROGRAMS / "runtimes"
TIERS = {
    "ignition": ["--no-sparkplug", "--no-opt", "--max-lazy"],
    "sparkplug": ["--always-sparkplug", "--no-opt"],
    "maglev": ["--maglev", "--no-turbofan"],
    "turbofan": [],
}
every_node = pytest.mark.parametrize("node", installations("node"))


def command(node, tier="turbofan"):
    facts = "process.versions.node, process.config.variables.v8_enable_maglev"
    version, maglev = json.loads(run(node, "-p", f"JSON.stringify([{facts}])").stdout)
    major = int(version.split(".")[0])
    if major not in (18, 20, 22, 24):
        pytest.skip(f"Node.js {version} is not supported")
    has_maglev = major >= 22 and maglev
    if tier == "maglev" and not has_maglev:
        pytest.skip(f"this Node.js {version} does not use Maglev")
    return [node, *(["--no-maglev"] if has_maglev else []), *TIERS[tier]]


def backtrace_command(node, tier, *arguments):
    script = SCRIPTS / "backtrace.js"
    return [*command(node, tier), "--allow-natives-syntax", script, tier, *arguments]


@contextlib.contextmanager
def waiting(node, tier, *arguments):
    """Gives the ID of backtrace.js, and the backtraces of its two threads."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(backtrace_command(node, tier, *arguments), **pipes) as process:
        truths = [json.loads(process.stdout.readline()) for _ in range(2)]
        eventually(lambda: is_asleep(process.pid))
        yield process.pid, truths
    assert process.returncode == 0


def script_frames(thread):
    frames = [frame for frame in thread["frames"] if frame["binary"] == (frame["file"] or "")]
    return [(frame["function"], frame["file"], frame["line"]) for frame in frames]


def path_of(url):
    return unquote(url.removeprefix("file://")) if url else None


def assert_as_v8_says(document, truths):
    """Returns the names in the main thread."""
    threads = [thread for thread in document["threads"] if script_frames(thread)]
    assert all(thread["whole"] for thread in threads)
    stacks = []
    for thread in threads:
        frames = [frame for frame in script_frames(thread) if frame[2]]
        stacks.append(frames[[name for name, _, _ in frames].index("wait") :])
    assert len(stacks) == len(truths)
    for frames, truth in zip(sorted(stacks, key=len), sorted(truths, key=len)):
        assert [frame[1:] for frame in frames] == [(path_of(file), line) for _, file, line in truth]
        for (name, _, _), (own, _, _) in zip(frames, truth):
            assert name.endswith(own) if own else name.startswith("(anonymous ")
    return [name for name, _, _ in script_frames(threads[0])]


@every_node
@pytest.mark.parametrize("tier", TIERS)
def test_stack_is_as_v8_says(node, tier):
    with waiting(node, tier) as (pid, truths):
        names = assert_as_v8_says(snapshot("-p", pid), truths)
    lines = (SCRIPTS / "backtrace.js").read_text().splitlines()
    arrow = 1 + lines.index("    [n].forEach((item) => {")
    assert names[names.index("leaf") : names.index("main")] == [
        *["leaf", "größe", "深さ𝒳", "discard", "Shape.#measure", "Shape", "Square", "Square.of"],
        *["Old.method", "evaluated", f"(anonymous backtrace.js:{arrow})", "reviver"],
        *["parse (built-in)", "throughBuiltins", "generator"],
    ]


@every_node
@pytest.mark.parametrize("tier", ["maglev", "turbofan"])
def test_inlined_calls_in_code_that_has_been_discarded(node, tier):
    with waiting(node, tier, "discard") as (pid, truths):
        document = snapshot("-p", pid)
    assert_as_v8_says(document, truths)
    frames = document["threads"][0]["frames"]
    after = [frame["function"] for frame in frames].index("Old.method") + 1
    assert frames[after]["function"] == "evaluated", "no native frame is between them"


@pytest.mark.plain
@every_node
def test_core(node):
    truth = json.loads(kernel_core(*backtrace_command(node, "turbofan", "abort")))
    assert_as_v8_says(snapshot("core"), [truth])
    Path("core").unlink()


def assert_chains_are_true(stacks):
    work = stacks.without(BROKEN).within(r";(short|long|sort|pattern|wasm)\d_\[js\]")
    for stack in work:
        calls = re.findall(r";([^;]+)_\[js\]", stack.partition(";run_[js]")[2])
        chain = calls[1][:-1]
        own = [name for name in calls if not name.endswith("(built-in)")]
        assert own == ["round", f"{chain}1", f"{chain}2", f"{chain}3"][: len(own)], stack
    assert work.weight(r";round_\[js\];(.*;)?long\d") > 0, stacks
    assert work.weight(r";round_\[js\];(.*;)?pattern\d") > 0, stacks
    stacks.within(r";(short|long|sort|pattern|wasm)\d_\[js\]").assert_at_least(r"^[^[]", 0.95)


@every_node
@pytest.mark.parametrize("tier", TIERS)
def test_no_sampled_stack_is_false(node, tier):
    assert_chains_are_true(record(*command(node, tier), SCRIPTS / "chains.js", 700))


@pytest.mark.plain
@every_node
def test_worker_with_the_signal_sampler(node):
    words = [*command(node), SCRIPTS / "chains.js", 700, "worker"]
    assert_chains_are_true(record(*words, flags=["--sampler", "signal"]))


@pytest.mark.plain
@every_node
def test_beside_a_map_of_generated_code(node):
    flags = ["--perf-basic-prof", "--interpreted-frames-native-stack"]
    script = "console.log(process.pid); import(process.argv[1])"
    words = [*command(node), *flags, "-e", script, SCRIPTS / "chains.js", 500]
    Path(f"/tmp/perf-{int(backstay('record', '--', *words).stdout)}.map").unlink()
    stacks = sampled()
    assert_chains_are_true(stacks)
    assert stacks.weight(r";\w+:.run [^;]*;run_\[js\];") > 0, stacks


@pytest.mark.plain
@every_node
def test_functions_that_take_the_place_of_others(node):
    flags = ["--expose-gc", "--stress-compaction"]
    stacks = record(*command(node), *flags, SCRIPTS / "churn.js", 1500, 50)
    pairs = [re.findall(r";(outer|inner)(\d+)_\[js\]", stack) for stack in stacks.without(BROKEN)]
    pairs = [pair for pair in pairs if pair and pair[-1][0] == "inner"]
    assert len({pair[-1] for pair in pairs}) > 3, stacks
    assert all(pair == [("outer", pair[-1][1]), pair[-1]] for pair in pairs), pairs


def test_unknown_version_keeps_its_native_stacks():
    program = build("runtimes/future_v8.c", "-rdynamic")
    record(program).assert_at_least(r"^_start;.*;main", 0.5)
    text = backstay("report", "--json").stdout
    assert "V8 99.1 is not that of Node.js 18, 20, 22 or 24" in text
