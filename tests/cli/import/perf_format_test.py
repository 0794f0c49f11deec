"""Importing perf.data files that are made up: odd, foreign, cut short or hostile."""

import os
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from support import BACKSTAY, backstay, folded, run
from support import perf_data as perf
from support.perf_data import KERNEL_PART, USER_PART, PerfData
from support.profiles import chunk
from support.running import report

CHAIN = "[broken: call chain not known to be whole];"


def imported(raw, **options):
    Path("perf.data").write_bytes(raw)
    return backstay("import", "perf.data", **options).stderr


def with_samples(count, **options):
    data = PerfData(**options).name("prog").map("/gone/a", 0x1000, 0x1000)
    for time in range(count):
        data.sample([USER_PART, 0x1100], time=10 + time)
    return data


def symbols(path):
    lines = [line.split() for line in run("llvm-nm", path).stdout.splitlines()]
    return {line[-1]: int(line[0], 16) for line in lines if len(line) == 3}


def test_records_are_put_in_the_order_of_time():
    data = PerfData().map("/gone/a", 0x1000, 0x1000, time=1)
    data.sample([USER_PART, 0x1100], time=30).add(perf.ROUND)
    data.sample([USER_PART, 0x1100], time=10).map("/gone/b", 0x1000, 0x1000, time=20)
    data.sample([USER_PART, 0x1100], time=40).add(perf.ROUND).add(perf.ROUND)
    assert "too late" not in imported(data.as_file())
    assert folded() == {CHAIN + "a": 1, CHAIN + "b": 2}
    assert "too late to be put in order: 1" in imported(data.name("late", time=5).as_file())


def test_losses_count_once():
    data = with_samples(1)
    data.notice(perf.LOST, data.words(1, 7)).notice(perf.LOST_SAMPLES, data.words(9), time=0)
    imported(data.as_file())
    assert report()["trust"]["lost_samples"] == 9
    imported(data.notice(perf.LOST_SAMPLES, data.words(100), time=5).as_file())
    assert (
        report()["trust"]["lost_samples"] == 109
    ), "what the hardware dropped is not in perf's sum"


def test_mappings_that_perf_had_no_time_to_list_get_a_warning():
    assert "timeout" not in imported(with_samples(1).as_file())
    data = with_samples(1).map("/gone/b", 0x2000, 0x1000, misc=perf.USER | perf.TIMED_OUT)
    assert "record with a longer --proc-map-timeout" in imported(data.as_file())


def test_a_large_section_of_no_interest_is_passed_over():
    size, unknown_feature = 2**27, 40
    raw = bytearray(with_samples(3).feature(unknown_feature, b"").as_file())
    struct.pack_into("<Q", raw, len(raw) - len(PerfData().text("x86_64")) - 8, size)
    assert "is truncated" in imported(raw)
    os.truncate("perf.data", len(raw) + size)
    assert "warning: perf.data" not in backstay("import", "perf.data").stderr
    assert folded().total == 3


def test_threads_that_inherit_a_counter_each_have_their_own_readings():
    data = PerfData(fields=perf.READ | perf.CALLCHAIN).map("/gone/a", 0x1000, 0x1000)
    data.flags.append(perf.INHERITED)
    for tid, reading in (1, 1000), (2, 300), (1, 1100), (2, 320):
        data.sample([USER_PART, 0x1100], readings=[reading], tid=tid)
    imported(data.as_file())
    assert folded("--metric", "cpu-clock").total == 1100 + 320


def test_a_group_that_its_leader_reads_gives_each_event_its_difference():
    data = PerfData(events=(perf.CPU_CLOCK, perf.PAGE_FAULTS), fields=perf.READ | perf.CALLCHAIN)
    data.map("/gone/a", 0x1000, 0x1000).map("/gone/b", 0x2000, 0x1000)
    data.sample([USER_PART, 0x1100], readings=[1000, 5]).sample(
        [USER_PART, 0x2100], readings=[3000, 8]
    )
    imported(data.as_pipe())
    assert folded("--metric", "cpu-clock") == {CHAIN + "a": 1000, CHAIN + "b": 2000}
    assert folded("--metric", "page-faults") == {CHAIN + "a": 5, CHAIN + "b": 3}


