"""`record` when the machine fails it. The program is unharmed, the message names the cause, the
older profile is kept, and what was written opens and says whether it is complete.

BACKSTAY_FAULT_SEEDS=N tries N seeds in each test."""

import contextlib
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import BACKSTAY, BUILD, build, crowds
from support.profiles import Profile
from support.running import eventually, has_own_allowance, ordinary_user, report

pytestmark = pytest.mark.plain

TASKS, STEPS = 10, 1_500_000
SCRIPT = f"echo $$; read go; ./prog mixed {TASKS} {STEPS}; status=$?; echo $status; exit $status"
OUTPUT = f"{crowds.output(TASKS, STEPS)}{crowds.STATUS}\n"
SEEDS = range(int(os.environ.get("BACKSTAY_FAULT_SEEDS", 2)))
OWN_FAILURE = 125

both_samplers = pytest.mark.parametrize("sampler", ["perf", "signal"])


@pytest.fixture
def chances():
    """Builds the program. Gives a source of random numbers for each seed."""
    build("record/crowds.c")
    return [random.Random(seed) for seed in SEEDS]


class Recorder(subprocess.Popen):
    """Records over an older profile. The script prints its ID, and waits for `release`."""

    def __init__(self, sampler, script=SCRIPT, prefix=(), path="backstay.data", **options):
        self.path, self.old = Path(path), Path(f"{path}.old")
        self.old.unlink(missing_ok=True)
        self.precious = Profile().save(path).read_bytes()
        self.pid_line, self.said = "", ""
        flags = ["--sampler", sampler, "-o", path]
        program = options.pop("program", BACKSTAY)
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        words = [*prefix, program, "record", *flags, "--", "sh", "-c", script]
        super().__init__(words, text=True, process_group=0, **pipes, **options)

    def __exit__(self, failure, *details):
        if failure:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        super().__exit__(failure, *details)

    def await_program(self):
        """Its ID, or None if it was never started."""
        self.pid_line = self.pid_line or self.stdout.readline()
        return int(self.pid_line) if self.pid_line else None

    def await_message(self, pattern):
        while not re.search(pattern, self.said):
            line = self.stderr.readline()
            assert line, self.said
            self.said += line

    def release(self):
        self.stdin.close()

    def finish(self, output=OUTPUT):
        """Checks what must hold after any fault. Returns the report, if a profile was written."""
        self.release()
        has_run = self.await_program()
        assert self.stdout.read() == (output if has_run else "")
        self.said += self.stderr.read()
        self.wait()
        if not self.old.exists():
            assert self.path.read_bytes() == self.precious
            return None
        assert self.old.read_bytes() == self.precious
        return report(self.path) if self.path.exists() else None

    def expect_success_or(self, cause):
        result = self.finish()
        if self.returncode == crowds.STATUS:
            assert result["trust"]["is_finished"]
        else:
            assert self.returncode == OWN_FAILURE and re.search(cause, self.said), self.said
            assert not result or is_honest(result)
            assert not self.pid_line or f"ended with status {crowds.STATUS}" in self.said
        return result


def warns(result, pattern):
    return any(re.search(pattern, caveat["text"]) for caveat in result["trust"]["caveats"])


def is_honest(result):
    if result["trust"]["is_finished"]:
        return result["recording"]["exit_status"] == crowds.STATUS
    return warns(result, "cut short|damaged")


@pytest.fixture(scope="module")
def failing_allocator(tmp_path_factory):
    """The variable that preloads it."""
    with contextlib.chdir(tmp_path_factory.mktemp("allocator")):
        return {"LD_PRELOAD": build("record/failing_allocator.c", "-shared", "-fPIC")}


@both_samplers
def test_allocations_fail(sampler, failing_allocator, chances):
    for chance in chances:
        first = str(chance.randrange(10, 250))
        with Recorder(
            sampler, env={**os.environ, **failing_allocator, "FAIL_FROM": first}
        ) as recorder:
            recorder.expect_success_or("out of memory")
            assert recorder.returncode == OWN_FAILURE


@both_samplers
def test_a_recorder_without_memory_still_stands_for_the_program(sampler, failing_allocator):
    script = "echo $$; while :; do sleep 0.01; done"
    with Recorder(sampler, script, env={**os.environ, **failing_allocator}) as recorder:
        recorder.await_program()
        Path("exhausted").touch()
        recorder.await_message("out of memory; the recording has ended, and the program runs on")
        recorder.terminate()
        recorder.finish(output="")
    assert f"the program ended with status {128 + signal.SIGTERM}" in recorder.said
    assert recorder.returncode == OWN_FAILURE


