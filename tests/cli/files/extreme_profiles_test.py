"""Profiles that are valid and extreme, through every view and format."""

import json
import resource

import pytest
from support import backstay, folded
from support.profiles import SAMPLE, Profile, Signed, Trace

pytestmark = pytest.mark.plain  # a sanitizer cannot start under the limit on memory

FORMATS = "folded svg html pprof callgrind speedscope firefox chrome".split()
EXPORTS = [f"export --format {name}" for name in FORMATS]
UNCUT = "--every-frame --min 0 --depth 0 --limit 0"
VIEWS = [
    "report --by-thread",
    f"report --view top-down {UNCUT}",
    f"report --json --view callers {UNCUT}",
    "merge -o sum.data backstay.data",
]
COMPARISONS = ["diff --svg - backstay.data", "diff --view stacks --json backstay.data"]
LARGEST_SUM = 2**63 - 1


def confine():
    """Work that grows as the square of these profiles takes minutes."""
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_STACK, (2**19, 2**19))


def confined(command, path="backstay.data", **options):
    return backstay(*command.split(), path, preexec_fn=confine, **options)


def assert_refused(command, path, words="larger than the limit of 1."):
    result = confined(command, path, status=2)
    assert words in result.stderr and not result.stdout, command


def test_output_that_grows_as_the_square_of_the_depth_is_refused():
    profile, node = Profile(), None
    for depth in range(40000):
        node = profile.node(node, "fg"[depth % 2])
        profile.add(["leaf"], node=node)
    path = profile.save()
    for command in "export -f folded", "export -f pprof", f"report --view top-down {UNCUT}":
        assert_refused(command, path)
    assert_refused("diff --view stacks --all --limit 0 backstay.data", path)
    assert_refused(f"report --view callers {UNCUT}", path, "passes through more than the limit")
    assert "leaf" in confined("report --view callers").stdout


def test_a_deep_stack_that_keeps_coming_and_going_is_refused_as_events():
    profile = Profile().add(["f", "g"] * 10000).add("h")
    for number in range(40000):
        profile.record(SAMPLE, Signed(1000), number % 2, 0, 0, 0, 1)
    for name in "chrome", "speedscope":
        assert_refused(f"export --format {name}", profile.save())
    assert list(map(len, folded())) == [len("f;g;") * 10000 - 1, len("h")]


def test_a_long_name_is_not_repeated_without_end():
    path = Profile().add(["f" * 65000, "g" * 65000] * 10000).save()
    for name in "folded", "svg", "chrome":
        assert_refused(f"export --format {name}", path)
    assert_refused("report --json --view top-down", path)
    assert_refused("diff --svg - backstay.data", path)
    for name in "callgrind", "firefox", "speedscope":
        assert confined(f"export --format {name}").stdout.count("g" * 65000) == 1


def test_annotating_every_function_of_deeply_inlined_code_is_refused():
    profile = Profile()
    for _ in range(12):
        profile.add([profile.frame(*[f"f{number}" for number in range(1024)])])
    assert_refused("annotate f*", profile.save())
    assert "inlined f1023" in confined("annotate f1").stdout


def test_a_deep_stack_through_many_binaries_counts_once_for_each():
    profile = Profile()
    frames = [profile.frame("f", binary=f"/{n}", step="inferred") for n in range(3000)]
    profile.add(frames * 2, 3).add(frames[1:2], 4).save()
    inferred = json.loads(confined("report --json").stdout)["trust"]["steps"]["inferred"]
    assert inferred["weight"] == 7
    assert [each["weight"] for each in inferred["binaries"]] == [7] + [3] * 2999


def test_only_the_commonest_reasons_for_broken_stacks_are_listed():
    profile = Profile()
    for number in range(70):
        profile.add("f", number + 1, broken=f"reason {number}")
    text = confined("report --caveats", profile.save()).stdout
    assert "reason 6." in text and "reason 5." not in text and "not listed: 6." in text


@pytest.mark.parametrize(
    "profile",
    [
        lambda: Profile(period_ms=0).add("f", 2**62).add("f g", 2**62 - 1),
        lambda: Trace(timeline=True).count("f", LARGEST_SUM, LARGEST_SUM).call("f", 1, 2**62),
    ],
)
def test_the_largest_weights_stay_exact(profile):
    profile().save()
    for command in EXPORTS + VIEWS[:-1] + COMPARISONS + ["annotate f"]:
        assert confined(command).stdout
    assert folded().total == LARGEST_SUM
    assert json.loads(confined("report --json").stdout)["selection"]["weight"] == LARGEST_SUM
    assert_refused(VIEWS[-1], "backstay.data", "cannot merge")


@pytest.mark.parametrize(
    "profile, words",
    [
        (lambda: Profile(period_ms=0).add("f", 2**64 - 1), "limit of 9,223,372,036,854,775,807"),
        (lambda: Profile(period_ms=1).add("f", 2**44), "limit of 9,223,372,036,854"),
        (lambda: Trace(timeline=True).call("f", 2**62, 2**62), "limit of 292 years"),
        (lambda: Profile(metrics=[f"m{n}" for n in range(257)]), "the limit is 256"),
    ],
)
def test_a_profile_past_a_limit_is_refused(profile, words):
    assert_refused("export --format firefox", profile().save(), words)


def test_names_that_add_up_to_too_much_are_refused():
    profile = Profile()
    for _ in range(5):
        profile.add([profile.frame(*["f"] * 1024, file="x" * 65000)])
    assert_refused("report", profile.save(), "add up to more than the limit of 261 MiB")


@pytest.mark.parametrize("profile", [Profile, lambda: Profile().add("f", 0, broken="why").totals()])
def test_nothing_to_show_is_said_by_every_view(profile):
    profile().save()
    for command in EXPORTS:
        assert "has no samples" in confined(command).stderr
    for command in VIEWS[:-1]:
        assert "There are no samples" in confined(command).stdout
    confined(VIEWS[-1])
    assert not folded("sum.data")
    for command in COMPARISONS:
        assert_refused(command, "backstay.data", "has no samples")
