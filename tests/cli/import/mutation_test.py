"""Whatever is done to a file, importing it gives a profile that opens, or an error."""

import random
from pathlib import Path

import pytest
from support import backstay
from support import perf_data as perf
from support.perf_data import KERNEL_PART, USER_PART, PerfData
from support.pprof_files import Pprof
from support.profiles import chunk

ROUNDS = 60
FOLDED = "[process 1: a];[thread 2: b];[broken: c];main;f_[k] 12\r\n# x\n\nmain;ü\t1.5e1\n"
EXTREMES = [bytes(8), b"\xff" * 8, b"\xff\xff", b"\0\0\0\x80", b";", b"\n", b"]", b" 9"]


def recording(machine):
    fields = perf.READ | perf.CALLCHAIN | perf.REGS_USER | perf.STACK_USER
    registers = 3 << 7 if machine == "x86_64" else 1 << 15 | 1 << 33
    data = PerfData(machine, (perf.CPU_CLOCK, perf.PAGE_FAULTS), fields, registers)
    data.name("prog").map("//anon", 0x1000, 0x1000).map("/gone", 0x2000, 0x1000, build_id="ab")
    for time in 1, 2, 3:
        chain, copy = [KERNEL_PART, 2**63, USER_PART, 0x1100], ([0x7000, 0x1000 * time], [1, 2])
        data.sample(chain, time, readings=[time, time], copy=copy).add(perf.ROUND)
    return data


def compressed():
    data = recording("x86_64")
    plain, data.records = b"".join(data.records), []
    return data.add(perf.COMPRESSED, chunk(plain)).as_pipe()


def as_pprof():
    file = Pprof("samples/count", "cpu/nanoseconds")
    leaf = file.location(mapping=file.mapping("/a", 0x1000), address=0x1010)
    return file.sample([leaf, file.location("inner" * 40, "main")], 2, 20, pid=7).packed()


SEEDS = {
    "perf script": lambda: b"a b 7/8 [001] 5.1: 9 cycles:u:\n\t11 f+0x1 (/a)\n  a.c:7\n\n" * 2,
    "callgrind": lambda: b"events: A\nfn=(1) main\n1 5\ncfn=(2) f\ncalls=1 1\n* 3\nfn=(2)\n+1 3\n",
    "pprof": as_pprof,
    "folded": FOLDED.encode,
    "utf-16": lambda: FOLDED.encode("utf-16"),
    "file": lambda: recording("x86_64").as_file(),
    "big-endian pipe": lambda: recording("s390x").as_pipe(),
    "compressed": compressed,
}


def mutated(raw, rng):
    raw = bytearray(raw)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(raw))
        part = rng.choice([*EXTREMES, rng.randbytes(1), rng.randbytes(1), raw[at // 2 :][:16]])
        raw[at : at + len(part)] = part
    return raw[: rng.randrange(len(raw))] if rng.random() < 0.2 else raw


@pytest.mark.parametrize("seed", SEEDS)
def test_a_mutated_file_is_imported_or_refused(seed):
    rng, statuses = random.Random(seed), set()
    for _ in range(ROUNDS):
        Path("input").write_bytes(mutated(SEEDS[seed](), rng))
        result = backstay("import", "input", status=None, timeout=30)
        statuses.add(result.returncode)
        if result.returncode == 0:
            assert "damaged" not in backstay("export", "--format", "folded").stderr
        else:
            assert result.stderr.startswith("backstay: cannot import input: ")
    assert statuses == {0, 2}
