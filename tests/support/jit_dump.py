"""Writes jitdumps with known contents, in either byte order."""

import struct

LOAD, MOVE, DEBUG_INFO, CLOSE = range(4)


class JitDump:
    def __init__(self, order="<", flags=0):
        self.order = order
        self.parts = [struct.pack(order + "6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 1, flags)]

    def add(self, kind, time, words=(), rest=b""):
        body = struct.pack(f"{self.order}{len(words)}Q", *words) + rest
        self.parts.append(struct.pack(self.order + "IIQ", kind, 16 + len(body), time) + body)
        return self

    def load(self, name, start, size, index=0, time=1):
        return self.add(LOAD, time, [0, start, start, size, index], name.encode() + b"\0")

    def move(self, old, start, size, index, time):
        return self.add(MOVE, time, [0, start, old, start, size, index])

    def __bytes__(self):
        return b"".join(self.parts)
