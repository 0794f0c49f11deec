"""backstay export: folded stacks, the still picture, and what all formats share."""

import random
import resource
from collections import Counter
from xml.etree import ElementTree

import pytest

from support import backstay, folded
from support.profiles import Profile

FORMATS = ["folded", "svg", "html", "callgrind", "chrome", "pprof", "speedscope", "firefox"]
SVG = "{http://www.w3.org/2000/svg}"


def test_equal_stacks_are_summed_and_recursion_is_kept():
    Profile().add("main f f", 2).add("main", 5).add("main f f", 1).add("main g", 0).save()
    assert folded() == {"main": 5, "main;f;f": 3}


def test_inlined_functions_are_frames_and_kernel_frames_are_marked():
    profile = Profile()
    system_call = profile.frame("do_read", "copy", binary="[kernel]", kind="kernel")
    profile.add([profile.frame("main", "load", "read"), system_call]).save()
    assert folded() == {"main;load;read;do_read_[k];copy_[k]": 1}


def test_a_broken_stack_starts_with_its_reason():
    Profile().add("f g").add("f g", 2, broken="no; way").add("f g", 4, broken="other").save()
    assert folded() == {"f;g": 1, "[broken: no: way];f;g": 2, "[broken: other];f;g": 4}


def test_stacks_that_read_the_same_are_listed_once():
    profile = Profile()
    for name in ["a;b\nc", "a:b c", "a:b\rc"]:
        profile.add([name, "f"]).add([name, profile.frame("f", binary="/lib/other.so")])
    profile.add(["k_[k]"]).add([profile.frame("k", binary="[kernel]", kind="kernel")])
    profile.save()
    assert folded() == {"a:b c;f": 6, "k_[k]": 2}


@pytest.mark.parametrize("seed", range(3))
def test_random_stacks_come_back_with_their_threads(seed):
    generator = random.Random(seed)
    profile, truth = Profile(), Counter()
    frames = {}
    for _ in range(12):
        names = generator.choices("abc", k=generator.randint(1, 3))
        frames[profile.frame(*names)] = names
    for _ in range(500):
        stack = generator.choices(list(frames), k=generator.randint(1, 4))
        tid, weight = generator.randint(1, 3), generator.randint(1, 9)
        reason = generator.choice(["", "", "x", "y"])
        profile.add(stack, weight, broken=reason, thread=(1, tid, "p", "t"))
        start = ["[process 1: p]", f"[thread {tid}: t]"] + [f"[broken: {reason}]"] * bool(reason)
        truth[";".join(start + [name for frame in stack for name in frames[frame]])] += weight
    profile.save()
    assert folded("--by-thread") == truth


@pytest.mark.parametrize(
    "flags, weight",
    [
        ("--thread 21", 2),
        ("--thread io", 2 + 4),
        ("--process 20", 1 + 2),
        ("--process client", 4 + 8),
        ("--process 20 --thread io", 2),
        ("--thread 20 --thread 30", 1 + 8),
        ("--thread i*", 2 + 4),
        ("--function inner", 2),
        ("--function op*", 4),
        ("--function op?", 4 + 8),
        ("--metric faults", 16),
    ],
)
def test_filters_choose_samples(flags, weight):
    profile = Profile(metrics=("samples", "faults"))
    profile.add("main", 1, thread=(20, 20, "server", "server"))
    profile.add([profile.frame("outer", "inner"), "leaf"], 2, thread=(20, 21, "server", "io"))
    profile.add("main op* leaf", 4, thread=(30, 31, "client", "io"))
    profile.add("main op+", 8, thread=(30, 30, "client", "client"))
    profile.add("main", 16, metric="faults").save()
    assert folded(*flags.split()).total == weight


@pytest.mark.parametrize("name", FORMATS)
def test_the_deepest_stack_needs_no_deep_recursion(name):
    def use_a_small_stack():
        resource.setrlimit(resource.RLIMIT_STACK, (2**19, 2**19))

    profile = Profile()
    profile.add([profile.frame("f", "g")] * 65535 + ["leaf"]).save()
    text = backstay("export", "--format", name, preexec_fn=use_a_small_stack).stdout
    assert "leaf" in text or name == "pprof"  # which is compressed
    assert name != "folded" or text == "f;g;" * 65535 + "leaf 1\n"


def svg_boxes():
    """The rectangles by their titles."""
    picture = ElementTree.fromstring(backstay("export", "--format", "svg").stdout.encode())
    return {box.findtext(SVG + "title"): box.find(SVG + "rect") for box in picture.iter(SVG + "g")}


def test_svg_boxes_stand_on_their_callers_and_are_as_wide_as_their_weight():
    Profile().add("main b", 750).add("main a", 250).save()
    boxes = svg_boxes()
    main, a, b = (
        {key: float(boxes[title].get(key)) for key in ("x", "y", "width")}
        for title in [
            "main (1,000 samples, 100%, prog)",
            "a (250 samples, 25.0%, prog)",
            "b (750 samples, 75.0%, prog)",
        ]
    )
    assert 0 < a["y"] == b["y"] < main["y"]
    assert a["x"] == main["x"]
    assert b["x"] == pytest.approx(a["x"] + a["width"], abs=1)
    assert b["width"] == pytest.approx(main["width"] * 0.75, abs=1)


def test_svg_is_valid_for_any_bytes():
    every_byte = bytes(range(1, 256)).decode(errors="surrogateescape")
    markup = "</title><script>&amp;]]>"
    profile = Profile(command=every_byte + markup)
    profile.add([markup, every_byte, "\uffff\ufffe" + "é" * 500], 2, broken=markup).save()
    assert f"{markup} (2 samples, 100%, prog)" in svg_boxes()


def test_the_format_follows_the_output_name():
    Profile().add("main").save()
    assert backstay("export", "-o", "flame.SVG").stdout == ""
    assert ElementTree.parse("flame.SVG").getroot().tag == SVG + "svg"


@pytest.mark.parametrize("name", FORMATS)
def test_an_empty_profile_is_exported_with_a_warning(name):
    Profile().save()
    result = backstay("export", "--format", name)
    assert "has no samples" in result.stderr
    assert (result.stdout == "") == (name == "folded")


@pytest.mark.parametrize(
    "flags, complaint",
    [
        ("--format png", "unknown format 'png'; the formats are callgrind, chrome, firefox,"),
        ("-o flame", "give a --format"),
        ("--format svg -o missing/flame", "cannot write missing/flame: No such file"),
        ("--format svg -o /dev/full", "No space left on device"),
        ("--format svg -o ./backstay.data", "it is the profile itself"),
    ],
)
def test_a_bad_request_is_refused(flags, complaint):
    Profile().add("main").save()
    assert complaint in backstay("export", *flags.split(), status=2).stderr
    assert folded() == {"main": 1}
