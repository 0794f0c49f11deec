"""Writes perf.data files with known contents, in either byte order."""

import struct
from pathlib import Path

IP, TID, TIME, READ, CALLCHAIN, ID, PERIOD = 1, 2, 4, 0x10, 0x20, 0x40, 0x100
REGS_USER, STACK_USER = 0x1000, 0x2000
MMAP2, COMM, LOST, SAMPLE, LOST_SAMPLES = 10, 3, 2, 9, 13
ATTRIBUTE, ROUND, FEATURE, COMPRESSED, COMPRESSED2 = 64, 68, 80, 81, 83
KERNEL, USER, HAS_BUILD_ID = 1, 2, 1 << 14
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
        self.records = []

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def item(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def add(self, kind, body=b"", misc=0):
        self.records.append(self.item(kind, body, misc))
        return self

    def notice(self, kind, body, misc=USER, time=1, pid=PID):
        return self.add(kind, body + self.pack("IIQQ", pid, pid, time, 1), misc)

    def name(self, name, pid=PID, **when):
        return self.notice(COMM, self.pack("II", pid, pid) + padded(name), pid=pid, **when)

    def map(self, path, start, size, offset=0, build_id="", misc=USER, **when):
        identity = struct.pack("B3x20s", len(build_id) // 2, bytes.fromhex(build_id))
        body = self.pack("IIQQQ", PID, PID, start, size, offset) + identity + self.pack("II", 5, 2)
        return self.notice(MMAP2, body + padded(path), misc | HAS_BUILD_ID, **when)

    def sample(self, chain, time=10, event=1, period=PERIOD_NS, readings=(), copy=None):
        """A copy is the registers' values, and the words of the stack."""
        body = self.pack("QIIQQQ", chain[1] if chain else 0, PID, PID, time, event, period)
        if self.fields & READ:
            pairs = [word for at, value in enumerate(readings, 1) for word in (value, at)]
            body += self.words(len(readings), *pairs)
        body += self.words(len(chain), *chain)
        if copy:
            registers, stack = copy
            body += self.words(2, *registers, 8 * len(stack), *stack, 8 * len(stack))
        return self.add(SAMPLE, body, KERNEL if KERNEL_PART in chain else USER)

    def attribute(self, config):
        has_ids_in_all = 1 << (63 - 18 if self.order == ">" else 18)
        group_with_ids = 12
        start = self.pack(
            "IIQQQQQ", 1, 96, config, PERIOD_NS, self.fields, group_with_ids, has_ids_in_all
        )
        return start + bytes(32) + self.words(self.registers, 0)

    def machine_feature(self):
        return self.pack("I", len(padded(self.machine))) + padded(self.machine)

    def as_pipe(self):
        start = self.words(int.from_bytes(b"PERFILE2", "little"), 16)
        for number, config in enumerate(self.events, 1):
            start += self.item(ATTRIBUTE, self.attribute(config) + self.words(number))
        start += self.item(FEATURE, self.words(6) + self.machine_feature())
        return start + b"".join(self.records)

    def as_file(self):
        ids = self.words(*range(1, len(self.events) + 1))
        listed = [self.attribute(c) + self.words(104 + 8 * i, 8) for i, c in enumerate(self.events)]
        attributes, data = b"".join(listed), b"".join(self.records)
        data_at = 104 + len(ids) + len(attributes)
        sections = 104 + len(ids), len(attributes), data_at, len(data), 0, 0
        header = self.words(
            int.from_bytes(b"PERFILE2", "little"), 104, 112, *sections, 1 << 6, 0, 0, 0
        )
        features = self.words(data_at + len(data) + 16, len(self.machine_feature()))
        return header + ids + attributes + data + features + self.machine_feature()

    def save(self, path="perf.data"):
        Path(path).write_bytes(self.as_file())
        return path
