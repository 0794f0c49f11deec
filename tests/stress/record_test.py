"""`record` under heavy loads: the result is unchanged, memory is bounded, and no time is missing.

With -s, pytest shows the figures. BACKSTAY_STRESS_MINUTES shortens the long recording."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import BACKSTAY, build, crowds, folded, run
from support.running import recording, report, status_of

MINUTES = float(os.environ.get("BACKSTAY_STRESS_MINUTES", 30))
MOST_MEGABYTES = 150
LONGEST_TICK = 0.01

both_samplers = pytest.mark.parametrize("sampler", ["perf", "signal"])


class Recording:
    """Records a command. The kernel's accounts of its CPU time come from time(1)."""

    def __init__(self, sampler, *command, flags=(), status=0):
        timed = ["/usr/bin/time", "--quiet", "--format=%U %S", "--output=times", *command]
        words = [BACKSTAY, "record", "--sampler", sampler, *flags, "--", *timed]
        self.sampler = sampler
        with open("output", "w") as output, open("messages", "w") as messages:
            with subprocess.Popen(map(str, words), stdout=output, stderr=messages) as recorder:
                self.peaks = list(peak_megabytes(recorder))
        assert recorder.returncode == status, Path("messages").read_text()
        self.output = Path("output").read_text()
        self.user, self.kernel = map(float, Path("times").read_text().split())
        self.report = report()

    def check(self, tasks, whole=0.99):
        """Each task may end with time that no sample stands for, on each CPU that it has used."""
        origin, trust = self.report["recording"], self.report["trust"]
        period = origin["period_ns"] / 1e9
        sampled, lost = trust["weight"] * period, trust["lost_samples"] * period
        unseen = (trust["unseen_kernel_ns"] + trust["unseen_other_ns"]) / 1e9
        print(
            f"\n{self.sampler}: {self.user} s user and {self.kernel} s kernel; {sampled:.2f} s "
            f"sampled, {lost:.2f} s lost, {unseen:.2f} s unseen; {trust['lost_notices']} notices "
            f"lost; {trust['whole_weight'] / trust['weight']:.2%} whole; {self.peaks[-1]:.0f} MB"
        )
        assert trust["is_finished"] and not trust["damage"]
        assert self.peaks[-1] < MOST_MEGABYTES
        assert sampled + lost + unseen == pytest.approx(self.user + self.kernel, rel=0.05)
        visible = self.user + self.kernel * origin["sees_kernel"]
        remainder = period * os.cpu_count() if self.sampler == "perf" else LONGEST_TICK
        assert sampled + lost > 0.9 * visible - tasks * remainder
        assert trust["whole_weight"] >= whole * trust["weight"]


def peak_megabytes(process):
    """Its peak so far, at even intervals until it ends."""
    while process.poll() is None:
        try:
            yield int(status_of(process.pid, "VmHWM").split()[0]) / 1024
        except KeyError:
            return
        time.sleep(0.05)


def record_crowds(sampler, scene, tasks, steps, flags=()):
    result = Recording(
        sampler, build("record/crowds.c"), scene, tasks, steps, flags=flags, status=crowds.STATUS
    )
    assert result.output == crowds.output(tasks, steps)
    return result


@both_samplers
def test_1000_threads(sampler):
    record_crowds(sampler, "threads", 1000, 6_000_000).check(tasks=1000)
    assert folded().share(";run_thread;compute") > 0.8


@both_samplers
def test_10000_short_processes(sampler):
    record_crowds(sampler, "processes", 10_000, 200_000).check(tasks=10_000, whole=0.9)


@both_samplers
def test_20_kilohertz(sampler):
    record_crowds(sampler, "threads", 4, 500_000_000, flags=["-F", 20_000]).check(tasks=4)
    assert folded().share(";run_thread;compute") > 0.95


@both_samplers
def test_a_parallel_build(sampler):
    count = 64
    for i in range(count):
        Path(f"part{i}.c").write_text(f"#include <stdlib.h>\nint part{i}(void) {{ return {i}; }}\n")
    declarations = "".join(f"int part{i}(void);\n" for i in range(count))
    total = "+".join(f"part{i}()" for i in range(count))
    Path("main.c").write_text(
        f'#include <stdio.h>\n{declarations}int main(void) {{ printf("%d", {total}); }}\n'
    )
    Path("Makefile").write_text("main: $(patsubst %.c,%.o,$(wildcard *.c))\n")
    result = Recording(sampler, "make", "--silent", "-j", "CC=gcc", "CFLAGS=-O2 -g")
    assert (result.output, run("./main").stdout) == ("", str(sum(range(count))))
    result.check(tasks=3 * count, whole=0.95)


def test_a_flood_of_notices_while_the_recorder_is_held_up():
    """A signal holds it up, as a stopped terminal or a dead file server would."""
    renames = "$| = 1; print qq($$\\n); $0 = $_ for 1 .. 3_000_000; print qq(done\\n)"
    with recording("perl", "-e", renames) as (recorder, _):
        recorder.send_signal(signal.SIGSTOP)
        assert recorder.stdout.readline() == "done\n"
        recorder.send_signal(signal.SIGCONT)
        assert all(peak < 100 for peak in peak_megabytes(recorder))
    assert report()["trust"]["lost_notices"] > 0


@both_samplers
@pytest.mark.timeout(MINUTES * 60 + 600)
def test_a_long_recording(sampler):
    tasks = int(MINUTES * 60 * 10)
    result = record_crowds(sampler, "varied", tasks, 6_000_000)
    peaks = result.peaks
    third, near_end = peaks[len(peaks) // 3], peaks[len(peaks) * 9 // 10]
    print(f"\n{third:.0f} MB after a third of the time, {near_end:.0f} MB after nine tenths")
    result.check(tasks=tasks * 3 // 5, whole=0.95)
    assert near_end < third + 10
