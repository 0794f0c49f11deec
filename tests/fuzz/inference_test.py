import re
import struct
from pathlib import Path

from support import build, run
from support.foreign import cross_build

LIBRARY = ["-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code"]
ASSEMBLY = {
    "x86_64": ["cfi/hard_frames.S", "cfi/unsettled_frames.S", "cfi/right_cfi.S", "cfi/faults.S"],
    "aarch64": ["cfi/faults_aarch64.S"],
    "s390x": ["cfi/faults_s390x.S"],
}
COMPILED = ["cfi/compiled_frames.c", "every_frame.c", "cfi/throw.cc"]
NO_FRAMES = 0xFFFF


def seeds_of(file, machine_number):
    """The file's code and tables, in the layout of inference.c: as they are, stripped, and each
    function alone."""
    listing = run("readelf", "-SsW", file).stdout
    found = re.findall(r"\] (\S+) +PROGBITS +(\w+) \w+ (\w+) \w+ +AX? ", listing)
    sections = {name: (int(address, 16), int(size, 16)) for name, address, size in found}
    start, text_size = sections[".text"]
    image = file.read_bytes()[start : max(map(sum, sections.values()))]
    frames = sections[".eh_frame"][0] - start if ".eh_frame" in sections else NO_FRAMES

    found = re.findall(r": (\w+) +(\d+) FUNC +\w+ +\w+ +\d", listing)
    symbols, end = [], start
    for address, size in sorted({int(address, 16): int(size) for address, size in found}.items()):
        if address >= end:
            symbols.append(struct.pack("<HH", address - end, size))
            end = address + size
            header = struct.pack("<BBHHHB", machine_number, 0, address, size, NO_FRAMES, 0)
            yield header + image[address - start : end - start]
    for frames, symbols in (frames, symbols), (NO_FRAMES, []):
        header = struct.pack("<BBHHHB", machine_number, 0, start, text_size, frames, len(symbols))
        yield header + b"".join(symbols) + image


def test_inference(seeds, fuzz):
    for number, (machine, assembly) in enumerate(ASSEMBLY.items()):
        for source in assembly + COMPILED:
            compiler = "g++" if source.endswith(".cc") else "gcc"
            if machine == "x86_64":
                file = build(*LIBRARY, source, compiler=compiler)
            else:
                file = cross_build(machine, *LIBRARY, source, compiler=compiler)
            for index, seed in enumerate(seeds_of(file, number)):
                (seeds / f"{machine}-{Path(source).name}-{index}").write_bytes(seed)
    fuzz("inference", "-max_len=4096", "-entropic_scale_per_exec_time=1")
