"""The signal sampler: whole stacks without perf events, and a program that notices nothing."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from support import BACKSTAY, PROGRAMS, backstay, build, folded, record, run
from support.running import cpu_seconds, eventually, recording, report

MAIN = r"^_start;[^[]*;main;"
THREAD = r"^[^[;]+;[^;]+;"
SIGNAL = ["--sampler", "signal"]


def sampled(*command, **options):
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
    denied = [built("deny"), "perf_event_open", BACKSTAY]
    words = run(*denied, "record", built("lives")).stderr
    assert re.match(r"backstay: perf_event_open is forbidden.*using the signal sampler.*\n", words)
    assert folded().share(MAIN + "burn") > 0.9
    assert report()["recording"]["sampler"] == "signal"


@pytest.mark.parametrize("hertz", [50, 999, 20000])
def test_samples_weigh_the_time_used_and_the_real_rate_is_told(built, hertz):
    words = backstay("record", *SIGNAL, "-F", hertz, built("lives")).stderr
    assert 0.6 * 0.3 * hertz < folded().total < 1.1 * 0.3 * hertz
    stacks, rate = map(int, re.search(r"took (\d+) stacks, at (\d+) Hz", words).groups())
    assert stacks / rate == pytest.approx(folded().total / hertz, rel=0.05)
    assert rate <= 1100
    text = backstay("report").stdout
    assert f"at {rate} Hz" in text
    assert f"{stacks} stacks worth {folded().total:,} samples at {hertz:,} Hz" in text


def test_one_slow_capture_does_not_blank_what_follows(built):
    stacks = sampled("prlimit", f"--stack={100 << 20}", built("large_stacks"), "briefly-vast")
    assert stacks.share(MAIN + "long_burn") * stacks.total > 450
    assert int(re.search(r"(\d+) stacks worth", backstay("report").stdout)[1]) > 30


def test_time_in_short_threads_is_reported_as_unseen(built):
    sampled(built("lives"), "brief")
    trust = report()["trust"]
    assert trust["unseen_other_ns"] + trust["unseen_kernel_ns"] > 150e6


@pytest.mark.parametrize("scene", ["mixed", "thread-exec"])
def test_threads_forks_and_execs(built, scene):
    stacks = sampled(built("lives"), scene)
    assert stacks.share(MAIN + "come_and_go;in_child;burn") > 0.1
    assert stacks.share(MAIN + "after_exec;burn") > 0.1
    assert stacks.share(THREAD + "in_thread;burn") > 0.1
    assert stacks.share(r"^\[broken.*burn|main;.*in_thread|come_and_go.*after_exec") == 0
    assert "outlived" not in backstay("report").stdout


def test_workers_that_outlive_the_main_thread(built):
    assert sampled(built("lives"), "orphans").share(THREAD + "in_thread;burn") > 0.9
    assert folded("--thread", "worker").total > 150


@pytest.mark.parametrize("way", ["system", "popen", "posix_spawn", "vfork", "exec", "fork"])
def test_programs_started_with_an_empty_environment(built, way):
    assert sampled(built("starters"), way).share(MAIN + "in_copy;burn") > 0.8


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
    stacks = sampled(built("own_signals"), scene)
    assert stacks.total > 100
    assert stacks.share(expected) > 0.85


def test_a_large_stack_of_a_coroutine(built):
    stacks = sampled(built("own_signals"), "coroutine")
    assert stacks.share(r"^[^[;]+;deep;(descend;){5000}burn") > 0.3
    assert stacks.share(r"^[^[;]+;deep;(descend;){5000}burn|^\[broken: large stack, past") > 0.95


def test_the_vdso(built):
    assert sampled(built("clock_polling")).share(MAIN + r"[^;]*clock_gettime;") > 0.5
    assert folded().share(r"^\[broken") == 0


@pytest.mark.parametrize("flags", [[], ["-nostartfiles"]], ids=["usual", "no start-up code"])
def test_libraries_that_take_turns_at_one_address(built, flags):
    for name, frame in ("amber", 64), ("birch", 2000):
        definitions = [f"-DNAME={name}", f"-DFRAME={frame}"]
        build("record/plugin.c", "-shared", "-fPIC", *definitions, *flags, output=f"{name}.so")
    turns = ["400", "amber", "birch"] if flags else ["40", *["amber", "birch"] * 4]
    stacks = sampled(built("loader"), "keep", *turns)
    assert stacks.share(MAIN + "amber;burn") > 0.25
    assert stacks.share(MAIN + "birch;burn") > 0.25
    assert stacks.share(r"^\[broken.*burn") == 0


def test_generated_code(built):
    perf_map = backstay("record", *SIGNAL, built("generated_code"), "framed").stdout.strip()
    Path(perf_map).unlink()
    assert folded().share(MAIN + "made up;work;burn") > 0.9


def test_go_with_the_c_library():
    environment = {**os.environ, "CGO_ENABLED": "1", "GO111MODULE": "off"}
    run("go", "build", "-o", "prog", PROGRAMS / "record/through_c.go", env=environment)
    assert sampled("./prog").share(r"^runtime\.goexit[^;]*;.*main\.work") > 0.85


@pytest.mark.plain
@pytest.mark.parametrize("flags", ["-fsanitize=address", "-fsanitize=thread", "-pg"])
def test_programs_with_instruments_of_their_own(flags):
    assert sampled(build("record/lives.c", flags), "mixed").share(r"^[^[].*;burn") > 0.6
    assert Path("gmon.out").exists() == (flags == "-pg")


def test_a_static_program_is_refused_and_a_static_child_is_named(built):
    program = build("record/lives.c", "-static")
    assert "statically linked" in backstay("record", *SIGNAL, program, status=125).stderr
    words = run(built("deny"), "perf_event_open", BACKSTAY, "record", program, status=125).stderr
    assert re.search("statically linked.*perf_event_open is forbidden", words)
    assert not Path("backstay.data").exists()

    named = "prog was not sampled: it is statically linked"
    assert named in backstay("record", *SIGNAL, "sh", "-c", "./prog; true").stderr
    assert named in " ".join(backstay("report").stdout.split())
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
    assert "agent never started" in backstay("report").stdout


@pytest.mark.plain
def test_the_agent_leaves_a_small_address_space_to_the_program(built):
    words = run("prlimit", f"--as={1000 << 20}", BACKSTAY, "record", *SIGNAL, "true").stderr
    assert re.search("nothing was recorded.* stayed out of true, .*'ulimit -v' under 1 GB", words)
    assert sampled("prlimit", f"--as={1 << 30}", built("lives")).share(MAIN + "burn") > 0.9


def test_a_setuid_program_is_refused():
    if os.geteuid() == 0:
        program = shutil.copy("/bin/true", "./prog")
        os.chown(program, 65534, -1)
        os.chmod(program, 0o4755)
    else:
        program = shutil.which("su")
    assert "setuid" in backstay("record", *SIGNAL, program, status=125).stderr


def run_for(pid, seconds):
    start = cpu_seconds(pid)
    eventually(lambda: cpu_seconds(pid) > start + seconds)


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
    assert folded().share(MAIN + "huge;") > 0.5
