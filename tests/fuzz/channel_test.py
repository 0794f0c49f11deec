"""The seeds are what real agents have left in the shared memory. See channel.c for their form."""

import os
import re
import signal
import struct
import subprocess
from pathlib import Path

from support import BACKSTAY, build
from support.watching import ALL

COUNTS, TIMES, TIMELINE, SAMPLES, WATCH = range(5)
WITH_PATCHES, WITH_FILTER, WITH_DEPTH, WITH_SLOW_CALLS = 1, 2, 4, 8
TURN = struct.pack("=IH", 0, 0)
LARGEST = 32 << 10


def writes_of(link):
    """The writes that would fill empty memory as this is filled."""
    writes, end = b"", 0
    with open(link, "rb", buffering=0) as memory:
        while True:
            try:
                start = memory.seek(end, os.SEEK_DATA)
            except OSError:
                return writes
            end = memory.seek(start, os.SEEK_HOLE)
            data = os.pread(memory.fileno(), end - start, start)
            for run in re.finditer(rb"[^\0](?:\0{0,40}[^\0]){0,1000}\0{0,8}", data):
                writes += struct.pack("=IH", start + run.start(), len(run[0])) + run[0]


def leavings(words, command):
    """A recorder takes the mail, so it is stopped while the command runs."""
    script = f"echo $$; read x; {command} >&2; echo; read x"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([BACKSTAY, *words, "/bin/sh", "-c", script], env={}, **pipes) as recorder:
        variables = Path(f"/proc/{int(recorder.stdout.readline())}/environ").read_text()
        link = re.search(r"BACKSTAY_\w+=(\S+)", variables)[1]
        if words[0] == "record":
            recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        writes = writes_of(link)
        recorder.send_signal(signal.SIGCONT)
        print(file=recorder.stdin, flush=True)
    assert recorder.returncode == 0
    return writes


def test_channel(seeds, fuzz):
    def add(scene, options, writes):
        seed = bytes([scene, options]) + writes + TURN
        (seeds / str(len(os.listdir(seeds)))).write_bytes(seed[:LARGEST])

    flow = ["trace/flow.cc", "-pthread", "-Wl,-z,now"]
    build(*flow, "-finstrument-functions", "-g1", compiler="g++")
    build(*flow, "-pg", compiler="g++", output="profiled")
    build("watch/io.c", "-pthread", output="io")
    trace = ["trace", "--max-contexts=200"]
    for command in "./prog jumps signals", "./prog coroutines processes", "./profiled callbacks":
        for scene, flags in (COUNTS, ["--counts"]), (TIMES, []), (TIMELINE, ["--timeline"]):
            writes = leavings(trace + flags, command)
            for options in 0, WITH_FILTER | WITH_DEPTH:
                add(scene, options, writes)
    add(TIMES, WITH_PATCHES, leavings([*trace, "--patch", "--only-library=prog"], "./prog jumps"))
    add(TIMES, WITH_SLOW_CALLS, leavings([*trace, "--slower-than=1us"], "./prog jumps"))
    record = ["record", "--sampler=signal"]
    for command in "./prog processes", "./prog coroutines signals", "./io":
        add(WATCH, 0, leavings(record + ALL, command))
    busy = "i=0; while [ $i -lt 8000 ]; do i=$((i + 1)); done"
    for command in "./prog threads", f"./prog processes; {busy}":
        add(SAMPLES, 0, leavings(record, command))
    fuzz("channel", f"-max_len={LARGEST}")
