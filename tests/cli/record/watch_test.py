"""--heap, --locks and --io: known amounts from known stacks, in a program that notices nothing."""

import os
import re
import signal
import subprocess
import sys
from math import ceil

import pytest

from support import BACKSTAY, PROGRAMS, backstay, build, folded, run, sampled
from support.chance import likely_count, stolen
from support.watching import ALL, build_small_stacks, check_small_stacks

SAMPLERS = ["perf", "signal"]
ALLOCATORS = ["", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"]
HOLD_NS = 20e6


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Compiles each program once."""
    folder = tmp_path_factory.mktemp("programs")

    def program(name):
        path, compiler = folder / name, "g++" if name.endswith(".cc") else "gcc"
        return path if path.exists() else build(f"watch/{name}", output=path, compiler=compiler)

    return program


def under(function, metric):
    """The whole stacks that pass a function, from there on."""
    stacks = folded("--metric", metric)
    assert not [stack for stack in stacks if stack.startswith("[broken")]
    found = {}
    for stack, weight in stacks.items():
        if rest := re.search(f";{function}(;|$)(.*)", stack):
            found[rest[2]] = found.get(rest[2], 0) + weight
    return found


def assert_estimates(found, truth, weights):
    """A stack's weight is that of one pick among its bytes."""
    assert found.keys() == truth.keys()
    for stack, amount in truth.items():
        least, most = likely_count(amount / weights[stack])
        assert least <= found[stack] / weights[stack] <= most, stack


def over(allocator, *command):
    """Not in backstay's own environment, where it would displace a sanitizer."""
    return ["env", f"LD_PRELOAD={allocator}", *command]


@pytest.mark.parametrize("sampler, allocator", zip(["signal", "perf", "perf"], ALLOCATORS))
def test_exact_heap(built, sampler, allocator):
    words = backstay(
        "record", "--heap=exact", "--sampler", sampler, *over(allocator, built("heap.c"))
    ).stderr
    assert "cannot be preloaded" not in words
    leaks = {"leak": 10000, "fail": 77, "descend;" * 1001 + "leak": 5}
    if os.uname().machine == "x86_64":
        leaks["call_bare;under_bare;leak"] = 33
    freed = {"every_function": 111111, "spike": 4 << 20, "lesser_spike": 3 << 20}
    assert under("plain", "alloc-bytes") == {**leaks, **freed, "regrow": 200400}
    assert under("plain", "leaked-bytes") == {**leaks, "regrow": 300}
    assert under("plain", "peak-bytes") == {"leak": 10000, "spike": 4 << 20}
    assert under("plain", "allocs")["every_function"] == 6
    assert under("plain", "leaks")["leak"] == 10


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_every_form_of_new(built, allocator):
    output = backstay("record", "--heap=exact", *over(allocator, built("new.cc"))).stdout
    assert output == "refused twice\n"
    assert under("every_form", "alloc-bytes") == {"": 32768 - 64}
    assert under("every_form", "allocs") == {"": 9}
    assert under("every_form", "leaks") == {}
    assert under("leak", "leaked-bytes") == {"": 333}


def test_a_cxx_library_that_a_c_program_loads():
    library = build("watch/new.cc", "-shared", "-fPIC", compiler="g++", output="new.so")
    script = f"import ctypes; ctypes.CDLL('{library}').run()"
    output = backstay("record", "--heap=exact", sys.executable, "-Sc", script).stdout
    assert output == "refused twice\n"
    assert sum(under("every_form", "allocs").values()) == 9
    assert under("leak", "leaked-bytes") == {"operator new": 333}


def test_a_library_that_a_c_program_loads_keeps_its_own_new():
    with open("pool.cc", "w") as source:
        source.write(
            """static char pool[8];
            void *operator new(unsigned long) { return pool; }
            extern "C" int is_from_pool() { return operator new(1) == pool; }"""
        )
    library = build("pool.cc", "-O0", "-shared", "-fPIC", compiler="g++", output="pool.so")
    script = f"import ctypes; print(ctypes.CDLL('{library}').is_from_pool())"
    assert backstay("record", "--heap", sys.executable, "-Sc", script).stdout == "1\n"


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_threads_forks_execs_and_crashes(built, sampler):
    backstay("record", *ALL, "--sampler", sampler, built("heap.c"), "lives")
    assert under("exchange", "allocs") == {"": 80000}
    assert under("exchange", "leaked-bytes") == {"": 24}
    leaks = under("main", "leaked-bytes")
    assert (leaks["lives"], leaks["lives;in_child;leak"], leaks["leak"]) == (5000, 7000, 900)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_small_stacks_of_threads_handlers_and_coroutines(sampler):
    program = build_small_stacks(build)
    watched = backstay("record", *ALL, "--sampler", sampler, program)
    check_small_stacks(run(program).stdout, watched.stdout, most_bytes=768)


def test_handlers_that_jump_out_of_the_agent():
    backstay("record", "--io", build_small_stacks(build), "jumps")
    assert under("abandon_calls", "io-bytes") == {"work;write;[/dev/null]": 5}


def test_sampling_has_no_bias(built):
    words = backstay("record", "--heap", built("heap.c"), "in-step").stderr
    sizes, count, interval = {"small": 96, "medium": 928, "large": 3072}, 400000, 4096
    amounts = {name: count * size for name, size in sizes.items()}
    bytes_of_a_pick = dict.fromkeys(sizes, interval)
    blocks_of_a_pick = {name: ceil(interval / size) for name, size in sizes.items()}
    assert_estimates(under("in_step", "alloc-bytes"), amounts, bytes_of_a_pick)
    assert_estimates(under("in_step", "allocs"), dict.fromkeys(sizes, count), blocks_of_a_pick)
    leaked = under("in_step", "leaked-bytes")
    assert_estimates(leaked, {"small": amounts["small"]}, bytes_of_a_pick)
    assert folded("--metric", "peak-bytes").total == pytest.approx(leaked["small"], rel=0.001)
    assert re.search(r"heap \(sampled\): 1.53 GiB in ", words)
    assert "less than 4,096 bytes were sampled" in backstay("report", "--caveats").stdout


@pytest.mark.plain
def test_what_c_allocates_for_go_has_the_goroutines_stack():
    with_c = {"GOFLAGS": "", "CGO_ENABLED": "1", "CC": "gcc"}
    run("go", "build", "-o", "prog", PROGRAMS / "watch/allocating.go", env=os.environ | with_c)
    for sampler in SAMPLERS:
        backstay("record", "--heap", "--sampler", sampler, "./prog")
        sums = {}
        for stack, size in folded("--metric", "alloc-bytes").items():
            if stack.endswith(";grab"):
                caller = re.match(r"runtime.goexit;.*;main\.(small|large);", stack)[1]
                sums[caller] = sums.get(caller, 0) + size
        assert sums == {"small": 5 * 100_000, "large": 5 * 300_000}


def test_a_program_without_go_does_not_wait_for_the_recorder():
    flags = ["-c", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    program = build("watch/unwalkable.c", str(build("watch/bare.c", *flags, output="bare.o")))
    command = [BACKSTAY, "record", "--heap", "--sampler=perf", "--no-stop", program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        assert recorder.stdout.readline() == b"ready\n"
        recorder.send_signal(signal.SIGSTOP)
        recorder.stdin.close()
        sleeps = recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
    assert int(sleeps) < 20  # a page fault can be one
    assert under("main", "alloc-bytes")["call_bare;allocate"] == 100_000


def test_more_stacks_than_the_mailbox_holds(built):
    backstay("record", "--heap=exact", built("heap.c"), "stacks")
    assert under("main", "allocs") == {"fork_stacks;" * 16 + "spike": 1 << 15}


def test_the_program_outlives_a_killed_recorder(built):
    assert backstay("record", *ALL, built("heap.c"), "orphan", status=-9).stdout == "survived\n"


def test_a_pause_counts_nothing_new_but_sees_what_is_freed(built):
    command = [BACKSTAY, "record", *ALL, "--paused", built("heap.c"), "phases"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as job:
        for request in None, "resume", "pause":
            if request:
                backstay(request)
            job.stdin.write(b"\n")
            job.stdout.readline()
    assert job.returncode == 0
    assert under("phases", "alloc-bytes") == {"": 10000}
    assert under("phases", "leaked-bytes") == {}
    assert under("phases", "io-bytes")["write;[pipe]"] == 1


def test_contended_waits_are_timed_and_no_others(built):
    lines = backstay("record", "--locks", built("locks.c")).stdout.splitlines()
    took = {call: int(ns) for call, ns in map(str.split, lines)}
    assert len(took) == 11
    counts = {**under("main", "lock-calls"), **under("main", "condition-calls")}
    assert {stack.split(";[")[0]: n for stack, n in counts.items()} == {
        f"contend;{call}": 1 for call in took
    }
    for metric, count in ("lock-wait", 5), ("condition-wait", 6):
        waits = under("contend", metric)
        assert len(waits) == count
        for stack, ns in waits.items():
            assert HOLD_NS <= ns <= took[stack.partition(";")[0]]
            assert f";[{metric.partition('-')[0]} " in stack


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_errors_cancellation_signals_and_old_versions(built, sampler):
    run(built("locks.c"), "promises")
    backstay("record", *ALL, "--sampler", sampler, built("locks.c"), "promises")


@pytest.mark.parametrize("flags", [[], ["-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64"]])
def test_io_by_stack_and_by_file(flags):
    took_ns = int(backstay("record", "--io", build("watch/io.c", *flags)).stdout)
    moved = {}
    for stack, size in under("main", "io-bytes").items():
        frames = stack.replace(os.getcwd() + "/", "").split(";")
        key = " ".join([frames[0], *frames[-2:]])
        moved[key] = moved.get(key, 0) + size
    assert moved == {
        "save write [first]": 1000,
        "save write [gone]": 200,
        "save write [odd: name]": 30,
        "load pread [first]": 30,
        "load readv [first]": 11,
        "load sendfile [copy]": 50,
        "load write [copy]": 7,
        "through_stdio write [text]": 100000,
        "through_stdio read [text]": 100000,
        "converse send [socket]": 40,
        "converse recv [socket]": 40,
        "converse write [socket]": 1,
    }
    assert under("load", "io-calls")[f"fdatasync;[{os.getcwd()}/copy]"] == 1
    assert 50e6 - stolen.ns <= under("time_out", "io-wait")["read;[socket]"] <= took_ns


def test_connections_are_named_by_their_lower_port():
    script = """if True:
        import socket
        server = socket.create_server(("127.0.0.1", 0))
        client = socket.create_connection(server.getsockname())
        client.send(b"12345"), server.accept()[0].recv(9)
        print(min(server.getsockname()[1], client.getsockname()[1]))"""
    port = int(backstay("record", "--io", sys.executable, "-Sc", script).stdout)
    stacks = folded("--metric", "io-bytes")
    moved = {tuple(stack.split(";")[-2:]): n for stack, n in stacks.items() if "[socket" in stack}
    assert moved == {(call, f"[socket 127.0.0.1:{port}]"): 5 for call in ("send", "recv")}


def test_all_share_one_profile_with_the_samples(built):
    backstay("record", "--io", "--heap", "--locks", "--wall", built("heap.c"), "in-step")
    assert folded() == folded("--metric", "io-wait")
    for metric in "io-wait", "lock-wait", "samples":
        assert "were sampled" not in backstay("report", "--caveats", "--metric", metric).stdout
    sampled("--metric", "samples").assert_at_least(";main;in_step", 0.6)
    assert folded("--metric", "wall").weight(";main;in_step") > 0
    assert re.search(r"GiB .* large", backstay("report", "--metric", "alloc-bytes").stdout)
    for kind in "svg", "html", "pprof", "callgrind", "speedscope", "firefox":
        backstay("export", "--format", kind, "--metric", "alloc-bytes", "-o", kind)
        assert os.path.getsize(kind)


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_program_with_a_sanitizer(sanitizer):
    program = build("watch/io.c", f"-fsanitize={sanitizer}")
    backstay("record", *ALL, "setarch", "-R", program)
    assert sum(under("save", "io-bytes").values()) == 1230


def test_a_leak_checker_finds_what_it_would_alone():
    library = build("watch/leak.c", "-shared", "-fPIC", output="leak.so")
    program = build("watch/leak.c", "-fsanitize=leak", "-fno-omit-frame-pointer")
    command = [BACKSTAY, "record", "--heap=exact", "setarch", "-R", program, library]
    assert run(*command).stdout == "fine\n"
    leaking = subprocess.run([*command, "leak"], capture_output=True, text=True, timeout=120)
    assert re.search(r"(?s) in leak .*: 777 byte\(s\) leaked in 1 alloc", leaking.stderr)


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--heap=0", "true"], "--heap takes 'exact', or bytes"),
        (["--heap=most", "true"], "not 'most'"),
        (["--locks", "-p", "999999999"], "--locks needs an agent"),
    ],
)
def test_bad_options(arguments, message):
    assert message in backstay("record", *arguments, status=125).stderr


@pytest.mark.parametrize("megabytes", [100, 1200])
def test_a_small_address_space_is_left_to_the_program(megabytes):
    program = f"import mmap; print(len(mmap.mmap(-1, {megabytes - 60} << 20)) >> 20)"
    script = f"ulimit -v {megabytes << 10}; /usr/bin/python3 -c '{program}'"
    result = backstay("record", "--heap", "sh", "-c", script)
    assert result.stdout == f"{megabytes - 60}\n"
    assert re.search("stayed out of python3, .*'ulimit -v' under 8 GB", result.stderr)


@pytest.mark.parametrize("sampler", ["perf", "signal"])
def test_a_program_that_lowers_its_own_limit_gets_the_space_back(sampler):
    program = """if True:
        import os, resource
        earlier = [bytes(1000) for _ in range(10000)]
        resource.setrlimit(resource.RLIMIT_AS, (200 << 20, 200 << 20))
        del earlier
        if os.fork():
            os.wait()
        print(len(bytes(130 << 20)) >> 20)"""
    result = backstay("record", "--sampler", sampler, *ALL, "/usr/bin/python3", "-c", program)
    assert result.stdout == "130\n130\n" and "so the agent left it" in result.stderr


def test_a_large_address_space_is_entered():
    assert "ulimit" not in backstay("record", "--io", "prlimit", f"--as={8 << 30}", "true").stderr


def test_the_rate_of_samples_is_told_only_with_them():
    backstay("record", "--sampler", "signal", "--heap", build("record/lives.c"))
    assert "signal sampler took" in backstay("report", "--caveats", "--metric", "samples").stdout
    assert "signal sampler took" not in backstay("report", "--caveats").stdout


def test_the_sized_frees_of_c23_free():
    library = build("watch/sized.c", "-DALLOCATOR", "-shared", "-fPIC", output="libsized.so")
    program = build("watch/sized.c", "-Wl,--no-as-needed", os.path.abspath(library))
    assert backstay("record", "--heap=exact", program).stdout == "sa"
    assert under("work", "alloc-bytes") == {"": 7477}
    assert under("work", "leaked-bytes") == {"": 77}


def test_no_figure_is_a_bare_zero():
    with open("idle.c", "w") as source:
        source.write("int main(void) { return 0; }")
    words = backstay("record", "--heap", "--locks", "--io", build("idle.c")).stderr
    texts = [
        " ".join(backstay("report", "--caveats", "--metric", m).stdout.split())
        for m in ("leaks", "samples")
    ]
    for text in words, *texts:
        assert not re.search(r"\b0 (B|waits|calls|leaks|lock-calls|ns of)\b", text), text
        for unseen in "less than 4,096 bytes", "mmap", "Go's heap", "futexes", "io_uring":
            assert unseen in text
    assert "! No leaks seen. Out of sight" in texts[0]


def test_what_cannot_be_seen_is_said():
    words = backstay("record", "--io", build("watch/io.c", "-static"), status=125).stderr
    assert re.search("--io preloads an agent, which cannot enter .*static", words)
    assert re.search("for --io, .*prog", backstay("record", "--io", "env", "./prog").stderr)
    with open("own.c", "w") as source:
        source.write("void *valloc(long); void *malloc(long n) { return valloc(n); }")
    program = build("watch/io.c", "own.c", "-fno-builtin")
    assert "has its own malloc" in backstay("record", "--heap", program).stderr
