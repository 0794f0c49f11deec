"""Instructions are held against objdump, lines against addr2line, and costs against profiles with
known contents."""

import json
import os
import random
import re
import shutil
import time
from pathlib import Path

import pytest
from support import PROGRAMS, backstay, build, folded, run
from support.profiles import Profile

SOURCE = (PROGRAMS / "report/annotated.c").read_text()
TOOLS = {"x86_64": "", "aarch64": "aarch64-linux-gnu-", "s390x": "s390x-linux-gnu-"}


def line_of(mark):
    return next(n for n, line in enumerate(SOURCE.split("\n"), 1) if f"/* {mark} */" in line)


def annotate(*arguments):
    return json.loads(backstay("annotate", "--json", *arguments).stdout)["functions"]


def costs(function, kind):
    lines = [line for source in function["sources"] for line in source["lines"]]
    return {line["line"]: line[kind] for line in lines if line[kind]}


def compile_copy(*flags, text=SOURCE.encode(), **options):
    Path("src").mkdir(exist_ok=True)
    Path("src/a.c").write_bytes(text)
    os.utime("src/a.c", (0, time.time() - 100))
    return build("-g", "src/a.c", *flags, **options)


def disassemble(program, symbol, tools=""):
    """Each instruction's text, by its address."""
    listing = run(f"{tools}objdump", f"--disassemble={symbol}", "--no-show-raw-insn", program)
    pairs = re.findall(r"(?m)^ *([0-9a-f]+):\t(.*)$", listing.stdout)
    return {int(address, 16): text for address, text in pairs}


def frame_at(profile, program, address, name=()):
    """Without a name, backstay names the frame from the binary."""
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    return profile.frame(*name, binary=str(program), build_id=build_id, address=address)


def sample_everywhere(program, code):
    profile = Profile()
    for weight, address in enumerate(code, 1):
        profile.add([frame_at(profile, program, address)], weight)
    profile.save()


def places_by_addr2line(program, addresses, tools):
    """For each address, its functions and lines, outermost first."""
    text = run(f"{tools}addr2line", "-afie", program, *map(hex, addresses)).stdout
    blocks = [re.findall(r"(\w+)\n.*:(\d+)", block) for block in re.split(r"(?m)^0x.*\n", text)[1:]]
    return [[(name, int(line)) for name, line in reversed(block)] for block in blocks]


@pytest.mark.parametrize("machine", TOOLS)
def test_code_and_lines_agree_with_binutils(machine):
    tools = TOOLS[machine]
    program = compile_copy("-nostdlib", "-emain", compiler=f"{tools}gcc")
    code = disassemble(program, "work", tools)
    sample_everywhere(program, code)
    (work,) = annotate("work", "--ignore-times")
    ours = [row for row in work["instructions"] if row["piece"] == "work"]
    assert [int(row["address"], 16) for row in ours] == list(code)
    assert [row["own"] for row in ours] == list(range(1, len(code) + 1))

    expected = places_by_addr2line(program, code, tools)
    assert [[(at["function"], at["line"]) for at in row["places"]] for row in ours] == expected
    own, total = {}, {}
    for weight, places in enumerate(expected, 1):
        for sums in [total, own] if len(places) == 1 else [total]:
            sums[places[0][1]] = sums.get(places[0][1], 0) + weight
    assert (costs(work, "own"), costs(work, "total")) == (own, total)
    for line in work["sources"][0]["lines"]:
        assert line["text"] == SOURCE.split("\n")[line["line"] - 1]

    jumps = set()
    for row, text in zip(ours, code.values()):
        # The two spell some conditions and aliases differently.
        assert row["text"][0] == text[0] or text.startswith(("cs ", "data16", "xchg")), text
        branch = re.match(r"(?:j|b|c|tb)\S*\s.*?([0-9a-f]+) <([^>+]*)", text)
        assert row["target"] == (branch and hex(int(branch[1], 16))), text
        if branch and branch[2] != "work":
            assert row["target_name"].startswith(branch[2])
        jumps |= {row["target"]} if branch and branch[2] == "work" else set()
    assert jumps and jumps <= {row["address"] for row in ours if row["is_jump_target"]}


