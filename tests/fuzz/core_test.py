import struct
from pathlib import Path

from support.ports import NAMES, Port
from support.snapshots import emulated_core, gdb_core, scenes, snapshot


def shrunk(core):
    """Keeps the notes, and of each segment the last page that is not all zeros, or its first."""
    order = "<>"[core[5] - 1]
    table, count = struct.unpack_from(order + "Q16xH", core, 32)
    headers, contents = b"", b""
    for at in range(table, table + 56 * count, 56):
        kind, flags, offset, start, _, size, length, _ = struct.unpack_from(
            order + "2I6Q", core, at
        )
        kept = core[offset : offset + size]
        if kind == 1 and flags & 2:
            skipped = max(len(kept.rstrip(b"\0")) - 12288, 0) & -4096
            kept, start, length = kept[skipped:][:16384], start + skipped, length - skipped
        elif kind == 1:
            kept = kept[:4096]
        place = 64 + 56 * count + len(contents)
        headers += struct.pack(order + "2I6Q", kind, flags, place, start, 0, len(kept), length, 0)
        contents += kept
    return core[:32] + struct.pack(order + "Q", 64) + core[40:64] + headers + contents


def test_core(seeds, fuzz):
    def keep(name):
        (seeds / name).write_bytes(shrunk(Path("core").read_bytes()))
        assert any(thread["whole"] for thread in snapshot(seeds / name)["threads"])

    for scene in "null", "deadlock":
        gdb_core(scenes("-static", "-s", output=scene), scene, "abort")
        keep(scene)
    for port in map(Port, NAMES):
        program = port.build("stack/scenes.c", "-pthread", "-static", "-s", output=port.name)
        emulated_core(port.emulator, program, "twice", "abort")
        keep(port.name)
    fuzz("core", "-max_len=200000")
