"""Random stacks of Python, its runtime and native code, and what is left of
each when frames are folded. A name's first letter says what it is."""

import random
from collections import Counter

from support.profiles import Profile

FRAMES = ["all", "builtins", "mixed", "language"]


def shown(stack, frames):
    calls = [i for i, name in enumerate(stack) if name[0] == "p"]
    if frames == "all" or not calls:
        return stack
    leading = next(i for i, name in enumerate(stack) if name[0] in "pr")
    start = calls[0] if leading <= 5 else 0
    kinds = "ps" if frames == "language" else "pns"
    tail = calls[-1] if frames == "builtins" else len(stack)
    return tuple(name for name in stack[start:tail] if name[0] in kinds) + stack[tail:]


def mixed_profile(seed):
    """Returns it, and its stacks with their weights."""
    draw, profile, stacks = random.Random(seed), Profile(), Counter()
    frames = {"s": profile.frame("s", binary="[state]", kind="unknown")}
    for n in "12":
        frames[f"p{n}"] = profile.script(f"p{n}", f"/app/{n}.py", 3)
        frames[f"r{n}"] = profile.runtime(f"r{n}")
        frames[f"n{n}"] = profile.frame(f"n{n}", binary=f"/lib/lib{n}.so")
    for _ in range(300):
        stack = ["n1"] * draw.choice([0, 2, 5, 6]) + draw.choices(list(frames)[1:], k=5)
        stack = tuple(stack[: draw.randint(1, len(stack))] + ["s"] * draw.choice([0, 0, 1]))
        weight = draw.randint(1, 9)
        profile.add([frames[name] for name in stack], weight)
        stacks[stack] += weight
    return profile, stacks


def summed(stacks, change):
    """The stacks after a change to each. One that comes to nothing is left out."""
    sums = Counter()
    for stack, weight in stacks.items():
        sums[change(stack) or None] += weight
    del sums[None]
    return sums
