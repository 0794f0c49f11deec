"""backstay report and the pictures, for a trace."""

import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from support import backstay, build, folded, run
from support.profiles import Profile, Trace


def report(*flags):
    return backstay("report", "--width", "0", *flags).stdout


def prose(*flags):
    return " ".join(report(*flags).split())


def report_json(*flags):
    return json.loads(report("--json", *flags))


def rows(*flags):
    """The cells of the last table's rows, joined by bars."""
    table = re.split(r"^ *Share .*\n", report(*flags), flags=re.MULTILINE)[-1]
    lines = [line.strip() for line in table.splitlines()]
    return [re.sub("  +", "|", line) for line in lines if re.match(r"[<>\d]", line)]


def sorting(**options):
    trace = Trace(**options)
    scale = int(options.get("timing") != "none")
    first, second = (trace.frame("main", file="/src/main.c", line=line) for line in (5, 6))
    in_libc = trace.frame("qsort", "merge", binary="/lib/libc.so.6", file="/c/msort.c", line=64)
    trace.count("main", 1, 1000 * scale)
    trace.count(["main", ("load", first)], 3, 6000 * scale)
    trace.count(["main", ("load", second)], 1, 2000 * scale)
    return trace.count(["main", ("compare", in_libc)], 95, 190 * scale)


def test_the_flat_view_has_calls_and_time():
    sorting().save()
    assert rows() == [
        "95.0%|95|190 ns|190 ns|2.00 ns|compare|prog",
        "4.0%|4|8.00 µs|8.00 µs|2.00 µs|load|prog",
        "1.0%|1|1.00 µs|9.19 µs|9.19 µs|main|prog",
    ]
    assert rows("--metric", "time")[0] == "87.1%|4|8.00 µs|8.00 µs|2.00 µs|load|prog"


def test_the_trees_have_call_sites():
    sorting(timing="none").save()
    assert rows("--view", "top-down") == [
        "100%|1|main",
        "95.0%|95|├ compare|msort.c:64 in merge",
        "4.0%|4|└ load|main.c:5, main.c:6",
    ]
    assert rows("--view", "callers", "--function", "load") == [
        "100%|4|load",
        "100%|4|└ main|main.c:5, main.c:6",
    ]


def test_each_site_has_its_own_count():
    sorting().save()
    assert rows("--view", "sites", "--metric", "time", "-n", "3") == [
        "100%|1|9.19 µs|9.19 µs|→ main",
        "65.3%|3|6.00 µs|2.00 µs|main → load|main.c:5",
        "21.8%|1|2.00 µs|2.00 µs|main → load|main.c:6",
    ]
    site = report_json("--view", "sites")["sites"][1]
    keys = "caller", "name", "file", "line", "calls", "total_ns"
    assert [site[key] for key in keys] == ["main", "load", "/src/main.c", 5, 3, 6000]


def test_a_site_without_a_line_is_an_offset_or_an_address():
    trace = Trace()
    trace.count(["main", ("f", trace.frame("main", offset=0x1C))], 2)
    trace.count(["main", ("f", trace.frame("prog+0x1100", address=0x1134))]).save()
    sites = report_json("--view", "sites")["sites"]
    assert [site["site"] for site in sites] == ["main+0x1c", "prog+0x1134"]


def test_the_offset_of_a_real_site_ends_its_call_instruction():
    Path("two.c").write_text("__attribute__((noipa)) void f(void) {} int main(void) { f(); }")
    backstay("trace", "--", build("-finstrument-functions", "two.c"))
    listing = run("objdump", "--disassemble=main", "--no-show-raw-insn", "prog").stdout
    start, after = re.search(r"(\w+) <main>:.*?<f>\n *(\w+):", listing, re.DOTALL).groups()
    sites = {site["name"]: site["site"] for site in report_json("--view", "sites")["sites"]}
    assert sites["f"] == f"main+{int(after, 16) - 1 - int(start, 16):#x}"


