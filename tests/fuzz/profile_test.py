from support import profiles
from support.profiles import Described, Profile, Signed, Trace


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
    profile.record(profiles.DURATION, profile.named("f"), 80, 2, 1)
    return profile.totals(1)


def count():
    profile = Described({"instructions": {"method": "exact", "quantity": "instructions"}})
    profile.add("main f", 7, metric="instructions")
    profile.record(profiles.OWN_COST, Signed(1), 0, 0, 7)
    return profile


def script():
    profile = Profile()
    loop = profile.runtime("evaluate")
    profile.add(["main", loop, profile.script("f", "a.py", 3), loop, "malloc"], 4)
    texts = "prog", "prog a", "", ""
    start, end, cpu, peak = (1, 0), (1, 9), (1, 5), (1, 4096)
    profile.record(profiles.PROCESS, 0, 10, 1, *texts, *start, *end, *cpu, *peak, Signed(0), 0)
    return profile


def heap():
    profile = Profile(metrics=("leaked-bytes",))
    profile.change("main malloc", 64, 1).change("main f", 32, 2).change("main malloc", -16, 3)
    profile.record(profiles.USAGE, 2000, 0, 96, 4096)
    return profile.totals(4)


def test_profile(seeds, fuzz):
    for make in recording, trace, count, script, heap:
        make().save(seeds / make.__name__)
        # The target takes its view and its format from the starting time.
        for choices in range(0, 3072, 41):
            profile = make()
            profile.record(profiles.ORIGIN, "prog", "x86_64", "perf", choices, 10**6, 1)
            profile.record(profiles.END, Signed(0))
            (seeds / f"{make.__name__}-{choices}").write_bytes(profile.chunks[0])
    fuzz("profile", "-max_len=2048")
