"""Makes process_vm_readv fatal, by `prctl` or by `syscall` as ctypes finds them, and works on."""

import ctypes
import platform
import struct
import sys
import time

PRCTL, READV = {"x86_64": (157, 310), "aarch64": (167, 270)}[platform.machine()]
SET_SECCOMP, SET_NO_NEW_PRIVS, MODE_FILTER = 22, 38, 2
LOAD, IF_EQUAL, RETURN, KILL, ALLOW = 0x20, 0x15, 0x06, 0x80000000, 0x7FFF0000
RULES = [(LOAD, 0, 0, 0), (IF_EQUAL, 0, 1, READV), (RETURN, 0, 0, KILL), (RETURN, 0, 0, ALLOW)]

libc = ctypes.CDLL("libc.so.6")
prctl = libc.prctl if sys.argv[1] == "prctl" else lambda *words: libc.syscall(PRCTL, *words)
rules = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in RULES))
program = struct.pack("HP", len(RULES), ctypes.addressof(rules))
assert prctl(SET_NO_NEW_PRIVS, 1, 0, 0, 0) == prctl(SET_SECCOMP, MODE_FILTER, program, 0, 0) == 0
end = time.process_time() + 0.2
while time.process_time() < end:
    sum(range(100000))
print("survived")