def test_a_traced_function_is_not_named_after_code_inlined_at_its_entry():
    trace = Trace()
    trace.count([trace.frame("outer", "inlined_first"), "leaf"], 7).save()
    assert folded() == {"outer;leaf": 7}


def test_only_a_trace_has_sites():
    Profile().add("main").save()
    assert "backstay trace" in backstay("report", "--view", "sites", status=2).stderr


@pytest.mark.parametrize("metric", ["calls", "time"])
def test_every_view_adds_up_under_recursion(metric):
    generator, trace = random.Random(metric), Trace()
    calls, own, total, pairs = Counter(), Counter(), Counter(), Counter()
    for _ in range(300):
        stack = ["main", *generator.choices("abcd", k=generator.randint(1, 6))]
        count, ns = generator.randrange(3), generator.choice([0, generator.randrange(999)])
        trace.count(stack, count, ns)
        calls[stack[-1]] += count
        own[stack[-1]] += ns
        pairs[stack[-2], stack[-1]] += count
        total.update(dict.fromkeys(stack, ns))
    trace.save()
    truth = {name: (calls[name], own[name], total[name]) for name in total}

    def view(name):
        return report_json("--metric", metric, "--view", name, "--min", "0", "--depth", "2")

    def tallies(items):
        return {item["name"]: (item["calls"], item["own_ns"], item["total_ns"]) for item in items}

    assert tallies(view("flat")["functions"]) == truth
    tree = view("callers")["tree"]
    assert tallies(node for node in tree if node["parent"] is None) == truth
    callers = [node for node in tree if node["parent"] is not None]
    assert {(n["name"], tree[n["parent"]]["name"]): n["calls"] for n in callers} == pairs
    assert {(s["caller"], s["name"]): s["calls"] for s in view("sites")["sites"]} == pairs
    assert view("top-down")["tree"][0]["total_ns"] == total["main"]


def test_filters_apply_to_calls_and_time_alike():
    trace = Trace().count("f", 1, 10).count("f", 2, 30, thread=(10, 11, "prog", "worker"))
    trace.save()
    assert rows("--thread", "worker") == ["100%|2|30 ns|30 ns|15.0 ns|f|prog"]
    assert "Showing 75.0% of the time" in report("--thread", "worker", "--metric", "time")


def test_the_opening_speaks_of_calls():
    sorting(cost_ps=12500).totals(cpu_ms=50).save()
    text = prose()
    assert "100 calls counted by -pg" in text
    assert "Every traced call is counted in its calling context" in text
    assert "- The hooks cost 12.5 ns a call, 1.25 µs in all." in text
    assert not re.search("sampl|whole|stack", text)


@pytest.mark.parametrize(
    "options, kind, words",
    [
        ({"unplaced": 5}, "unplaced", "95.0% of the calls are counted in their calling contexts"),
        ({"timeline": True, "dropped": 7}, "dropped-calls", "missing from the timeline: 7"),
        ({"cost_ps": 10**6}, "hook-cost", "more than the time shown"),
        ({"timing": "sampled"}, "few-samples", "estimated by sampling"),
    ],
)
def test_what_could_mislead_is_a_warning(options, kind, words):
    sorting(**options).save()
    caveats = report_json()["trust"]["caveats"]
    assert [caveat["kind"] for caveat in caveats if caveat["is_warning"]] == [kind]
    assert words in prose()


def test_a_trace_that_is_cut_short_claims_no_completeness():
    sorting().save(finished=False)
    assert "Some calls may be missing" in report()


def test_a_trace_without_time_shows_none():
    sorting(timing="none").save()
    assert "own_ns" not in report_json()["functions"][0]
    assert "without --counts" in backstay("report", "--metric", "time", status=2).stderr


def test_the_picture_has_the_unit_of_its_metric():
    sorting().save()
    picture = backstay("export", "--format", "svg").stdout
    assert "main (1 call, 100 with its callees, 100%, prog)" in picture
    picture = backstay("export", "--format", "svg", "--metric", "time").stdout
    assert "load (8.00 µs, 87.1%, prog)" in picture
