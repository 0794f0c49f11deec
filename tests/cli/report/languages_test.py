"""How the frames of Python and other languages are shown."""

import json
import os
import re
import time
from pathlib import Path

import pytest
from support import backstay
from support.mixed_stacks import FRAMES, mixed_profile, shown, summed
from support.profiles import Profile
from support.running import eventually, is_asleep, report
from support.runtimes import chores, waiting

FOLDED = "The runtime's own frames are folded away; --frames all shows them."


def exported(name, *flags):
    return backstay("export", "--format", name, *flags).stdout


def stacks_of(*flags):
    lines = [line.rpartition(" ") for line in exported("folded", *flags).splitlines()]
    return {tuple(stack.replace("_[py]", "").split(";")): int(weight) for stack, _, weight in lines}


def own_costs(*flags):
    functions = report(*flags)["functions"]
    return {(each["name"], each["binary"]): each["own"] for each in functions if each["own"]}


def twins(folder="/app", first=300, second=100):
    """Three functions that are called main."""
    profile = Profile()
    above = [profile.named("main"), profile.runtime("eval")]
    above.append(profile.script("<module>", f"{folder}/run.py", 1))
    profile.add([*above, profile.script("main", f"{folder}/a/__init__.py", 2)], first)
    other = profile.script("main", f"{folder}/b/__init__.py", 7)
    return profile.add([*above, other, profile.runtime("sort")], second)


@pytest.mark.parametrize("frames", FRAMES)
def test_frames_are_folded_by_the_documented_rules(frames):
    profile, stacks = mixed_profile(1)
    profile.save()
    assert stacks_of("--frames", frames) == summed(stacks, lambda stack: shown(stack, frames))


def test_reports_and_pictures_fold_and_say_so_but_folded_stacks_keep_all():
    twins().save()
    assert own_costs() == {("main", "/app/a/__init__.py"): 300, ("main", "/app/b/__init__.py"): 100}
    for text in backstay("report").stdout, exported("svg"):
        assert FOLDED in text and "sort" not in text
    text = backstay("report", "--frames", "all").stdout
    assert FOLDED not in text and "sort" in text
    assert "main;eval;<module>_[py];main_[py];sort 100" in exported("folded")


def test_what_is_inlined_into_an_interpreters_loop_stands_below_the_calls_that_it_runs():
    profile = Profile()
    loop = profile.frame("eval", "release", "count", binary="/bin/python3", language="py")
    outer, inner = profile.script("outer", "/app/a.py", 1), profile.script("inner", "/app/a.py", 5)
    profile.add([loop], 1).add([loop, outer], 2).add([loop, outer, inner], 3)
    profile.add([loop, outer, profile.runtime("free"), loop, inner], 4).save()
    inlined = "release", "count"
    assert stacks_of() == {
        ("eval", *inlined): 1,
        ("eval", "outer", *inlined): 2,
        ("eval", "outer", "inner", *inlined): 3,
        ("eval", "outer", *inlined, "free", "eval", "inner", *inlined): 4,
    }
    assert stacks_of("--no-inlines") == {
        ("eval",): 1,
        ("eval", "outer"): 2,
        ("eval", "outer", "inner"): 3,
        ("eval", "outer", "free", "eval", "inner"): 4,
    }
    assert stacks_of("--frames", "mixed")["outer", "inner"] == 7


def test_asking_for_the_runtimes_code_unfolds_it():
    twins().save()
    for flags in ["--function", "sort"], ["--binary", "python3"]:
        assert own_costs(*flags) == {("sort", "/bin/python3"): 100}
    assert own_costs("--function", "sort", "--frames", "mixed") == {
        ("main", "/app/b/__init__.py"): 100
    }
    assert report("--function", "main")["selection"]["frames"] == "mixed"


def test_trust_is_of_the_stacks_as_they_were_recorded():
    profile = Profile()
    stripped = profile.runtime("python3+0x10", step="inferred")
    profile.add(
        [stripped, profile.script("f", "f.py", 1), stripped], 200, broken="no frames"
    ).save()
    trust = report()["trust"]
    assert trust["breaks"][0]["function"] == "python3+0x10"
    assert trust["steps"]["inferred"]["weight"] == 200
    assert "nameless" not in str(trust["caveats"])
    assert "nameless" in str(report("--frames", "all")["trust"]["caveats"])


def test_a_reader_can_tell_functions_of_one_name_apart():
    twins().save()
    assert re.search(
        r"300  main +a/__init__.py\n.*100  main +b/__init__", backstay("report").stdout
    )
    for name in "svg", "speedscope", "firefox", "chrome":
        assert "main (a/__init__.py)" in exported(name) and "main (b/__init__.py)" in exported(name)
    assert own_costs("--function", "main_[py]", "--binary", "b/__init__.py") == {
        ("main", "/app/b/__init__.py"): 100
    }


def test_each_language_has_its_colour_in_the_picture():
    profile = Profile().add("f")
    for language in "py", "java", "js", "rb", "php", "pl", "lua":
        profile.add([profile.script("f", language, 1, language)])
    colours = re.findall(r'<title>f \(.*?fill="(#\w+)"', exported("svg", profile.save()))
    assert len(set(colours)) == 8


