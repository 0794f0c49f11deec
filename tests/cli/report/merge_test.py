import json
import resource
import signal
from collections import Counter
from pathlib import Path

from support import backstay, build, folded
from support.profiles import COUNTING, METRIC, Profile, Trace


def report(path):
    return json.loads(backstay("report", "--json", path).stdout)


def added(*stacks):
    return dict(sum(map(Counter, stacks), Counter()))


def test_sum_keeps_stacks_threads_and_what_was_missed():
    first = Profile("one").add("main f", 600).add("g", 100, broken="no unwind information")
    first.totals(cpu_ms=1000, lost_samples=20).note("mind this").save("a")
    second = Profile("two").add("h", 50, broken="unknown code", thread=(20, 21, "two", "io"))
    second.add("main f", 250).totals(cpu_ms=500, lost_samples=30).save("b")
    backstay("merge", "a", "b", "-o", "sum")
    assert folded("--by-thread", "sum") == added(*(folded("--by-thread", part) for part in "ab"))
    text = backstay("report", "--caveats", "sum").stdout
    for words in "one; two", "merged from 2 runs", "read: 50 (", "(450 ms) is in no", "mind this":
        assert words in text
    assert report("sum")["recording"]["cpu_ns"] == 1500 * 10**6


def test_slower_rate_is_weighed_up():
    Profile(period_ms=2).add("f", 10).save("a")
    slow = Profile(period_ms=5)
    for _ in range(8):
        slow.add("g")
    backstay("merge", slow.save("b"), "a", "-o", "sum")
    assert folded("sum") == {"f": 10, "g": 20}
    assert report("sum")["recording"]["period_ns"] == 2 * 10**6


def test_real_traces_add_up_and_can_be_annotated():
    program = build("report/annotated.c", "-g", "-finstrument-functions", "-DROUNDS=5")
    for path in "ab":
        backstay("trace", "--timeline", "-o", path, "--", program)
    backstay("merge", "a", "b", "-o", "sum")
    for metric in "calls", "time":
        parts = [folded("--metric", metric, path) for path in "ab"]
        assert folded("--metric", metric, "sum") == added(*parts)
    events = json.loads(backstay("export", "-f", "chrome", "sum").stdout)["traceEvents"]
    assert sum(event["name"] == "mix" and event["ph"] in "BX" for event in events) == 10
    (descend,) = json.loads(backstay("annotate", "--json", "descend", "sum").stdout)["functions"]
    assert descend["calls"] == 8 and descend["sources"][0]["is_proven"]


def test_part_that_is_cut_short_is_named():
    whole, cut = Profile().add("f").save("a"), Profile().add("f").save("b", finished=False)
    assert "b is cut short" in backstay("merge", whole, cut, "-o", "sum").stderr
    assert "b was cut short" in backstay("report", "--caveats", "sum").stdout


def test_output_may_be_an_input_and_survives_failure():
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (40, 40))

    before = Profile().add("f").save("a").read_bytes()
    Trace().count("f").save("trace")
    Profile(metrics=("samples", "cycles")).add("f").save("more")
    for other, options, reason in [
        ("trace", {}, "trace is a trace"),
        ("more", {}, "more measures cycles, and a does not"),
        ("missing", {}, "cannot read missing"),
        ("a", {"preexec_fn": limit_files}, "cannot write"),
    ]:
        assert reason in backstay("merge", "a", other, "-o", "a", status=2, **options).stderr
        assert Path("a").read_bytes() == before
    backstay("merge", "a", "a", "-o", "a")
    assert folded("a") == {"f": 2} and Path("a.old").read_bytes() == before
    assert len(list(Path().iterdir())) == 4


def test_counters_that_took_turns_are_scaled_once():
    for path, counted_ns in ("a", 1000), ("b", 500):
        profile = Profile(metrics=("cycles",)).add("f", 3000, metric="cycles")
        profile.record(COUNTING, 0, 3000, 1000, counted_ns)
        profile.save(path)
    backstay("merge", "a", "b", "-o", "sum")
    assert folded("sum") == added(folded("a"), folded("b")) == {"f": 9000}
    kinds = [
        {caveat["kind"] for caveat in report(path)["trust"]["caveats"]} for path in ("b", "sum")
    ]
    assert kinds[0] == kinds[1] != set()


def test_only_the_highest_peak_is_kept():
    for path, stack, size, heap_interval in ("a", "f", 700, 8192), ("b", "g", 900, 1):
        profile = Profile(metrics=())
        profile.metrics = "peak-bytes", "alloc-bytes"
        for metric in profile.metrics:
            profile.record(METRIC, metric, "bytes", heap_interval)
            profile.add(stack, size, metric=metric)
        profile.save(path)
    backstay("merge", "a", "b", "b", "-o", "sum")
    assert folded("sum") == {"g": 900}
    assert folded("--metric", "alloc-bytes", "sum") == {"f": 700, "g": 1800}
    text = backstay("report", "sum").stdout
    assert "that had the highest" in text and "8,192 bytes were sampled" in text
    assert "300" not in backstay("diff", "sum", "b").stdout, "it is no mean of three runs"
