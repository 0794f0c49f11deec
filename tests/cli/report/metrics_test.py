"""A profile's meaning is in what it says of itself. The names here are chosen to mislead."""

import json
import re

import pytest
from support import backstay, folded
from support.profiles import Described, Profile


def report(*arguments):
    return json.loads(backstay("report", "--json", *arguments).stdout)


def run_of(path, weights, name="m", **description):
    profile = Described({name: description})
    for stack, weight in weights.items():
        profile.add(stack, weight, metric=name)
    return profile.save(path)


@pytest.mark.parametrize("name", ["samples", "wall", "calls", "peak-bytes", "nanoseconds"])
def test_a_name_means_nothing(name):
    text = backstay("report", run_of("named", {"f": 2000}, name)).stdout
    assert f"1 sample of {name}," in text and re.search(r"100% +2,000 +f ", text)
    backstay("merge", "named", "named", "-o", "sum")
    assert folded("sum") == {"f": 4000}


def test_a_maximum_is_that_of_the_highest_run():
    runs = [run_of(f"run{n}", {f"f{n}": n}, merge="maximum") for n in (5, 9, 7)]
    backstay("merge", *runs, "-o", "sum")
    backstay("merge", "sum", "run5", "-o", "sum")
    assert folded("sum") == {"f9": 9}


@pytest.mark.parametrize("method, status", [("exact", 1), ("sampled", 3)])
def test_any_change_in_an_exact_count_is_real(method, status):
    runs = [run_of(str(n), {"f": n}, method=method, counts_work=True) for n in (1000, 1001)]
    result = backstay("diff", "--json", "--threshold", "0", *runs, status=status)
    assert json.loads(result.stdout)["is_exact"] == (method == "exact")


def test_exact_and_sampled_counts_are_not_compared():
    runs = [run_of(method, {"f": 1}, method=method) for method in ("exact", "sampled")]
    assert "m is exact in exact, and sampled in sampled" in backstay("diff", *runs, status=2).stderr


def test_exact_counts_come_with_calls_and_no_caveat_of_sampling():
    exact = {"method": "exact", "times": "none"}
    profile = Described({"work": exact, "entries": {**exact, "quantity": "calls"}})
    profile.add("main f", 5000, metric="work").add("main f", 3, metric="entries").save()
    result = report()
    assert result["selection"]["method"] == "exact" and not result["trust"]["caveats"]
    assert (result["functions"][0]["own"], result["functions"][0]["calls"]) == (5000, 3)
    assert re.search(r"100% +100% +5,000 +3 +f ", backstay("report").stdout)


@pytest.mark.parametrize("skips_kernel, ipc", [(False, 3), (True, None)])
def test_instructions_per_cycle_need_the_same_modes(skips_kernel, ipc):
    cycles = {"quantity": "cycles", "skips_kernel": skips_kernel}
    profile = Described({"a": {"quantity": "instructions"}, "b": cycles})
    profile.add("f", 600, metric="a").add("f", 200, metric="b").save()
    assert report()["recording"]["ipc"] == ipc


@pytest.mark.parametrize("sampler, hides_breaks", [("folded", False), ("other", True)])
def test_only_the_origin_says_whether_wholeness_is_known(sampler, hides_breaks):
    Described({"samples": {}}, sampler=sampler, hides_breaks=hides_breaks).add("f").save()
    assert ("stacks are whole" in backstay("report").stdout) != hides_breaks


def test_a_semicolon_does_not_start_a_command():
    """A process's title is not quoted."""
    for name in "one", "two":
        Described({"samples": {}}, command=f"{name} --key; SECRET").add("f").save(name)
    backstay("merge", "one", "two", "-o", "sum")
    backstay("merge", "sum", "two", "one", "-o", "sum")
    assert report("sum")["recording"]["command"] == "one --key; SECRET; two --key; SECRET"
    assert "cmd: one; two\n" in backstay("export", "-f", "callgrind", "sum").stdout


def test_the_commands_in_an_old_merged_file_are_told_apart():
    Profile(command="one 'a; SECRET'; two SECRET").add("f").save("old")
    backstay("merge", "old", Profile(command="two SECRET").add("f").save(), "-o", "sum")
    assert report("sum")["recording"]["command"] == "one 'a; SECRET'; two SECRET"
    assert "cmd: one; two\n" in backstay("export", "-f", "callgrind", "sum").stdout