def test_diff_matches_files_across_checkouts():
    old, new = twins("/old").save("old.data"), twins("/new/src", second=900).save("new.data")
    functions = json.loads(backstay("diff", "--json", old, new).stdout)["functions"]
    assert {each["binary"]: (each["own"]["old"], each["own"]["new"]) for each in functions} == {
        "/new/src/run.py": (0, 0),
        "/new/src/a/__init__.py": (300e6, 300e6),
        "/new/src/b/__init__.py": (100e6, 900e6),
    }
    assert re.search(f"{FOLDED}.*main +b/__init__.py", backstay("diff", old, new).stdout, re.S)


def test_merging_keeps_languages_and_runtimes():
    backstay("merge", twins().save("1.data"), twins().save("2.data"), "-o", "backstay.data")
    assert own_costs() == {("main", "/app/a/__init__.py"): 600, ("main", "/app/b/__init__.py"): 200}


def test_tags_are_read_back_from_folded_stacks():
    text = "f;f_[py];f_[java];f_[js];f_[rb];f_[php];f_[pl];f_[lua];f_[x];f_[k] 3\n"
    Path("in.folded").write_text(text)
    backstay("import", "in.folded")
    assert exported("folded") == text
    functions = report("--frames", "language")["functions"]
    languages = {each["language"] for each in functions if each["name"] == "f"}
    assert languages == {"Python", "Java", "JavaScript", "Ruby", "PHP", "Perl", "Lua"}


def test_a_script_that_is_its_own_address_is_not_given_away():
    profile = Profile()
    profile.add([profile.script("f", "data:text/javascript,key='SECRET'", 1, "js")]).save()
    for name in "speedscope", "html", "svg", "callgrind":
        assert "SECRET" not in exported(name)


def annotated(*flags):
    [function] = json.loads(backstay("annotate", "--json", *flags).stdout)["functions"]
    assert function["instructions"] == []
    return function["sources"][0]


def test_java_sources_are_found_under_a_root_unless_they_are_newer_than_the_run():
    profile = Profile()
    call = profile.script("p.A.f", "p/A.java", 2, "java")
    profile.add([call], 3).add([call, profile.runtime("copy", language="java")], 4).save()
    assert "--source-root" in annotated("p.A.f")["fault"]
    source = Path("src/p/A.java")
    source.parent.mkdir(parents=True)
    source.write_text("void f() {\n    work();\n}\n")
    assert "may have changed" in annotated("p.A.f", "--source-root", "src")["fault"]
    os.utime(source, (0, 10**9))
    found = annotated("p.A.f", "--source-root", "src")
    assert {"line": 2, "text": "    work();", "has_code": True, "own": 7, "total": 7} in found[
        "lines"
    ]
    assert not found["is_proven"]


SPIN = """import time
def spin():
    while time.process_time() < 0.25: pass
"""
# The runtime keeps the relative path that the text is compiled with.
LOADER = """import os
os.chdir('app'); text = open('s.py').read()
{}exec(compile(text, 's.py', 'exec')); spin()
"""


def record_spin(first=""):
    Path("app").mkdir()
    Path("app/s.py").write_text(SPIN)
    backstay("record", "--", "/usr/bin/python3", "-IS", "-c", LOADER.format(first))


def test_a_script_is_shown_from_its_processs_folder_until_it_changes():
    record_spin()
    Path("s.py").write_text("another\nfile\nhere\n")
    os.utime("s.py", (0, 0))
    os.utime("app/s.py", (0, time.time() + 100))
    source = annotated("spin")
    assert source["is_proven"] and source["found_at"] == str(Path("app/s.py").resolve())
    assert "process_time" in max(source["lines"], key=lambda line: line["total"])["text"]
    assert "0.25: pass" in exported("html")
    Path("app/s.py").write_text("\n" + SPIN)
    os.utime("app/s.py", (0, 0))
    assert "has changed since the recording" in annotated("spin")["fault"]
    assert "0.25: pass" not in exported("html")


def test_a_script_that_changed_after_its_process_began_is_not_shown():
    record_spin("import time; time.sleep(0.05); open('s.py', 'w').write('\\n' + text); ")
    assert "newer than the process" in annotated("spin")["fault"]


@pytest.mark.plain
def test_stack_folds_for_people_and_not_for_scripts():
    with waiting(*chores("py")) as process:
        eventually(lambda: is_asleep(process.pid))
        text, everything, document = [
            backstay("stack", "-p", str(process.pid), *flags).stdout
            for flags in ([], ["--frames", "all"], ["--json"])
        ]
    assert re.search(r"Python +work at .*Chores.py:\d+\n +#\d+ +Python +<module> at .*\n\n", text)
    assert FOLDED in text and "_PyEval_EvalFrameDefault" not in text
    assert FOLDED not in everything and "_PyEval_EvalFrameDefault" in everything
    frames = json.loads(document)["threads"][0]["frames"]
    assert len(frames) == everything.count("  #")
    assert [each["function"] for each in frames if each.get("language")] == ["work", "<module>"]
