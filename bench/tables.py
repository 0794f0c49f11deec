"""The packed table: its size beside .eh_frame and SFrame, and its speed beside libdw."""

from collections.abc import Iterator

from bench.measure import BACKSTAY, BUILD, Figure, run

BINUTILS = "addr2line ar as c++filt elfedit gprof ld nm objcopy objdump size strings".split()
LIBRARIES = ["libc.so.6", "libstdc++.so.6"]
FOLDERS = {
    "x86-64": "/usr/lib/x86_64-linux-gnu",
    "aarch64": "/usr/aarch64-linux-gnu/lib",
    "s390x": "/usr/s390x-linux-gnu/lib",
}


def size_of(name: str, paths: list[str], at_most: float) -> Figure:
    total = run(BACKSTAY, "cfi", "size", *paths).output.read_text().splitlines()[-1]
    _, eh_frame, _, sframe_ratio, lost, packed, *_ = total.split()
    detail = f"{packed} of {eh_frame} bytes; SFrame {sframe_ratio}, rows lost: {lost}"
    return Figure(f"packed / .eh_frame: {name}", int(packed) / int(eh_frame), detail, at_most)


def size() -> Iterator[Figure]:
    yield size_of("binutils", [f"/usr/bin/{name}" for name in BINUTILS], 0.30)
    for machine, folder in FOLDERS.items():
        for library in LIBRARIES:
            yield size_of(f"{machine} {library}", [f"{folder}/{library}"], 0.35)


def speed_of(name: str, times: str, at_least: float | None) -> Figure:
    ours, theirs = map(float, times.split())
    return Figure(name, theirs / ours, f"{ours:.0f} ns against {theirs:.0f} ns", at_least=at_least)


def lookup() -> Iterator[Figure]:
    for library in LIBRARIES:
        timing = run(str(BUILD / "bench/lookup"), f"{FOLDERS['x86-64']}/{library}")
        cold, indexed = timing.output.read_text().splitlines()
        yield speed_of(f"cold lookup, libdw / packed: {library}", cold, at_least=3)
        yield speed_of("  once libdw has indexed its FDEs", indexed, at_least=None)
