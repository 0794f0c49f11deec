from pathlib import Path

from support import ROOT, build
from support.foreign import cross_build
from support.unwind_seeds import MACHINES, sections


def test_sframe(fuzz, seeds):
    flags = "-shared", "-fPIC", "-Wa,--gsframe", "cfi/table_walk.c"
    files = {
        build(*flags, "cfi/sframe_frames.S", output="native"): "x86_64",
        cross_build("aarch64", *flags, "-mbranch-protection=standard", output="signed"): "aarch64",
    }
    for kept in (ROOT / "tests/data").glob("sframe-*.hex"):
        Path(kept.stem).write_bytes(bytes.fromhex(kept.read_text()))
        files[Path(kept.stem)] = next((name for name in MACHINES if name in kept.stem), "x86_64")
    for path, machine in files.items():
        _, contents = sections(path)[".sframe"]
        (seeds / path.name).write_bytes(bytes([MACHINES.index(machine)]) + contents)
    fuzz("sframe", "-max_len=1024")