def test_another_kernel_is_named_only_by_its_own_list(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    text, listed = 0xFFFFFFFF90000000, 0xFFFFFFFF81000000
    data = PerfData().map("[kernel.kallsyms]_text", text, 0x3000, text, "abcd", perf.KERNEL)
    data.sample([KERNEL_PART, text + 0x110, text + 0x210, text + 0x5000])
    assert "kernel frames have no names" in imported(data.as_file())
    assert folded() == {"[broken: kernel thread];" + ";".join(["[kernel]_[k]"] * 3): 1}
    cache = tmp_path / ".debug/.build-id/ab/cd"
    cache.mkdir(parents=True)
    names = {
        0: "_text",
        0x100: "leaf",
        0x200: "caller",
        0x300: "next",
        0x4F00: "in_a_module",
        0x5100: "end",
    }
    (cache / "kallsyms").write_text("".join(f"{listed + at:x} T {n}\n" for at, n in names.items()))
    imported(data.as_file())
    assert folded() == {"[broken: kernel thread];[kernel]_[k];caller_[k];leaf_[k]": 1}


# _start calls outer, which saves its return address and calls leaf. Then: the mask of sampled
# registers, their values with the stack at 0x7000, and the stack.
FOREIGN = {
    "aarch64": (
        ".cfi_undefined x30; bl outer",
        "stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x30, -8; bl leaf",
        7 << 30,
        lambda at: ([at["in_outer"], 0x7000, at["leaf"]], [0, at["in_start"]]),
    ),
    "s390x": (
        ".cfi_undefined %r14; brasl %r14, outer",
        "stg %r14, 112(%r15); .cfi_offset %r14, -48; aghi %r15, -160; .cfi_adjust_cfa_offset 160;"
        "brasl %r14, leaf",
        3 << 14 | 1 << 33,
        lambda at: ([at["in_outer"], 0x7000, at["leaf"]], [0] * 34 + [at["in_start"]]),
    ),
}


def assemble(machine, start, outer):
    bodies = {"_start": f"{start}; in_start:", "outer": f"{outer}; in_outer:", "leaf": ""}
    Path("prog.s").write_text(
        "".join(
            f".globl {name}; .type {name}, %function; {name}: .cfi_startproc; {body} .long 0\n"
            f".cfi_endproc; .size {name}, . - {name}\n"
            for name, body in bodies.items()
        )
    )
    run(f"{machine}-linux-gnu-as", "-o", "prog.o", "prog.s")
    run(f"{machine}-linux-gnu-ld", "--build-id", "-o", "prog", "prog.o")
    return Path("prog").resolve()


@pytest.mark.parametrize("machine", FOREIGN)
@pytest.mark.parametrize("form", [PerfData.as_file, PerfData.as_pipe])
def test_stacks_of_other_machines_are_walked(machine, form):
    start, outer, mask, copy = FOREIGN[machine]
    program = assemble(machine, start, outer)
    data = PerfData(
        machine, fields=perf.CALLCHAIN | perf.REGS_USER | perf.STACK_USER, registers=mask
    )
    imported(form(data.map_program(program).sample([], copy=copy(symbols(program)))))
    assert folded() == {"_start;outer;leaf": 1}
    assert report()["recording"]["machine"] == machine


def test_a_chain_is_whole_only_if_the_tables_bear_it_out():
    framing = "push %rbp; mov %rsp, %rbp; .cfi_def_cfa rbp, 16; framed: call leaf"
    program = assemble("x86_64", ".cfi_undefined rip; call outer", framing)
    at, data = symbols(program), PerfData().map_program(program)
    data.sample([USER_PART, at["framed"], at["in_start"], 0])
    data.sample([USER_PART, at["leaf"], at["in_start"]]).sample([USER_PART, at["framed"]])
    imported(data.as_file())
    assert folded() == {"_start;outer": 1, CHAIN + "_start;leaf": 1, CHAIN + "outer": 1}


@pytest.mark.parametrize("kind", [perf.COMPRESSED, perf.COMPRESSED2])
def test_a_record_may_span_compressed_ones(kind):
    data = with_samples(20)
    packed, data.records = chunk(b"".join(data.records)), []
    for at in range(0, len(packed), 37):
        part = packed[at : at + 37]
        data.add(kind, part if kind == perf.COMPRESSED else data.words(len(part)) + part + bytes(3))
    imported(data.as_file())
    assert folded().total == 20


@pytest.mark.parametrize("form", [PerfData.as_file, PerfData.as_pipe])
def test_a_truncated_file_gives_what_it_holds(form):
    data = with_samples(10)
    raw = form(data)
    assert "truncated" not in imported(raw)
    for count, more in (0, 3), (4, 20), (9, 70):
        assert "is truncated" in imported(raw[: raw.index(data.records[2 + count]) + more])
        assert folded().total == count
    assert "is truncated" in imported(raw[:-1])


def test_the_interrupt_that_ends_perf_does_not_end_the_import():
    with subprocess.Popen([BACKSTAY, "import", "-"], stdin=subprocess.PIPE) as importer:
        importer.stdin.write(with_samples(5000).as_pipe())  # more than a pipe holds
        importer.stdin.flush()
        importer.send_signal(signal.SIGINT)
    assert folded().total == 5000


def patched(offset, value):
    raw = bytearray(with_samples(3).as_file())
    struct.pack_into("<Q", raw, offset, value)
    return raw


def bomb(byte):
    """Each block of four bytes gives 128 KB of one, which reads as records of no known type."""
    block = (2**17 << 3 | 2).to_bytes(3, "little") + bytes([byte])
    data = with_samples(1).add(perf.COMPRESSED, b"\x28\xb5\x2f\xfd\x00\x38")
    for _ in range(20):
        data.add(perf.COMPRESSED, block * 16000)
    return data.as_file()


def endless_chain():
    data = with_samples(1)
    return data.add(perf.SAMPLE, data.words(0, 0, 0, 1, 1, 2**61)).as_file()


@pytest.mark.parametrize(
    "make, complaint",
    [
        (lambda: with_samples(1).as_file()[:50], "it ends inside its header"),
        (lambda: with_samples(1).as_file()[:150], "it ends before the description of its events"),
        (lambda: patched(16, 0), "bytes of events, each of 0"),
        (lambda: patched(32, 2**60), f"claims {2**60} bytes of events"),
        (lambda: patched(48, 2**64 - 1), "an impossible place"),
        (lambda: patched(216, 2**60), "more than 4194304 IDs"),
        (lambda: patched(224, 0), "the record at byte 224 is corrupt"),
        (endless_chain, "is corrupt: it is too short for its fields"),
        (lambda: bomb(0x7F), "decompresses to more than 64 MiB plus 8192 times its size"),
        (
            lambda: with_samples(1).add(perf.COMPRESSED, b"garbage!").as_file(),
            "cannot be decompressed",
        ),
        (lambda: with_samples(1, machine="riscv64").as_file(), "little-endian riscv64 machine"),
        (lambda: with_samples(1, events=()).as_pipe(), "none of its events takes samples"),
        (lambda: with_samples(0, events=(0, 2)).sample([], event=9).as_file(), "unknown event, 9"),
        (
            lambda: with_samples(1).sample([], period=2**63 - 1).as_file(),
            "figures for cpu-clock add up",
        ),
        (lambda: with_samples(1).map("/" * 5000, 1, 1).as_file(), "path has more than 4096 bytes"),
    ],
    ids=range(15),
)
def test_a_bad_file_is_refused_with_the_cause(make, complaint):
    assert complaint in imported(make(), status=2)
    assert [path.name for path in Path().iterdir()] == ["perf.data"]
