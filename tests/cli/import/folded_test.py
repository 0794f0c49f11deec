"""Importing folded stacks."""

import random
from pathlib import Path

import pytest
from support import backstay, folded
from support.profiles import Profile
from support.running import report

CLEAN = "main;parse;größe 12\nmain;operator new;sys_brk_[k] 3\n[broken: no rule];sha 5\n"
STACKS = {"main;parse;größe": 12, "main;operator new;sys_brk_[k]": 3, "[broken: no rule];sha": 5}


def imported(text, **options):
    Path("stacks").write_bytes(text if isinstance(text, bytes) else text.encode())
    return backstay("import", "stacks", **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        "\n# made in 2024\n" + CLEAN.replace("\n", " \n\t\n  "),
        CLEAN.replace(" 12", "\t12").replace(" 3", " \t 3").replace(";", " ; ", 2),
        CLEAN.replace(" 12", " 12.0").replace(" 3", " 3.").replace(" 5", " 0.5e1"),
        CLEAN.replace(" 12", " 10") + "main;;parse;größe; 2\nidle 0\n",
    ],
    ids=range(11),
)
def test_a_file_imports_however_it_was_saved(text):
    assert "warning" not in imported(text).stderr
    assert folded() == STACKS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_lines_and_characters_may_span_blocks(encoding):
    text = "".join(f"𝔞𝔟;{'c' * (n % 7)}𝔡 1\r\r\n" for n in range(70000))
    imported(text.encode(encoding))
    assert folded() == {f"𝔞𝔟;{'c' * n}𝔡": 10000 for n in range(7)}
    assert "line 70001: " in imported((text + "bad").encode(encoding), status=2).stderr


def test_markers_keep_their_meaning_and_no_stack_is_called_whole():
    backstay("import", "-", input=CLEAN)
    document = report()
    assert [(each["reason"], each["weight"]) for each in document["trust"]["breaks"]] == [
        ("no rule", 5)
    ]
    assert {each["name"] for each in document["functions"] if each["kind"] == "kernel"} == {
        "sys_brk"
    }
    assert "75.0% are not marked as broken" in backstay("report").stdout


def test_exported_stacks_come_back_the_same():
    rng = random.Random(7)
    profile = Profile()
    names = ["a", "b 2", "#c", "[d]", "e;f", "\udcff", "ü_[j]", "operator()", "1", "[broken: x"]
    frames = names + [profile.frame("a", binary="[kernel]", kind="kernel")]
    for _ in range(500):
        thread = rng.randrange(2), rng.randrange(3), rng.choice(names), "t: 1]"
        stack = rng.choices(frames, k=rng.randint(1, 6))
        profile.add(stack, rng.randrange(2**33), rng.choice(["", "", "why", "a: [b]"]), thread)
    profile.save("first.data")
    for flags in [], ["--by-thread"]:
        text = backstay("export", "--format", "folded", *flags, "first.data").stdout
        imported(text)
        assert backstay("export", "--format", "folded", *flags).stdout == text
        assert folded() == folded("first.data")


def test_fractions_are_rounded_or_scaled_with_a_warning():
    assert "rounded to whole numbers: 2" in imported("a 100.4\nb 7.5\nc 2\n").stderr
    assert folded() == {"a": 100, "b": 8, "c": 2}
    assert "multiplied by 1000" in imported("a 0.25\nb 0.013\n").stderr
    assert folded() == {"a": 250, "b": 13}


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("a 1\r\n\r\nmain;parse\r\n", "line 3: it must end in a space and a count"),
        ("a 1\r\r\rb -2\r", "line 4: it must end in"),
        ("a 1,234\n", "not in '1,234'"),
        ("a nan\n", "not in 'nan'"),
        ("a 1\n12\n", "line 2: it has a count but no stack"),
        (f"a {2**62}\nb {2**62}\n", "line 2: the counts add up to more than"),
        ("a 1e99999\n", "line 1: the counts add up to more than"),
        ("a 1 2\nb 3 4\n", "two counts"),
        ("a" * 70000 + " 1\n", "a name has more than"),
        ("a;" * 2**20 + "b 1\n", "more than 1048576 frames"),
        ("\n\n", "it has no stacks"),
        (b"abc\0\0", "nor text"),
        (b"\xff\xfea\0\0\xdc", "UTF-16 is invalid at byte 4"),
        (b"\x1f\x8b\x08", "its gzip is truncated"),
    ],
    ids=range(14),
)
def test_a_bad_file_is_refused_and_the_old_profile_stays(text, complaint):
    before = Profile().add("main").save().read_bytes()
    assert complaint in imported(text, status=2).stderr
    assert Path("backstay.data").read_bytes() == before
    assert {path.name for path in Path().iterdir()} == {"backstay.data", "stacks"}


def test_the_input_is_never_overwritten():
    Path("stacks").write_text(CLEAN)
    assert (
        "it is the file to import" in backstay("import", "stacks", "-o", "stacks", status=2).stderr
    )
    assert "profile of backstay already" in backstay("import", Profile().save("p"), status=2).stderr
