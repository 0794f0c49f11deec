"""trace --patch, and patchable entries: exact counts from a program that still works."""

import bisect
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from support import backstay, build, folded, run
from support.callgrind import run_callgrind

ROUNDS = 10
LEFT_OUT = {"hopeless_byte": "no room for a jump", "table_to_start": "a loop to the first"}


def trace(*command, flags=("--patch",), **options):
    result = backstay("trace", "--counts", *flags, "--", *command, **options)
    return result, folded()


def below(stacks, function):
    """The stacks under a function, from it on."""
    found = Counter()
    for stack, calls in stacks.items():
        if match := re.search(f"(?:^|;){re.escape(function)}(;.*|$)", stack):
            found[match[1][1:]] += calls
    return +found


def awkward_calls():
    source = (Path(__file__).parents[2] / "programs/patch/awkward.c").read_text()
    once = {
        "",
        "one_byte",
        "lonely_byte",
        "reads_red_zone",
        *re.findall(r"CHECK\((\w+), \W*\w", source),
    }
    once -= {"function", *LEFT_OUT}
    once |= {f"{kind}_call;return_address" for kind in ("direct", "register", "stack")}
    once |= {"relative_call;doubled", "private_convention;sum_of_all"}
    return {**dict.fromkeys(once, ROUNDS), "doubled": 2 * ROUNDS}


@pytest.mark.parametrize("flags", [["-pie"], ["-no-pie"], ["-fuse-ld=lld"]], ids=str)
def test_awkward_entries_are_counted_exactly_or_listed(flags):
    result, stacks = trace(build("patch/awkward.c", "patch/awkward.S", *flags))
    assert below(stacks, "run_round") == awkward_calls()
    report = " ".join(backstay("report", "--caveats").stdout.split())
    for function, reason in LEFT_OUT.items():
        for text in (result.stderr, report):
            assert re.search(f"1 function of prog not counted[^:]*{reason}[^:]*: {function}", text)


def test_a_stripped_program_gives_the_same_counts():
    program = build("patch/awkward.c", "patch/awkward.S")
    _, named = trace(program)
    names = {
        f"prog+{int(line.split()[0], 16):#x}": line.split()[2]
        for line in run("nm", "--defined-only", program).stdout.splitlines()
    }
    run("strip", program)
    _, stacks = trace(program)
    renamed = {";".join(map(names.get, stack.split(";"))): n for stack, n in stacks.items()}
    assert below(renamed, "run_round") == below(named, "run_round")


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_exceptions_pass_through_patched_code_and_libraries(compiler):
    program = build("patch/throw.cc", compiler=compiler)
    libraries = ["--patch-library", "lib[cg]*", "--patch-library", "libstdc++*"]
    result, stacks = trace(program, flags=["--patch", *libraries])
    assert result.stdout == "25 50\n" * 4
    calls = below(stacks, "work")
    assert calls["guarded"] == calls["guarded;check"] == calls["guarded;release"] == 200
    assert calls["guarded;check;__cxa_throw"] == 100
    assert not any(".cold" in stack for stack in stacks if "guarded;" in stack)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("room", ["5", "1", "7,2"])
@pytest.mark.parametrize("flags", [["-fcf-protection"], ["-O0", "-fuse-ld=lld"]], ids=str)
def test_plain_trace_finds_patchable_entries(compiler, room, flags):
    option = f"-fpatchable-function-entry={room}"
    _, stacks = trace(build("patch/library.c", option, *flags, compiler=compiler), flags=[])
    assert +Counter(stacks) == {
        "start_up": 1,
        "start_up;leaf": 1,
        "main": 1,
        "main;chosen": 1,
        "main;chosen;leaf": 3,
    }


def test_a_chosen_library_is_patched_each_time_that_it_is_loaded():
    chosen = build("patch/library.c", "-shared", "-fPIC", output="libchosen.so")
    other = shutil.copy(chosen, "./libother.so")
    flags = ["--patch-library", "libchosen*", "--patch-library", "libabsent*"]
    result, stacks = trace(build("patch/library.c"), chosen, other, chosen, flags=flags)
    assert below(stacks, "start_up") == {"": 2, "leaf": 2}
    assert below(stacks, "chosen") == {"": 2, "leaf": 6}
    assert re.findall("no library matched (.*)", result.stderr) == ["'libabsent*'"]


