"""Writes perf.data files with known contents, in either byte order."""

import re
import struct
from pathlib import Path

from support import run

IP, TID, TIME, READ, CALLCHAIN, ID, PERIOD = 1, 2, 4, 0x10, 0x20, 0x40, 0x100
REGS_USER, STACK_USER = 0x1000, 0x2000
MMAP2, COMM, LOST, FORK, SAMPLE, LOST_SAMPLES = 10, 3, 2, 7, 9, 13
ATTRIBUTE, ROUND, FEATURE, COMPRESSED, COMPRESSED2 = 64, 68, 80, 81, 83
BUILD_IDS, HOST, RELEASE, MACHINE, COMMAND, EVENT_NAMES, SAMPLE_TIME = 2, 3, 4, 6, 11, 12, 21
KERNEL, USER, TIMED_OUT, HAS_BUILD_ID = 1, 2, 1 << 12, 1 << 14
INHERITED, IDS_IN_ALL = 1, 18
KERNEL_PART, USER_PART = 2**64 - 128, 2**64 - 512
CPU_CLOCK, PAGE_FAULTS = 0, 2
PID = 2**22 + 1  # which no process has
PERIOD_NS = 10**6


def padded(text):
    raw = str(text).encode(errors="surrogateescape")
    return raw + bytes(8 - len(raw) % 8)


class PerfData:
    """The events have the IDs 1, 2 and so on."""

    def __init__(self, machine="x86_64", events=(CPU_CLOCK,), fields=CALLCHAIN, registers=0):
        self.order = ">" if machine == "s390x" else "<"
        self.machine, self.events, self.registers = machine, events, registers
        self.fields = IP | TID | TIME | ID | PERIOD | fields
        self.flags = [IDS_IN_ALL]
        self.features = {MACHINE: self.text(machine)}
        self.records = []

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def text(self, text):
        return self.pack("I", len(padded(text))) + padded(text)

    def feature(self, number, body):
        self.features[number] = body
        return self

    def item(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def add(self, kind, body=b"", misc=0):
        self.records.append(self.item(kind, body, misc))
        return self

    def notice(self, kind, body, misc=USER, time=1, pid=PID):
        return self.add(kind, body + self.pack("IIQQ", pid, pid, time, 1), misc)

    def name(self, name, pid=PID, **when):
        return self.notice(COMM, self.pack("II", pid, pid) + padded(name), pid=pid, **when)

    def map(self, path, start, size, offset=0, build_id="", misc=USER, inode=0, **when):
        identity = struct.pack("B3x20s", len(build_id) // 2, bytes.fromhex(build_id))
        identity, misc = (
            (self.words(0, inode, 0), misc) if inode else (identity, misc | HAS_BUILD_ID)
        )
        body = self.pack("IIQQQ", PID, PID, start, size, offset) + identity + self.pack("II", 5, 2)
        return self.notice(MMAP2, body + padded(path), misc, **when)

    def map_program(self, path):
        """Maps its code at its link-time addresses."""
        text = run("readelf", "-lnW", path).stdout
        fields = re.search(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R E", text).groups()
        offset, start, size = (int(field, 16) for field in fields)
        return self.map(path, start, size, offset, re.search(r"Build ID: (\w+)", text)[1])

    def fork(self, child):
        return self.notice(FORK, self.pack("IIIIQ", child, PID, child, PID, 1))

    def sample(self, chain, time=10, event=1, period=PERIOD_NS, readings=(), copy=None, tid=PID):
        """A copy is the registers' values, and the words of the stack."""
        body = self.pack("QIIQQQ", chain[1] if chain else 0, PID, tid, time, event, period)
        if self.fields & READ:
            pairs = [word for at, value in enumerate(readings, 1) for word in (value, at)]
            body += self.words(len(readings), *pairs)
        body += self.words(len(chain), *chain)
        if copy:
            registers, stack = copy
            body += self.words(2, *registers, 8 * len(stack), *stack, 8 * len(stack))
        return self.add(SAMPLE, body, KERNEL if KERNEL_PART in chain else USER)

    def attribute(self, config):
        flags = sum(1 << (63 - bit if self.order == ">" else bit) for bit in self.flags)
        group_with_ids = 12
        start = self.pack("IIQQQQQ", 1, 96, config, PERIOD_NS, self.fields, group_with_ids, flags)
        return start + bytes(32) + self.words(self.registers, 0)

    def as_pipe(self):
        start = self.words(int.from_bytes(b"PERFILE2", "little"), 16)
        for number, config in enumerate(self.events, 1):
            start += self.item(ATTRIBUTE, self.attribute(config) + self.words(number))
        for number, body in self.features.items():
            start += self.item(FEATURE, self.words(number) + body)
        return start + b"".join(self.records)

    def as_file(self):
        ids = self.words(*range(1, len(self.events) + 1))
        listed = [self.attribute(c) + self.words(104 + 8 * i, 8) for i, c in enumerate(self.events)]
        attributes, data = b"".join(listed), b"".join(self.records)
        data_at = 104 + len(ids) + len(attributes)
        sections = 104 + len(ids), len(attributes), data_at, len(data), 0, 0
        present = sum(1 << number for number in self.features)
        header = self.words(int.from_bytes(b"PERFILE2", "little"), 104, 112, *sections, present)
        table, bodies = b"", b""
        for _, body in sorted(self.features.items()):
            at = data_at + len(data) + 16 * len(self.features) + len(bodies)
            table, bodies = table + self.words(at, len(body)), bodies + body
        return header + bytes(24) + ids + attributes + data + table + bodies

    def save(self, path="perf.data"):
        Path(path).write_bytes(self.as_file())
        return path
