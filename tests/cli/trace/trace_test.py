"""backstay trace counts every call in its true context, and leaves the program as it was."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support import BACKSTAY, BUILD, ROOT, backstay, build, folded, run
from support.callgrind import pairs_within, run_callgrind

INSTRUMENT = "-finstrument-functions"
HOOKS = [
    ("g++", INSTRUMENT),
    ("g++", "-pg"),
    ("g++", "-pg -mfentry"),
    ("clang++", INSTRUMENT),
    ("clang++", INSTRUMENT + "-after-inlining"),
    ("clang++", "-pg"),
    ("clang++", "-pg -mfentry"),
]
FLOWS = ["jumps", "callbacks", "coroutines", "signals", "threads", "processes"]
CALLBACKS = {"main": 1, "main;callbacks": 1, "main;callbacks;leaf": 1, "main;callbacks;compare": 1}
ALL_FLOWS = {
    **{stack: 2 for stack in CALLBACKS},
    **{f"main;{flow}": 1 for flow in FLOWS if flow != "callbacks"},
    "main;jumps;dive": 20,
    "main;jumps;dive;dive": 20,
    "main;jumps;dive;dive;dive": 10,
    "main;jumps;large": 10,
    "main;jumps;leaf": 10,
    "main;jumps;seven": 10,
    "main;coroutines;large": 5,
    "generator": 1,
    "generator;yield": 5,
    "generator;yield;leaf": 4,
    "main;signals;large": 1,
    "main;signals;on_signal": 1,
    "main;signals;on_signal;leaf": 1,
    "worker": 4,
    "worker;leaf": 4000,
    "main;processes;leaf": 2,
}
JUMPS = {"main": 1, **{stack: n for stack, n in ALL_FLOWS.items() if "jumps" in stack}}


def build_flow(*flags, compiler="g++", output="prog"):
    # Binding a symbol lazily takes more stack than the coroutine has.
    return build(
        "trace/flow.cc", "-pthread", "-Wl,-z,now", *flags, compiler=compiler, output=output
    )


@pytest.fixture(scope="module")
def flow(tmp_path_factory):
    return build_flow(INSTRUMENT, output=tmp_path_factory.mktemp("flow") / "flow")


def trace(*command, flags=(), **options):
    backstay("trace", *flags, "--", *command, **options)
    return folded()


def complaint(*arguments, **options):
    return backstay("trace", *arguments, **options).stderr


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler, hook", HOOKS)
def test_every_hook_gives_exact_contexts(compiler, hook, level):
    assert trace(build_flow(level, *hook.split(), compiler=compiler), *FLOWS) == ALL_FLOWS
    assert not Path("gmon.out").exists()


@pytest.mark.parametrize("flag", ["--counts", "--timeline"])
def test_modes_count_alike(flow, flag):
    assert trace(flow, *FLOWS, flags=[flag]) == ALL_FLOWS


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("hooks, flags", [([INSTRUMENT], []), ([], ["--patch"])])
def test_calls_that_repeat_are_counted_exactly_without_the_clock(hooks, flags, level):
    program = build(str(ROOT / "bench/many_calls.c"), level, *hooks)
    chain = ["main", *(f"link{number}" for number in range(18, -1, -1))]
    stacks = trace(program, "1000", "15", flags=["--counts", *flags])
    assert {stack: calls for stack, calls in stacks.items() if "link" in stack} == {
        ";".join(chain[:depth]): 1000 for depth in range(2, 21)
    }


@pytest.mark.parametrize("flags", ["-pg", "-pg -mfentry"])
def test_a_function_with_two_hooks_counts_once(flags):
    assert trace(build_flow(INSTRUMENT, *flags.split()), "callbacks") == CALLBACKS


def test_a_program_built_with_address_sanitizer_is_traced():
    assert trace(build_flow(INSTRUMENT, "-fsanitize=address"), "jumps") == JUMPS


@pytest.mark.plain
@pytest.mark.parametrize("hook", [INSTRUMENT, "-pg", "-pg -mfentry"])
@pytest.mark.parametrize("width, feature", [(16, "sse2"), (32, "avx"), (64, "avx512f")])
def test_registers_and_errno_survive(hook, width, feature):
    if feature not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this processor lacks {feature}")
    program = build("trace/registers.c", f"-DWIDTH={width}", f"-m{feature}", *hook.split())
    stacks = {re.sub(r"\.\w+", "", stack) for stack in trace(program)}
    assert stacks == {"main", "main;add_wide", "main;add_words", "main;add_list"}


@pytest.mark.parametrize("hook", [INSTRUMENT, "-pg"])
def test_libraries_are_found_by_runpath_and_may_share_an_address(hook):
    os.mkdir("lib")
    for name in ["one", "two"]:
        build("trace/load.c", hook, "-shared", "-fPIC", f"-DNAME={name}", output=f"lib/{name}.so")
    program = build("trace/load.c", hook, "-Wl,-rpath,$ORIGIN/lib")
    stacks = trace(program, "one.so", "two.so", "one.so")
    assert stacks == {"main": 1, "main;run": 3, "main;run;one": 2, "main;run;two": 1}
    stacks = trace(program, "one.so", "two.so", flags=["--skip-library", "one.*"])
    assert stacks == {"main": 1, "main;run": 1, "main;run;two": 1}


@pytest.mark.parametrize(
    "hook, flag", [(INSTRUMENT, "--timeline"), (INSTRUMENT, "--counts"), ("-pg", "--counts")]
)
def test_signals_may_interrupt_hooks(hook, flag):
    steps, ticks = backstay("trace", flag, build("trace/ticks.c", hook)).stdout.split()
    stacks = folded()
    assert stacks.pop("main") == 1 and stacks.pop("main;step") == int(steps)
    assert all(re.fullmatch("main(;step)?;on_tick(;step)?", stack) for stack in stacks)
    assert stacks.total == 2 * int(ticks)


@pytest.mark.parametrize("hook", [INSTRUMENT, "-pg"])
@pytest.mark.parametrize("place", ["program", "library"])
def test_hooks_in_a_resolver_may_run_while_the_loader_is_at_work(hook, place):
    flags = [hook, "-fno-plt", "-Wl,-z,now"]
    part = ["-shared", "-fPIC"] if place == "library" else ["-c"]
    chooser = build("trace/resolver.c", "-DCHOOSER", *flags, *part, output="chooser")
    stacks = trace(build("trace/resolver.c", chooser, *flags))
    assert stacks == {"main": 1, "main;call": 1, "main;call;chosen": 1}


@pytest.mark.parametrize("hook", [INSTRUMENT, "-pg"])
def test_hooks_in_a_static_programs_resolver_may_run_before_it_has_thread_storage(hook):
    chooser = build("trace/resolver.c", "-DCHOOSER", hook, "-c", output="chooser")
    archive = BUILD / "src/agent/libbackstay-agent.a"
    program = build("trace/resolver.c", chooser, hook, "-static", archive, "-Wl,--eh-frame-hdr")
    run(program)
    assert trace(program) == {"main": 1, "main;call": 1, "main;call;chosen": 1}


def test_hooks_that_are_abandoned_do_not_hold_up_the_timeline():
    program = build("trace/abandon.c", INSTRUMENT)
    assert trace(program, flags=["--timeline", "--only=last"]) == {"last": 70000}
    events = json.loads(backstay("export", "--format", "chrome").stdout)["traceEvents"]
    assert sum(event["ph"] in "XB" for event in events) == 70000


def test_a_killed_program_keeps_its_counts_and_time(flow):
    assert trace(flow, "dies", status=-9) == {"main": 1, "main;dies": 1, "main;dies;leaf": 1}
    assert 49e6 < folded("--metric", "time")["main;dies"] < 60e9


@pytest.mark.parametrize("hook, flags", [("-pg", ["--counts"]), (INSTRUMENT, ["--counts"])])
def test_time_that_was_not_measured_is_not_shown(hook, flags):
    trace(build_flow(hook), "callbacks", flags=flags)
    backstay("export", "--format", "folded", "--metric", "time", status=2)


def test_the_timeline_has_every_call(flow):
    calls = trace(flow, *FLOWS, flags=["--timeline"]).total
    events = json.loads(backstay("export", "--format", "chrome").stdout)["traceEvents"]
    assert sum(event["ph"] in "XB" for event in events) == calls


@pytest.mark.parametrize(
    "flags, expected",
    [
        ("--skip call*", {"main": 1, "main;leaf": 1, "main;compare": 1}),
        ("--only leaf --only main", {"main": 1, "main;leaf": 1}),
        ("--depth 2", {"main": 1, "main;callbacks": 1}),
        ("--only-library flow", CALLBACKS),
    ],
)
def test_filters(flow, flags, expected):
    assert trace(flow, "callbacks", flags=flags.split()) == expected


def test_a_full_table_is_reported_and_loses_no_call(flow):
    assert "--max-contexts" in complaint("--max-contexts", "5", flow, *FLOWS)
    assert folded().total == sum(ALL_FLOWS.values()) and folded().share(r"^\[unplaced\]") > 0


def test_a_caller_found_without_unwind_information_is_doubted():
    source = "void leaf(void) {} void relay(void) { leaf(); } int main(void) { relay(); }"
    Path("bare.c").write_text(source)
    flags = ["-fno-asynchronous-unwind-tables", INSTRUMENT + "-exclude-function-list=relay"]
    assert "searching the stack" in complaint(build("bare.c", "-O0", INSTRUMENT, *flags))
    assert folded() == {"main": 1, "main;leaf": 1}


@pytest.mark.parametrize("hook", [INSTRUMENT, "-pg"])
def test_a_static_program_is_told_to_link_the_archive(hook):
    advice = complaint(build_flow(hook, "-static"), "callbacks")
    linked = re.search("statically linked.*link it with (.*)", advice)[1].split()
    assert trace(build_flow(hook, "-static", *linked), "jumps") == JUMPS
    run("./prog", *FLOWS)


def test_a_program_without_hooks_is_told_how_to_get_them():
    advice = complaint("sh", "-c", "exit 3", status=3)
    assert INSTRUMENT in advice and "--patch" in advice


def test_pgi_private_hooks_are_refused():
    Path("old.c").write_text("void ___rouent64(void) {} int main(void) { ___rouent64(); }")
    assert "-Minstrument" in complaint(build("old.c"), status=125)


def test_a_program_with_another_c_library_is_refused():
    Path("prog.c").write_text('int main(void) { return !fopen("ran", "w"); }')
    run("musl-gcc", "-include", "stdio.h", "prog.c", "-o", "prog")
    assert "its dynamic loader is not glibc's" in complaint("./prog", status=125)
    assert not Path("ran").exists()


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file away")
def test_a_setuid_program_is_named_as_such(flow):
    if os.statvfs(".").f_flag & os.ST_NOSUID:
        pytest.skip("this file system ignores setuid")
    shutil.copy(flow, "prog")
    os.chown("prog", 65534, 65534)
    os.chmod("prog", 0o4755)
    assert "setuid" in complaint("./prog", "callbacks")


@pytest.mark.parametrize("compiler, is_doubted", [("g++", False), ("clang++", True)])
def test_an_inlined_function_left_without_its_exit_hook_is_named(compiler, is_doubted):
    Path("throw.cc").write_text(
        "__attribute__((noinline)) void leaf() {}\n"
        "__attribute__((always_inline)) inline void fail() { leaf(); throw 1; }\n"
        "int main() { try { fail(); } catch (int) {} leaf(); }"
    )
    warnings = complaint(build("throw.cc", "-g", INSTRUMENT, compiler=compiler))
    assert ("inlined functions, such as fail," in warnings) == is_doubted
    assert folded() == {"main": 1, "main;fail": 1, "main;fail;leaf": 1, "main;leaf": 1}


@pytest.mark.parametrize("arguments", [[], ["child"]])
def test_time_after_a_threads_last_hook_lasts_until_it_ends(arguments):
    trace(build("trace/ends.c", INSTRUMENT, "-pthread"), *arguments)
    times = folded("--metric", "time")
    assert 49e6 < times["quits"] < times["stays"] - 40e6


def test_a_child_that_the_agent_cannot_enter_is_named(flow):
    build_flow(INSTRUMENT, "-static")
    warnings = complaint("sh", "-c", f"./prog callbacks; ./prog callbacks; {flow} callbacks")
    assert re.findall(r"(\w+) was started but not traced: it is static", warnings) == ["prog"]


def test_a_program_with_hooks_of_its_own_is_told_so():
    Path("own.c").write_text("void __cyg_profile_func_enter(void *a, void *b) {} int main(void) {}")
    assert "defines __cyg_profile_func_enter itself" in complaint(build("own.c"))


def test_a_missing_program_gives_the_status_of_a_shell():
    assert "not found" in complaint("no-such-program", status=127)


def test_an_installation_finds_its_agent_under_any_path(flow):
    options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    libdir = next(option["value"] for option in options if option["name"] == "libdir")
    root = Path("my tools").resolve()
    for folder in [root / "bin", root / libdir / "backstay"]:
        folder.mkdir(parents=True)
    installed = shutil.copy(BACKSTAY, root / "bin")
    assert "cannot find a part of backstay" in run(installed, "trace", flow, status=125).stderr
    shutil.copy(BUILD / "src/agent/libbackstay-agent.so", root / libdir / "backstay")
    run(installed, "trace", flow, "callbacks")
    assert folded() == CALLBACKS


def test_the_program_outlives_a_killed_recorder():
    script = f"echo; read line; {build('trace/ticks.c', INSTRUMENT)} && echo done"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([BACKSTAY, "trace", "--timeline", "sh", "-c", script], **pipes) as tracer:
        tracer.stdout.readline()
        tracer.kill()
        assert tracer.communicate("\n", timeout=60)[0].endswith("done\n")


def test_a_program_that_scribbles_on_the_channel_cannot_harm_the_recorder():
    script = (
        "import os, random; random.seed(1)\n"
        "link = open('/proc/self/environ').read().split('BACKSTAY_CHANNEL=')[1].split()[0]\n"
        "fd = os.open(link, os.O_RDWR)\n"
        "for at in 0, os.fstat(fd).st_size - 65536:\n"
        "    words = [random.choice([0, 1, 2, 900, 2**32 - 1]) for _ in range(16384)]\n"
        "    os.pwrite(fd, b''.join(word.to_bytes(4, 'little') for word in words), at)\n"
        "os.pwrite(fd, b'\\xff' * 256, 0); os._exit(7)"
    )
    flags = ["--timeline", "--max-contexts", "800"]
    backstay("trace", *flags, "/usr/bin/python3", "-c", script, status=7)


@pytest.fixture
def source():
    path = Path("/usr/share/doc/zlib1g-dev/examples/enough.c")
    if not path.exists():
        pytest.skip("zlib's examples are not installed")
    return path


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_inlining_changes_no_context(source, compiler):
    hooks = [INSTRUMENT, "-D__NO_INLINE__"]  # or libc's headers would bring functions of their own
    plain, inlined = (
        trace(build(source, *hooks, *flags, compiler=compiler), "30", "6", "12")
        for flags in [["-O0"], ["-O3", "-foptimize-sibling-calls"]]
    )
    assert plain == inlined and plain.total > 10000


@pytest.mark.parametrize("hook", [INSTRUMENT, "-pg"])
def test_a_real_program_has_the_counts_that_callgrind_finds(source, hook):
    command = ["./prog", "30", "6", "12"]
    build(source, "-fno-inline")
    expected, calls = run_callgrind(*command)
    build(source, "-fno-inline", hook)
    assert backstay("trace", *command).stdout == expected.stdout
    ours, theirs = Counter(), Counter()
    for stack, count in folded().items():
        ours[tuple(name.split(".")[0] for name in stack.split(";")[-2:])] += count
    for pair, count in pairs_within(calls, "prog").items():
        if all(name[0].isalpha() and not name.endswith(("_dummy", "_clones")) for name in pair):
            theirs[tuple(name.split(".")[0] for name in pair)] += count
    assert ours.pop(("main",)) == 1
    assert ours == theirs and sum(ours.values()) > 10000