def test_cold_part_is_shown_with_its_function():
    program = compile_copy()
    hot, cold = disassemble(program, "work"), disassemble(program, "work.cold")
    sample_everywhere(program, list(hot)[:1])
    for name in "work", "work.cold":
        (work,) = annotate(name)
        pieces = {int(row["address"], 16): row["piece"] for row in work["instructions"]}
        assert pieces == {**dict.fromkeys(cold, "work.cold"), **dict.fromkeys(hot, "work")}


def test_inlined_function_has_only_its_own_instructions():
    program = compile_copy()
    code = disassemble(program, "work")
    sample_everywhere(program, code)
    inlined = [at for at, places in zip(code, places_by_addr2line(program, code, "")) if places[1:]]
    (mix,) = annotate("mix")
    assert mix["is_inlined"] and list(costs(mix, "own")) == [line_of("mixing")]
    assert [int(row["address"], 16) for row in mix["instructions"]] == inlined
    assert f"inlined into work at a.c:{line_of('inlining')}" in backstay("annotate", "mix").stdout


def test_stripped_function_is_shown_by_its_address():
    program = compile_copy()
    code = disassemble(program, "descend")
    run("strip", program)
    sample_everywhere(program, list(code)[1:3])
    (function,) = annotate(f"prog+{min(code):#x}")
    assert [int(row["address"], 16) for row in function["instructions"]] == list(code)
    assert "no line numbers" in backstay("annotate", "prog+*").stdout


def test_the_kernels_code_is_not_said_to_lack_debug_information():
    profile = Profile()
    profile.add([profile.frame("schedule", binary="[kernel]", kind="kernel")], 5).save()
    text = backstay("annotate", "schedule").stdout
    assert "tells only the names" in text and "no line numbers" not in text


def test_recording_counts_a_recursive_stack_once():
    backstay("record", "--", compile_copy())
    stacks = folded()
    (descend,) = annotate("descend")
    weight = sum(n for stack, n in stacks.items() if ";work" in stack)
    assert costs(descend, "total")[line_of("working")] == weight > 0
    assert weight <= costs(descend, "total")[line_of("recursing")] <= descend["total"]
    calls = [row["total"] for row in descend["instructions"] if row["target_name"] == "work"]
    assert calls == [weight]
    text = backstay("annotate", "descend").stdout
    assert re.search(r"(?m)^\* .* sink = work\(ROUNDS\)", text) and "Hottest lines: a.c:" in text


@pytest.mark.parametrize("hooks", ["-finstrument-functions", "-pg"])
def test_trace_has_the_calls_of_each_line(hooks):
    backstay("trace", "--", compile_copy(hooks, "-DROUNDS=7"))
    (descend,) = annotate("descend")
    assert descend["calls"] == 4
    assert costs(descend, "calls") == {line_of("recursing"): 3, line_of("working"): 1}
    assert "Calls made" in backstay("annotate", "descend").stdout


def test_filters_metrics_and_binaries_choose_what_is_shown():
    profile = Profile(metrics=("samples", "faults"))
    first = profile.frame("f", binary="/a/one", file="f.c", line=3)
    second = profile.frame("f", binary="/a/two", file="f.c", line=4)
    profile.add(["main", first], 5).add(["main", second], 7, thread=(10, 11, "prog", "io"))
    profile.add(["main", first], 2, metric="faults").save()

    def shown(*flags):
        return [(function["binary"], costs(function, "own")) for function in annotate("f", *flags)]

    assert shown() == [("/a/two", {4: 7}), ("/a/one", {3: 5})]
    assert shown("--binary", "one") == [("/a/one", {3: 5})]
    assert shown("--thread", "io") == [("/a/two", {4: 7})]
    assert shown("--metric", "faults") == [("/a/one", {3: 2})]
    assert "nearest: 'main'" in backstay("annotate", "mian", status=2).stderr
    assert "in no binary that" in backstay("annotate", "f", "--binary", "x", status=2).stderr
    assert "name of a function" in backstay("annotate", status=2).stderr


