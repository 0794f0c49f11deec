"""Checks of --heap, --locks and --io that hold on every machine."""

from support import folded

ALL = ["--heap=exact", "--locks", "--io"]


def build_small_stacks(build):
    flags = ["-c", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    return build(
        "watch/stacks.c", str(build("watch/bare.c", *flags, output="bare.o")), "-Wl,-z,now"
    )


def check_small_stacks(alone, watched, most_bytes):
    """Takes what watch/stacks.c printed in two runs, and reads the profile of the second."""
    added = [int(after) - int(before) for before, after in zip(alone.split(), watched.split())]
    assert len(added) == 5 and max(added) <= most_bytes, added
    for metric, each in ("io-bytes", 5), ("alloc-bytes", 5000), ("condition-calls", 1):
        stacks = folded("--metric", metric)
        for place, runs in ("thread", 1), ("handler", 2), ("coroutine", 2):
            for way in "", "call_bare;":
                frames = f"in_{place};measure;{way}work"
                found = [
                    n for stack, n in stacks.items() if frames in stack and "[broken" not in stack
                ]
                assert sum(found) == runs * each, (frames, stacks)
