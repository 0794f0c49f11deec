"""Importing pprof's format."""

import random
import re
from collections import Counter
from pathlib import Path

import pytest
from support import PROGRAMS, backstay, folded, run
from support.importing import costs, imported, metrics
from support.pprof_files import Pprof, field
from support.profiles import Profile
from support.running import report

GO_TYPES = {
    "cpu": {"samples": "count", "cpu": "ns"},
    "heap": {"inuse_space": "b", "alloc_objects": "count", "alloc_space": "b"},
    "mutex": {"delay": "ns", "contentions": "count"},
}


@pytest.mark.plain
def test_totals_are_those_of_go_tool_pprof():
    run("go", "run", PROGRAMS / "import/profiles.go")
    for kind, types in GO_TYPES.items():
        backstay("import", f"{kind}.pprof")
        assert metrics()[0] == next(iter(types))
        for name, unit in types.items():
            flags = "-top", "-nodefraction=0", f"-unit={unit}", f"-sample_index={name}"
            text = run("go", "tool", "pprof", "-symbolize=none", *flags, f"{kind}.pprof").stdout
            rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(\S+)", text, re.M)
            assert rows and costs("--metric", name) == {f: (int(a), int(b)) for a, b, f in rows}
        assert "not marked as broken" in backstay("report").stdout


def test_an_export_comes_back_the_same():
    rng, profile = random.Random(3), Profile(metrics=("samples", "page-faults"))
    frames = ["a", "b<c>", "ü", profile.frame("outer", "inner")]
    frames.append(profile.frame("sys", binary="[kernel]", kind="kernel"))
    for _ in range(200):
        stack, thread = rng.choices(frames, k=rng.randint(1, 6)), (5, rng.randrange(5, 8), "p", "t")
        metric = rng.choice(["samples", "page-faults"])
        profile.add(stack, rng.randint(1, 999), rng.choice(["", "", "why"]), thread, metric)
    profile.save("first.data")
    for source in "first.data", "backstay.data":
        backstay("export", "--format", "pprof", "-o", "out.pprof", source)
        backstay("import", "out.pprof")
        assert metrics() == ["samples", "cpu", "page_faults"]
        assert folded("--by-thread") == folded("--by-thread", "first.data")
        assert folded("--no-inlines") == folded("--no-inlines", "first.data")
        assert folded("--metric", "page_faults") == folded("--metric", "page-faults", "first.data")


@pytest.mark.parametrize("seed", range(10))
def test_random_samples_with_fields_in_any_order(seed):
    rng, file, truth = random.Random(seed), Pprof("wait/microseconds"), Counter()
    names = [[f"f{n}", *rng.choices("abc", k=rng.randrange(3))] for n in range(8)]
    locations = {file.location(*reversed(each)): each for each in names}
    for _ in range(60):
        stack, value = rng.choices(list(locations), k=rng.randint(1, 9)), rng.randint(1, 2**40)
        file.sample(stack[::-1], value, packed=rng.random() < 0.5, job="x", bytes=64)
        truth[";".join(name for each in stack for name in locations[each])] += 1000 * value
    rng.shuffle(file.fields)
    imported(file.packed())
    assert folded() == truth


def test_locations_without_names_go_by_their_files():
    file = Pprof("samples/count")
    place = file.location(mapping=file.mapping("/lib/x.so", 0x7000, 0x100), address=0x7010)
    said = imported(file.sample([place, file.location("_ZN1a1bEv")], 3).sample([], 1).packed())
    assert "addresses without a name: 1" in said
    assert folded() == {"a::b;x.so+0x110": 3, "[broken: no frames];[unknown]": 1}


def test_the_default_metric_is_neither_empty_nor_negative():
    file = Pprof("change/bytes", "space/kilobytes", "inuse/bytes")
    said = imported(file.sample([file.location("f")], -5, 2, 0).packed())
    assert "change is left out" in said and metrics() == ["space", "inuse"]
    assert (report()["selection"]["weight"], report()["selection"]["unit"]) == (2048, "bytes")


def sound():
    file = Pprof("samples/count")
    return file.sample([file.location("f")], 1)


@pytest.mark.parametrize(
    "contents, complaint",
    [
        (sound().packed()[:-1], "truncated"),
        (sound().sample([99], 1).packed(), "sample 2: it has no location with the ID 99"),
        (sound().sample([], 1, 2).packed(), "2 values for 1 sample type"),
        (sound().sample([], -1).packed(), "negative figures"),
        (sound().sample([], 2**63 - 1).packed(), "add up to more than"),
        (sound().add(14, 99).packed(), "a string that it does not have"),
        (sound().packed() + field(4, b"\x08"), "is corrupt"),
        (sound().packed() + field(2, bytes(5 << 20)), "larger than 4 MiB"),
        (Pprof(*["a/count"] * 257).packed(), "more than 256 sample types"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused(contents, complaint):
    assert complaint in imported(contents, status=2)
    assert not Path("backstay.data").exists()
