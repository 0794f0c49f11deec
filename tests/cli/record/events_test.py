"""record -e: events of known count, and their names."""

import os
from pathlib import Path

import pytest

from support import BACKSTAY, backstay, build, folded, record, run, sampled
from support.holds import assert_held
from support.profiles import Profile
from support.running import report

MANY, FEW, COMPUTE = (rf"^_start;[^[]*;work;{name}" for name in ("many;", "few;", "compute;"))
FAULTS = 32000


@pytest.fixture
def program():
    return build("record/faults.c")


def refusal(*flags):
    result = backstay("record", *flags, "--", "touch", "ran", status=125)
    assert not Path("ran").exists() and not Path("backstay.data").exists()
    return result.stderr


def test_each_event_is_a_metric_with_its_own_stacks(program):
    faults = record(
        program, flags=["-F", "4000", "-e", " Page-Faults , CPU-CLOCK,", "-e", "samples"]
    )
    summary = report()["recording"]
    assert summary["metrics"] == ["page-faults", "cpu-clock", "samples"]
    assert summary["counters"][0]["count"] == pytest.approx(FAULTS, abs=200)
    assert not any(counter["is_scaled"] for counter in summary["counters"])
    faults.assert_weight(f"{MANY}|{FEW}", FAULTS)
    faults.assert_share(MANY, 0.75)
    clock, samples = sampled("--metric", "CPU-Clock"), sampled("--metric", "samples")
    clock.assert_weight(COMPUTE, 320e6)
    samples.assert_weight(COMPUTE, 4 * 320)


def test_a_period_gives_counts_to_within_it(program):
    faults = record(program, flags=["-e", "page-faults:u/period=100/"])
    # Each CPU may be left with the start of a period.
    assert faults.total + faults.lost == pytest.approx(FAULTS, abs=100 * (os.cpu_count() + 1))
    faults.assert_share(MANY, 0.75)
    assert all(weight % 100 == 0 for weight in faults.values())


def test_holds_keep_events_apart(program):
    faults = record(program, "deep", flags=["-e", "page-faults,samples"])
    faults.assert_weight(";work;(many|few);", FAULTS)
    assert_held(faults, "^_start;[^[]*;", "work;(many|few);")
    assert faults.share(";compute;") < 0.02
    samples = sampled("--metric", "samples")
    samples.assert_weight(";work;compute;", 320)
    assert_held(samples, "^_start;[^[]*;", "work;compute;")


def test_an_event_without_holds_says_so(program):
    faults = record(program, "deep", flags=["-e", "page-faults/period=100/,samples"])
    faults.assert_callers(r"^\[broken: large stack, no holds for this event\].*;", "touch")
    assert_held(sampled("--metric", "samples"), "^_start;[^[]*;", "work;")


def test_a_name_of_libpfm(program):
    faults = record(program, flags=["-e", "perf::PERF_COUNT_SW_PAGE_FAULTS_MIN"])
    faults.assert_weight(f"{MANY}|{FEW}", FAULTS)


@pytest.mark.parametrize("name, loads", [("page-faults", False), ("perf::faults", True)])
def test_libpfm_is_loaded_only_for_its_names(name, loads):
    maps = backstay("record", "-e", name, "--", "sh", "-c", "cat /proc/$PPID/maps").stdout
    assert ("libpfm" in maps) == loads


@pytest.mark.parametrize(
    "events, words",
    [
        ("page-falts", "nearest: 'page-faults'"),
        ("page_faults", "nearest: 'page-faults'"),
        ("samples,cgroup-swiches", "nearest: 'CGROUP-SWITCHES'"),
        ("cycles:pp", "':u' or ':k'"),
        (" , ", "names of events"),
        ("faults/period=0/", "at least 1"),
        ("faults/period=9x/", "at least 1"),
        ("faults/freq=9/", "period=100"),
        ("cpu-clock/period=9/", "use -F"),
        ("faults/period=9/,faults", "two periods"),
        ("x" * 300, "at most 255"),
        (",".join(f"r{n}" for n in range(17)), "at most 16"),
    ],
    ids=range(12),
)
def test_bad_events_are_refused(events, words):
    assert words in refusal("-e", events)


def test_the_signal_sampler_has_no_events():
    assert "only a CPU timer" in refusal("-e", "page-faults", "--sampler", "signal")
    deny = build("deny.c", output="deny")
    result = run(deny, "perf_event_open", BACKSTAY, "record", "-e", "faults", "true", status=125)
    assert "only a CPU timer" in result.stderr and "seccomp" in result.stderr


def test_hardware_events_work_or_the_machine_says_what_it_has(program):
    findings = run(BACKSTAY, "doctor").stdout
    assert "page-faults" in findings
    if "cycles" in findings:
        record(program, flags=["-e", "cycles"]).assert_at_least(COMPUTE, 0.2)
    else:
        words = refusal("-e", "cycles")
        assert "this machine has none" in words and "page-faults" in words


def counted(instructions_ms=1000):
    """Instructions per cycle are 3 in fast, 0.5 in slow, and 1.75 overall."""
    profile = Profile(metrics=("cycles", "instructions"))
    for _ in range(100):
        for name, instructions in ("fast", 3), ("slow", 0.5):
            profile.add(f"main {name}", 1000, metric="cycles")
            profile.add(f"main {name}", int(instructions * instructions_ms), metric="instructions")
    profile.add("main rare", 1, metric="cycles").add("main rare", 1, metric="instructions")
    profile.counting("instructions", 1, 10, 10)
    profile.counting("cycles", 200000, 1000, 1000)
    return profile.counting("instructions", 350 * instructions_ms, 1000, instructions_ms)


@pytest.mark.parametrize("counted_ms", [1000, 400, 100])
def test_instructions_per_cycle_hold_when_counters_take_turns(counted_ms):
    counted(counted_ms).save()
    document = report()
    ratios = {function["name"]: function["ipc"] for function in document["functions"]}
    assert ratios == {"fast": 3, "slow": 0.5, "rare": None, "main": None}
    assert document["recording"]["ipc"] == pytest.approx(1.75, abs=0.001)
    assert folded("--metric", "instructions")["main;fast"] == 300000
    scaled = [each for each in document["trust"]["caveats"] if each["kind"] == "scaled"]
    assert [each["is_warning"] for each in scaled] == {1000: [], 400: [False], 100: [True]}[
        counted_ms
    ]


def test_the_report_shows_metrics_ratios_and_scaling():
    counted(400).save()
    text = " ".join(backstay("report", "--caveats").stdout.split())
    assert (
        "200,001 cycles, 350,003 instructions (see --metric); 1.75 instructions per cycle" in text
    )
    assert (
        "instructions had a counter for 40.0% of the time; its figures are scaled by 2.50" in text
    )
    assert "Cycles IPC Function" in text and "100,000 3.00 fast" in text


def test_counts_of_different_modes_give_no_ratio():
    profile = Profile(metrics=("cycles", "instructions:u"))
    profile.add("main", metric="cycles").add("main", metric="instructions:u").save()
    assert report()["recording"]["ipc"] is None


def test_what_a_counter_missed_is_reported():
    profile = Profile(metrics=("cycles", "branches")).add("main", 80, metric="cycles")
    profile.counting("cycles", 100, 10, 10).counting("branches", 0, 10, 0).save()
    text = backstay("report", "--caveats").stdout
    assert "20.0% of the cycles that the counter read is in no sample" in text
    assert "! branches never got a counter" in text