@pytest.mark.parametrize("sampler, megabytes", [("perf", (12, 28)), ("signal", (12, 128))])
def test_the_address_space_is_small(sampler, megabytes, chances):
    for chance in chances:
        limit = chance.randrange(*megabytes) << 20
        with Recorder(sampler, prefix=["prlimit", f"--as={limit}"]) as recorder:
            recorder.expect_success_or("out of memory|raise 'ulimit -v'")


@both_samplers
def test_the_disk_fills_up(sampler, chances):
    """With no room at all, that shows while the program runs. Otherwise it may show at its end.
    The shell counts first, to be sure of samples: a profile with none would fit in the room."""
    count = "i=0; while [ $((i += 1)) -lt 50000 ]; do :; done"
    script = SCRIPT.replace("read go", f"read go; {count}")
    for room in [0] + [chance.randrange(300) for chance in chances[1:]]:
        with Recorder(sampler, script) as recorder:
            eventually(lambda: recorder.old.exists() and recorder.path.exists())
            size = recorder.path.stat().st_size + room
            resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (size, size))
            if not room:
                recorder.await_message("File too large; the recording has ended")
            result = recorder.expect_success_or("cannot write .*backstay.data: File too large")
            assert not result["trust"]["is_finished"]


def test_a_limit_on_file_sizes_that_keeps_the_agent_out_is_named():
    with Recorder("signal", prefix=["prlimit", "--fsize=1000000"]) as recorder:
        assert not recorder.expect_success_or("'ulimit -f' is lower")


@both_samplers
def test_the_recorder_is_killed(sampler, chances):
    for seed, chance in enumerate(chances):
        with Recorder(sampler) as recorder:
            recorder.release()
            if seed % 4 != 1:  # else while it starts
                recorder.await_program()
            time.sleep(chance.uniform(0, 0.05 if recorder.pid_line else 0.01))
            recorder.kill()
            result = recorder.finish()
            assert not result or is_honest(result)


@both_samplers
def test_the_program_is_killed(sampler, chances):
    for chance in chances:
        number = chance.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGALRM])
        with Recorder(sampler, f"echo $$; exec ./prog mixed 1000000 {STEPS}") as recorder:
            program = recorder.await_program()
            time.sleep(chance.uniform(0, 0.05))
            os.kill(program, number)
            result = recorder.finish(output="")
        assert (recorder.returncode, result["recording"]["exit_status"]) == (-number, 128 + number)
        assert result["trust"]["is_finished"]


@both_samplers
def test_descriptors_run_out(sampler, chances):
    """From too few to start, up to the first limits under which the program runs."""
    limit, runs = 5, 0
    while runs < len(chances):
        with Recorder(sampler, prefix=["prlimit", f"--nofile={limit}"]) as recorder:
            result = recorder.expect_success_or("Too many open files; raise 'ulimit -Hn'")
        if result and (not runs or warns(result, "unreadable")):
            assert "short of file descriptors" in recorder.said
            assert warns(result, "short of file descriptors.*ulimit -Hn")
        runs += bool(result)
        limit += 1 if result else os.cpu_count() if sampler == "perf" else 1


@pytest.mark.skipif(not has_own_allowance(), reason="other tests share this user's allowance")
def test_lockable_memory_runs_out():
    """Recorders of one user share an allowance. The signal sampler needs none of it."""
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 0:
        pytest.skip("kernel.perf_event_paranoid lifts the limit")
    with ordinary_user() as user, contextlib.ExitStack() as stack:
        build("record/crowds.c")
        os.makedirs("src/agent")
        shutil.copy(BUILD / "src/agent/libbackstay-sampler.so", "src/agent")
        recorders = []

        def start(sampler):
            options = {"prefix": ["prlimit", "--memlock=0"], "program": "./backstay", **user}
            recorder = Recorder(sampler, path=f"{len(recorders)}.data", **options)
            recorders.append(stack.enter_context(recorder))
            return recorder.await_program()

        while start("perf"):
            if len(recorders) > 10:
                pytest.skip("kernel.perf_event_mlock_kb is too generous to use up")
        assert start("signal")
        for recorder in recorders:
            recorder.expect_success_or("too little lockable memory.*raise 'ulimit -l'")
            assert (recorder.returncode == OWN_FAILURE) == (recorder is recorders[-2])