def faults(*flags):
    (work,) = annotate("work", *flags)
    source = next(source for source in work["sources"] if source["path"])
    assert bool(source["fault"]) == all(line["text"] is None for line in source["lines"])
    assert bool(work["code_fault"]) == all(row["text"] is None for row in work["instructions"])
    return source["fault"] or "", work["code_fault"] or ""


def edit_in_the_past(path):
    """Keeps the file's size and its time."""
    status = os.stat(path)
    Path(path).write_text(SOURCE.replace("12345", "54321"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_changed_files_are_refused_and_moved_ones_are_found(build_id):
    flag = f"-Wl,--build-id={build_id}"
    backstay("trace", "--", compile_copy(flag, "-pg", "-DROUNDS=7"))
    assert faults() == ("", "")
    Path("kept").mkdir()
    shutil.copy("prog", "kept")
    Path("kept/a.c").write_text(SOURCE.replace("\n", "\r\n"))

    edit_in_the_past("src/a.c")
    assert "has changed" in faults("--ignore-times")[0]
    build("-g", "src/a.c", flag, "-pg", "-DROUNDS=7")
    assert all("has changed" in fault for fault in faults("--ignore-times"))
    assert "54321" not in backstay("annotate", "work").stdout
    assert faults("--map", f"{Path.cwd()}/src/=kept", "--map", f"{Path.cwd()}=kept") == ("", "")


def test_source_edited_before_the_recording_is_doubted():
    program = compile_copy("-pg", "-DROUNDS=7")
    os.utime(program, (0, time.time() - 200))
    backstay("trace", "--", program)
    assert "newer than the binary" in faults()[0]
    assert faults("--ignore-times") == ("", "")
    Path("src/a.c").write_text("\n")
    assert "has no line" in faults("--ignore-times")[0]


def test_md5_sum_proves_or_refutes_a_source():
    program = compile_copy("-gdwarf-5", "-Wno-unknown-attributes", compiler="clang")
    sample_everywhere(program, disassemble(program, "work"))
    Path("src/a.c").write_text(SOURCE.replace("\n", "\r\n"))
    assert faults() == ("", "")
    edit_in_the_past("src/a.c")
    assert "MD5" in faults("--ignore-times")[0]


def test_corrupt_line_tables_are_survived():
    program = compile_copy("-gdwarf-5", "-Wno-unknown-attributes", compiler="clang")
    sample_everywhere(program, disassemble(program, "work"))
    sections = run("readelf", "-SW", program).stdout
    start = int(re.search(r"\.debug_line +PROGBITS +\w+ (\w+)", sections)[1], 16)
    sound, chance = program.read_bytes(), random.Random(1)
    for _ in range(25):
        damaged = bytearray(sound)
        damaged[start + chance.randrange(70)] = chance.choice([0, 0xFF, chance.randrange(256)])
        program.write_bytes(damaged)
        assert annotate("work")[0]["instructions"]


def test_source_is_shown_as_harmless_text():
    text = SOURCE.encode().replace(b"        if (value ==", b"\tif (value ==")
    text = text.replace(b"rarely", b"\xe9 \x1b[2J \0 \xc3\xa9").replace(b"\n", b"\r\n")
    program = compile_copy(text=b"\xef\xbb\xbf" + text)
    sample_everywhere(program, disassemble(program, "work"))
    shown = backstay("annotate", "work", "--only", "source", "--ignore-times").stdout
    assert re.search(r"\d {10}if \(value == 12345\) {\n", shown)
    assert "complain(); /* \ufffd \ufffd[2J \ufffd é */\n" in shown
    assert "Code of" not in shown
