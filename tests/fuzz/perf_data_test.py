import os
import re
from pathlib import Path

from support import build, run
from support import perf_data as perf
from support.jit_dump import JitDump
from support.perf_data import KERNEL_PART, PID, USER_PART, PerfData
from support.profiles import chunk

STACK_AND_PC = {"x86_64": 3 << 7, "aarch64": 3 << 31, "s390x": 1 << 15 | 1 << 33}
KERNEL_TEXT = 0xFFFFFFFF81000000


def add_features(data):
    data.feature(perf.HOST, data.text("host")).feature(perf.RELEASE, data.text("6.1"))
    words = [data.text(word) for word in ("perf", "record", "--", "prog", "a b")]
    data.feature(perf.COMMAND, data.pack("I", len(words)) + b"".join(words))
    event = data.pack("I", 1) + data.text("cpu-clock:u") + data.words(1)
    data.feature(perf.EVENT_NAMES, data.pack("II", 1, 0) + event)
    data.feature(perf.SAMPLE_TIME, data.words(1, 9))
    entry = data.pack("I", 0) + b"\xcd" * 24 + perf.padded("/gone")
    data.feature(perf.BUILD_IDS, data.item(0, entry))


def recording(machine, fields, program):
    """Its samples fall in a real program, in generated code, in a lost file and in the kernel."""
    data = PerfData(machine, (perf.CPU_CLOCK, perf.PAGE_FAULTS), fields, STACK_AND_PC[machine])
    add_features(data)
    data.map("[kernel.kallsyms]_text", KERNEL_TEXT, 0x1000, KERNEL_TEXT, "abcd", perf.KERNEL)
    data.name("prog").map_program(program).map("//anon", 0x1000, 0x1000)
    data.map("/gone", 0x2000, 0x1000).map("[vdso]", 2**40, 0x2000)
    data.map("jit-1.dump", 0x3000, 0x1000, inode=os.stat("jit-1.dump").st_ino)
    entry = int(
        re.search(r"Entry point address: +(\w+)", run("readelf", "-h", program).stdout)[1], 16
    )
    for time, address in enumerate([entry, 0x1100, 0x2100], 2):
        chain = [KERNEL_PART, KERNEL_TEXT + 8, USER_PART, address, entry + 5]
        copy = ([0x7000, address], [entry + 5, 0]) if fields & perf.STACK_USER else None
        data.sample(chain, time, readings=[time, time], copy=copy).add(perf.ROUND)
    data.fork(PID + 1).notice(perf.LOST, data.words(1, 7)).notice(perf.LOST_SAMPLES, data.words(9))
    return data


def test_perf_data(seeds, fuzz, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    cache = Path(".debug/.build-id/ab/cd")
    cache.mkdir(parents=True)
    (cache / "kallsyms").write_text(f"{KERNEL_TEXT:x} T _text\n{KERNEL_TEXT + 64:x} T next\n")
    Path("jit-1.dump").write_bytes(bytes(JitDump().load("f", 0x1000, 512).load("g", 0x1100, 8)))
    Path("prog.c").write_text("void f(void) {}\nvoid _start(void) { f(); }\n")
    program = build("prog.c", "-O0", "-nostdlib", "-static")
    copied = perf.READ | perf.CALLCHAIN | perf.REGS_USER | perf.STACK_USER
    for machine in STACK_AND_PC:
        for fields in perf.CALLCHAIN, copied:
            data = recording(machine, fields, program)
            (seeds / f"{machine}-{fields}-file").write_bytes(data.as_file())
            (seeds / f"{machine}-{fields}-pipe").write_bytes(data.as_pipe())
            plain, data.records = b"".join(data.records), []
            data.add(perf.COMPRESSED, chunk(plain))
            (seeds / f"{machine}-{fields}-compressed").write_bytes(data.as_pipe())
    fuzz("perf_data", "-max_len=4096")
