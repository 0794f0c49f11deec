"""The signal sampler: whole stacks without perf events, and a program that notices nothing."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from support import BACKSTAY, PROGRAMS, backstay, build, folded, record, run, sampled
from support.running import recording, report, run_for
from support.stacks import MAIN, THREAD

SIGNAL = ["--sampler", "signal"]


def signalled(*command, **options):
    return record(*command, flags=SIGNAL, **options)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Compiles each program once."""
    folder = tmp_path_factory.mktemp("programs")

    def program(name):
        path = folder / name
        return path if path.exists() else build(f"record/{name}.c", "-Wl,-z,now", output=path)

    return program


def test_it_takes_over_where_perf_events_are_denied(built):
    denied = [build("deny.c", output="deny"), "perf_event_open", BACKSTAY]
    words = run(*denied, "record", built("lives")).stderr
    assert re.match(r"backstay: perf_event_open is forbidden.*using the signal sampler.*\n", words)
    sampled().assert_callers(MAIN)
    assert report()["recording"]["sampler"] == "signal"


@pytest.mark.parametrize("hertz", [50, 999, 20000])
def test_samples_weigh_the_time_used_and_the_real_rate_is_told(built, hertz):
    words = backstay("record", *SIGNAL, "-F", hertz, built("lives")).stderr
    # The process's exact clock corrects the ticks, all but those that follow its last reading.
    assert 0.6 * 0.3 * hertz < folded().weight(";burn") < 1.2 * 0.3 * hertz
    stacks, rate = map(int, re.search(r"took (\d+) stacks, at (\d+) Hz", words).groups())
    assert stacks / rate == pytest.approx(folded().total / hertz, rel=0.05)
    assert rate <= 1100
    text = backstay("report", "--caveats").stdout
    assert f"at {rate} Hz" in text
    assert f"{stacks} stacks worth {folded().total:,} samples at {hertz:,} Hz" in text


def test_shares_taken_at_ticks_never_pass_as_trustworthy(built):
    words = backstay("record", *SIGNAL, built("lives")).stderr
    assert "only at the kernel's ticks" in words
    warnings = [each["kind"] for each in report()["trust"]["caveats"] if each["is_warning"]]
    assert "tick-bound" in warnings


def test_a_thread_gets_none_of_the_time_that_ticks_missed_in_another():
    """Each runs for 400 ms. How much of the one the ticks miss is up to the scheduler."""
    stacks = signalled(build("record/tick_dodger.c"))
    assert 0 < stacks.weight(";steady;") <= 1.25 * 400
    if stacks.weight(";dodge") < 0.6 * 400:
        assert "missed-ticks" in [each["kind"] for each in report()["trust"]["caveats"]]


def test_one_slow_capture_does_not_blank_what_follows(built):
    stacks = signalled("prlimit", f"--stack={100 << 20}", built("large_stacks"), "briefly-vast")
    stacks.assert_weight(MAIN + "long_burn", 600)
    assert int(re.search(r"(\d+) stacks worth", backstay("report").stdout)[1]) > 30


@pytest.mark.parametrize("scene", ["mixed", "thread-exec"])
def test_threads_forks_and_execs(built, scene):
    stacks = signalled(built("lives"), scene)
    stacks.assert_callers(MAIN + "come_and_go;", "in_child;burn", share=0.25)
    stacks.assert_callers(MAIN, "after_exec;burn", share=0.25)
    stacks.assert_callers(THREAD, "in_thread;burn", share=0.25)
    assert stacks.share(r"^\[broken.*burn|main;.*in_thread|come_and_go.*after_exec") == 0
    assert "outlived" not in backstay("report", "--caveats").stdout


def test_workers_that_outlive_the_main_thread(built):
    signalled(built("lives"), "orphans").assert_callers(THREAD + "in_thread;")
    sampled("--thread", "worker").assert_weight(";burn", 300)


@pytest.mark.parametrize("way", ["system", "popen", "posix_spawn", "vfork", "exec", "fork"])
def test_programs_started_with_an_empty_environment(built, way):
    signalled(built("starters"), way).assert_callers(MAIN + "in_copy;")