def test_code_that_differs_from_its_file_is_left_alone():
    Path("moved.s").write_text(
        '.text; .globl where; where: movabs $where, %rax; ret; .section .note.GNU-stack, ""\n'
    )
    result, stacks = trace(build("patch/library.c", "moved.s", "-Wl,-z,notext"), status=None)
    assert "prog was not patched: its code in memory differs from the file" in result.stderr
    assert not stacks


def test_functions_that_a_filter_drops_are_not_patched():
    skipped = [word for function in LEFT_OUT for word in ("--skip", function)]
    result, stacks = trace(build("patch/awkward.c", "patch/awkward.S"), flags=["--patch", *skipped])
    assert below(stacks, "run_round") == awkward_calls()
    assert not re.search("not counted|may be wrong", result.stderr)


def test_the_loader_is_refused():
    result, stacks = trace(build("patch/library.c"), flags=["--patch", "--patch-library", "*"])
    assert "was not patched: it is the dynamic loader" in result.stderr
    assert below(stacks, "main")["chosen;leaf"] == 3


def callgrind_pairs(calls, path):
    """Counts by the starts of caller and callee, for the callees that no jump leads to."""
    listing = run("objdump", "-d", "--no-show-raw-insn", path).stdout
    jumped_to = {int(to, 16) for to in re.findall(r"\tj\w+ +([0-9a-f]+) ", listing)}
    frames = run("readelf", "--debug-dump=frames", path).stdout
    starts = sorted(int(start, 16) for start in re.findall(r"FDE .* pc=([0-9a-f]+)", frames))
    pairs = Counter()
    for call, count in calls.items():
        site, target = int(call.site, 16), int(call.target, 16)
        if call.caller.file == call.callee.file == Path(path).name and target in starts:
            pairs[starts[bisect.bisect(starts, site) - 1], target] += count
    return {pair: count for pair, count in pairs.items() if pair[1] not in jumped_to}


def test_counts_of_a_debian_program_equal_callgrinds():
    gzip = shutil.which("gzip")
    Path("text").write_text("".join(f"{n * n}\n" for n in range(20000)))
    command = [gzip, "--stdout", "text"]
    expected, calls = run_callgrind(*command)
    truth = callgrind_pairs(calls, gzip)
    result, stacks = trace(*command)
    assert result.stdout == expected.stdout
    pairs = Counter()
    for stack, count in stacks.items():
        if match := re.search(r"\+(0x\w+);gzip\+(0x\w+)$", stack):
            pairs[int(match[1], 16), int(match[2], 16)] += count
    callees = {callee for _, callee in truth}
    assert len(truth) > 20
    assert {pair: n for pair, n in pairs.items() if pair[1] in callees} == truth


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_an_untraced_function_does_not_pass_for_the_last_one_called_from_its_site(linker):
    only = [f"--only={name}" for name in ["main", "first", "leaf", "rare"]]
    program = build("trace/stale.c", "-O2", f"-fuse-ld={linker}")
    assert "first.cold" in run("nm", program).stdout
    _, stacks = trace(program, flags=["--patch", *only])
    assert stacks == {"main": 1, "main;first": 1, "main;first;rare": 1, "main;leaf": 1}


def test_a_library_without_start_up_code_is_said_to_be_patched_late():
    for name, flags in [("usual", []), ("bare", ["-nostartfiles"])]:
        build("trace/load.c", "-shared", "-fPIC", f"-DNAME={name}", *flags, output=f"{name}.so")
    flags = ["--patch-library=usual.so", "--patch-library=bare.so"]
    result, _ = trace(build("trace/load.c"), "./usual.so", "./bare.so", flags=flags)
    assert re.findall(r"(\w+).so has no start-up code", result.stderr) == ["bare"]


@pytest.mark.parametrize("mode", [["--counts"], []], ids=["counted", "timed"])
def test_registers_and_flags_survive_each_call(mode):
    backstay("trace", "--patch", *mode, build("patch/keeps_state.S"))
    assert folded()["main;check"] == 4096
