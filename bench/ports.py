"""What tracing costs on s390x, where a return may go through any register, beside aarch64."""

from collections.abc import Iterator
from functools import partial

from bench.measure import BACKSTAY, BUILD, HERE, Figure, best_in_turns, cpu_seconds, run
from bench.tracing import CALLS_PER_ROUND, MANY_CONTEXTS, ROUNDS


def wrong_contexts() -> int:
    """How many stacks are missing, miscounted or invented, as by a false recursion."""
    chain = ["main", *(f"link{number}" for number in reversed(range(CALLS_PER_ROUND)))]
    expected = {f"{';'.join(chain[:depth])} {ROUNDS}" for depth in range(2, len(chain) + 1)}
    found = run(BACKSTAY, "export", "--format", "folded").output.read_text().splitlines()
    return len({"main 1", *expected} ^ set(found))


def traced_and_plain_seconds(port: str) -> list[float]:
    folder = BUILD.with_name(f"build-{port}")
    emulator = [f"qemu-{port}", "-L", str(folder / "sysroot")]
    compiler = [f"{port}-linux-gnu-gcc", "-O2", str(HERE / "many_calls.c"), "-o"]
    run(*compiler, "many_calls", "-finstrument-functions")
    run(*compiler, "plain")
    trace = [*emulator, str(folder / "backstay"), "trace", "--", *emulator, *MANY_CONTEXTS]
    plain = [*emulator, "./plain", *MANY_CONTEXTS[1:]]
    return best_in_turns(partial(cpu_seconds, trace), partial(cpu_seconds, plain))


def contexts() -> Iterator[Figure]:
    slowdowns = {}
    for port in "aarch64", "s390x":
        traced, plain = traced_and_plain_seconds(port)
        slowdowns[port] = traced / plain
        yield Figure(f"{port}, emulated: wrong contexts", wrong_contexts(), "", at_most=0)
        yield Figure(
            f"{port}, emulated: slowdown", traced / plain, f"{traced:.2f} s, {plain:.2f} s"
        )
    yield Figure("slowdown on s390x / on aarch64", slowdowns["s390x"] / slowdowns["aarch64"], "", 2)
