"""The chrome export: Trace Event JSON."""

import json

from support import backstay
from support.profiles import Profile, Trace

WORKER = (10, 11, "prog", "worker")


def events(phases, *flags):
    text = backstay("export", "--format", "chrome", *flags).stdout
    return [event for event in json.loads(text)["traceEvents"] if event["ph"] in phases]


def timeline(**options):
    trace = Trace(timeline=True, **options).count("main")
    trace.call("main f g", 1001, 5).call("main f", 1001, 5).call("work", 1500, 1, WORKER)
    return trace.call("main", 1001, 10**10 + 1)


def test_calls_keep_their_nanoseconds_and_come_before_their_callees():
    timeline().save()
    assert [(e["name"], e["tid"], e["ts"], e["dur"]) for e in events("X")] == [
        ("main", 10, 1.001, 10000000.001),
        ("f", 10, 1.001, 0.005),
        ("g", 10, 1.001, 0.005),
        ("work", 11, 1.5, 0.001),
    ]


def test_processes_and_threads_have_their_last_names():
    timeline().call("work", 2000, 1, (10, 11, "prog", "renamed")).save()
    assert sorted((e["name"], e["tid"], e["args"]["name"]) for e in events("M")) == [
        ("process_name", 11, "prog"),
        ("thread_name", 10, "prog"),
        ("thread_name", 11, "renamed"),
    ]


def test_filters_choose_calls():
    timeline().save()
    assert [event["name"] for event in events("X", "--function", "f")] == ["f", "g"]
    assert {event["tid"] for event in events("XM", "--thread", "worker")} == {11}


def test_a_gap_in_the_timeline_is_told():
    timeline(dropped=1200).save()
    assert "lacks 1,200 of the calls" in backstay("export", "--format", "chrome").stderr


def test_a_trace_without_a_timeline_is_told_how_to_get_one(tmp_path):
    Trace().count("main").save()
    result = backstay("export", "--format", "chrome", "-o", "out", status=2)
    assert "backstay trace --timeline" in result.stderr
    assert not (tmp_path / "out").exists()


def test_sums_are_not_drawn_as_calls():
    Profile(metrics=("allocs",)).add("main", 50, metric="allocs").save()
    assert "allocs has only sums" in backstay("export", "--format", "chrome", status=2).stderr


def test_consecutive_samples_are_joined_and_a_pause_parts_them():
    profile = Profile().add("main a").add("main a").add("main b", 2)
    profile.add("work", thread=WORKER).add("main b").add("work", thread=WORKER).save()
    edges = [(e["ph"] + e["name"], e["ts"] / 1000) for e in events("BE")]
    assert edges == [
        *[("Bmain", 1), ("Ba", 1), ("Ea", 3), ("Bb", 3), ("Eb", 6), ("Emain", 6)],
        *[("Bwork", 4), ("Ework", 5), ("Bwork", 6), ("Ework", 7)],
    ]


def test_odd_names_stay_text():
    name = '"},\\\udcff\n'
    Trace(timeline=True).call([name], 0, 1, (1, 1, name, name)).save()
    assert {e.get("args", e)["name"] for e in events("XM")} == {'"},\\\ufffd '}


def test_calls_that_overlap_are_made_to_nest():
    trace = Trace(timeline=True).count("a").call("a", 1000, 3000).call("b", 2000, 4000)
    trace.call("c", 5000, 2000).call("d", 7000, 1000).save()
    assert [(e["name"], e["ts"], e["dur"], e.get("args")) for e in events("X")] == [
        ("a", 1, 6, {"duration_ns": 3000}),
        ("b", 2, 5, {"duration_ns": 4000}),
        ("c", 5, 2, None),
        ("d", 7, 1, None),
    ]


def test_no_track_is_deeper_than_perfetto_takes():
    names = [f"f{depth}" for depth in range(1100)]
    Profile().add(names).save("sampled.data")
    trace = Trace(timeline=True).count("f0")
    for depth in range(1100):
        trace.call([names[depth]], depth, 5000 - 2 * depth)
    for phase, path in ("B", "sampled.data"), ("X", trace.save()):
        tracks = {event["tid"]: [] for event in events(phase, path)}
        for event in events(phase, path):
            tracks[event["tid"]].append(event["name"])
        assert list(tracks.values()) == [names[:512], names[512:1024], names[1024:]]
        titles = {event["tid"]: event["args"]["name"] for event in events("M", path)}
        assert titles[list(tracks)[2]] == "prog 10, from depth 1024"
    ends = [(event["tid"], event["name"]) for event in events("BE", "sampled.data")]
    assert ends == ends[::-1]