@pytest.mark.plain
@pytest.mark.parametrize(
    "scene, expected",
    [
        ("handlers", MAIN + "handlers;burn"),
        ("masks", MAIN + "masks;burn"),
        ("blocking", MAIN + "blocking;"),
        ("interrupted", MAIN + "interrupted;"),
        ("alternate_stacks", MAIN + "alternate_stacks;raise_on;.*;on_alternate;burn"),
        ("tight_stack", MAIN + "tight_stack;burn"),
        ("small_stack", THREAD + "nearly_full;burn"),
        ("deep", MAIN + "deep;(descend;){5000}burn"),
        ("large_fork", MAIN + "large_fork"),
        ("libc_threads", MAIN + "libc_threads;burn|" + THREAD + "burn_"),
        ("raw_reset", MAIN + "raw_reset;burn"),
        ("sandbox", MAIN + "sandbox;burn"),
        ("sandboxed_child", MAIN + "sandboxed_child;burn"),
        ("large_environment", MAIN + "large_environment;burn"),
        ("no_descriptors", MAIN + "no_descriptors;(burn_in_child;)?burn"),
    ],
    ids=lambda value: value if value.isidentifier() else "",
)
def test_the_program_notices_nothing(built, scene, expected):
    stacks = signalled(built("own_signals"), scene)
    assert stacks.total > 100
    stacks.assert_at_least(expected, 0.9)
    stacks.within(";burn").assert_at_least(expected, 0.995)


def test_a_large_stack_of_a_coroutine(built):
    stacks = signalled(built("own_signals"), "coroutine")
    # The copy grows when the recorder has seen the need, which on a busy machine is later.
    stacks.without(r"^\[broken: large stack, past").assert_callers(r"^[^[;]+;deep;(descend;){5000}")


def test_the_vdso(built):
    signalled(built("clock_polling")).assert_at_least(MAIN + r"[^;]*clock_gettime;", 0.7)
    assert folded().share(r"^\[broken") == 0


@pytest.mark.parametrize("flags", [[], ["-nostartfiles"]], ids=["usual", "no start-up code"])
def test_libraries_that_take_turns_at_one_address(built, flags):
    for name, frame in ("amber", 64), ("birch", 2000):
        definitions = [f"-DNAME={name}", f"-DFRAME={frame}"]
        build("record/plugin.c", "-shared", "-fPIC", *definitions, *flags, output=f"{name}.so")
    turns = ["400", "amber", "birch"] if flags else ["40", *["amber", "birch"] * 4]
    stacks = signalled(built("loader"), "keep", *turns)
    stacks.assert_callers(MAIN, "amber;burn", share=0.4)
    stacks.assert_callers(MAIN, "birch;burn", share=0.4)
    assert stacks.share(r"^\[broken.*burn") == 0


def test_generated_code(built):
    perf_map = backstay("record", *SIGNAL, built("generated_code"), "framed").stdout.strip()
    Path(perf_map).unlink()
    sampled().assert_callers(MAIN + "made up;work;")


def test_go_with_the_c_library():
    environment = {**os.environ, "CGO_ENABLED": "1", "GO111MODULE": "off"}
    run("go", "build", "-o", "prog", PROGRAMS / "record/through_c.go", env=environment)
    signalled("./prog").assert_callers(r"^runtime\.goexit[^;]*;.*", r"main\.work")


@pytest.mark.plain
@pytest.mark.parametrize("flags", ["-fsanitize=address", "-fsanitize=thread", "-pg"])
def test_programs_with_instruments_of_their_own(flags):
    signalled(build("record/lives.c", flags), "mixed").assert_callers(r"^[^[].*;", share=0.6)
    assert Path("gmon.out").exists() == (flags == "-pg")


