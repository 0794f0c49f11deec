from support import profiles
from support.profiles import Profile, Signed, Trace


def recording():
    profile = Profile(metrics=("samples", "cycles", "instructions", "alloc-bytes"))
    inlined = profile.frame("f", "g", step="inferred", file="f.c", line=3, offset=2)
    kernel = profile.frame("read", binary="[kernel]", kind="kernel")
    old, new = (profile.frame(name, binary="jit-1.dump", kind="jit") for name in "ab")
    profile.add(["main", inlined, kernel], 9).add(["main", old, "main"], 5, metric="cycles")
    profile.add([profile.frame(), old], 2, broken="why", thread=(1, 2, "p", "t"))
    profile.add("main main h", 4096, metric="alloc-bytes").add("main", 7, metric="instructions")
    profile.record(profiles.SUCCESSION, old, 2500000, new)
    profile.record(profiles.SOURCE, 0, "f.c", 5)
    profile.record(profiles.MERGING, 2, 10**6)
    return profile.counting("cycles", 50, 20, 10).totals(50, 5, 1, 1, 1).note("note")


def trace():
    profile = Trace(cost_ps=500, unplaced=1, timeline=True, dropped=1)
    site = profile.frame("main", file="m.c", line=4)
    for stack, start_ns in (["main"], 0), (["main", ("f", site)], 10), (["main", "f", "f"], 20):
        profile.count(stack, 2, 100).call(stack, start_ns, 100 - 2 * start_ns)
    return profile.totals(1)


def test_profile(seeds, fuzz):
    for make in recording, trace:
        make().save(seeds / make.__name__)
        # The target takes its view and its format from the starting time.
        for choices in range(0, 3072, 41):
            profile = make()
            profile.record(profiles.ORIGIN, "prog", "x86_64", "perf", choices, 10**6, 1)
            profile.record(profiles.END, Signed(0))
            (seeds / f"{make.__name__}-{choices}").write_bytes(profile.chunks[0])
    fuzz("profile", "-max_len=2048")