def test_a_static_program_is_refused_and_a_static_child_is_named(built):
    program = build("record/lives.c", "-static")
    assert "statically linked" in backstay("record", *SIGNAL, program, status=125).stderr
    words = run(
        build("deny.c", output="deny"), "perf_event_open", BACKSTAY, "record", program, status=125
    ).stderr
    assert re.search("statically linked.*perf_event_open is forbidden", words)
    assert not Path("backstay.data").exists()

    named = "prog was not sampled: it is statically linked"
    assert named in backstay("record", *SIGNAL, "sh", "-c", "./prog; true").stderr
    assert named in " ".join(backstay("report", "--caveats").stdout.split())
    trust = report()["trust"]
    assert trust["unseen_other_ns"] + trust["unseen_kernel_ns"] > 250e6


def test_a_program_with_a_loader_but_no_library_is_refused():
    Path("bare.c").write_text("void _start(void) { __builtin_trap(); }")
    run("gcc", "-nostdlib", "-pie", "-fPIE", "bare.c", "-o", "bare")
    assert "statically linked" in backstay("record", *SIGNAL, "./bare", status=125).stderr


def test_a_program_with_another_loader_is_refused():
    loader = build("record/lives.c", "-static", output="loader")
    program = build("record/lives.c", f"-Wl,--dynamic-linker={loader}")
    assert "not glibc's" in backstay("record", *SIGNAL, program, status=125).stderr


@pytest.mark.parametrize(
    "command",
    ["./prog", "PATH=/none:$PWD /usr/bin/env prog", "./script", "BACKSTAY_MAILBOX=gone env ./prog"],
)
def test_a_descendant_with_another_loader_starts_without_the_agent(command):
    Path("prog.c").write_text('int main(void) { return puts(getenv("LD_PRELOAD")) < 0; }')
    run("musl-gcc", "-include", "stdio.h", "-include", "stdlib.h", "prog.c", "-o", "prog")
    Path("script").write_text("#! ./prog argument\n")
    Path("script").chmod(0o755)
    command = f"export LD_PRELOAD=libm.so.6; {command}"
    assert backstay("record", *SIGNAL, "sh", "-c", command).stdout == "libm.so.6\n"


def test_a_script_whose_interpreter_keeps_the_agent_out():
    Path("script").write_text(f"#!{build('record/lives.c', '-static')}\n")
    Path("script").chmod(0o755)
    words = backstay("record", *SIGNAL, "./script").stderr
    assert re.fullmatch(r"backstay: nothing was recorded.*agent never started.*\n", words)
    assert "agent never started" in backstay("report", "--caveats").stdout


@pytest.mark.plain
def test_the_agent_leaves_a_small_address_space_to_the_program(built):
    words = run("prlimit", f"--as={1000 << 20}", BACKSTAY, "record", *SIGNAL, "true").stderr
    assert re.search("nothing was recorded.* stayed out of true, .*'ulimit -v' under 1 GB", words)
    signalled("prlimit", f"--as={1 << 30}", built("lives")).assert_callers(MAIN)


def test_a_setuid_program_is_refused():
    if os.geteuid() == 0:
        program = shutil.copy("/bin/true", "./prog")
        os.chown(program, 65534, -1)
        os.chmod(program, 0o4755)
    else:
        program = shutil.which("su")
    assert "setuid" in backstay("record", *SIGNAL, program, status=125).stderr


def test_the_program_outlives_a_killed_recorder(built):
    with recording(built("lives"), "steady", flags=SIGNAL) as (recorder, pid):
        run_for(pid, 0.1)
        recorder.kill()
        run_for(pid, 0.2)
        Path("enough").touch()
        assert recorder.stdout.read() == "done\n"


def test_what_a_stopped_recorder_has_no_room_for_is_counted_as_lost(built):
    with recording(built("own_signals"), "huge", flags=SIGNAL) as (recorder, _):
        recorder.send_signal(signal.SIGSTOP)
        Path("begin").touch()
        assert recorder.stdout.readline() == "done\n"
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait() == 0
    assert report()["trust"]["lost_samples"] > 0
    sampled().assert_callers(MAIN + "huge;.*")
