"""Folded stacks, and checks of their weights that allow for chance."""

import re
from math import ceil

from support.chance import likely_count, likely_hits

MAIN = r"^_start;[^[]*;main;"
THREAD = r"^[^[;]+;[^;]+;"
BROKEN = r"^\[broken"


class Stacks(dict):
    """Stacks, and their weights. The other three figures are in the unit of those weights:

    grain   what one independent sample weighs
    lost    what the recorder says that it lost
    stolen  what a virtual machine's host can have added
    """

    def __init__(self, weights, grain=1, lost=0, stolen=0):
        super().__init__(weights)
        self.grain, self.lost, self.stolen = grain, lost, stolen

    def __repr__(self):
        """The heaviest stacks, without their recursion."""
        lines = [f"{self.total} in all; grain {self.grain:.1f}, {self.lost:.0f} lost"]
        for stack in sorted(self, key=self.get, reverse=True)[:12]:
            short = re.sub(r";([^;]+)(;\1){3,}(?=;|$)", r";\1;...", stack)
            lines.append(f"{self[stack]} {short}")
        return "\n".join(lines)

    def within(self, pattern, matches=True):
        kept = {stack: n for stack, n in self.items() if bool(re.search(pattern, stack)) == matches}
        return Stacks(kept, self.grain, self.lost, self.stolen)

    def without(self, pattern):
        return self.within(pattern, matches=False)

    @property
    def total(self):
        return sum(self.values())

    def weight(self, pattern):
        """Of the stacks that match."""
        return self.within(pattern).total

    def share(self, pattern):
        return self.weight(pattern) / self.total

    def likely_shares(self, share):
        count = ceil(self.total / self.grain)
        return [hits / count for hits in likely_hits(count, share)]

    def assert_at_least(self, pattern, share):
        """For a true share that is no lower, whichever samples are lost."""
        assert self.weight(pattern) > 0, self
        assert self.share(pattern) >= self.likely_shares(share)[0], self

    def assert_share(self, pattern, share, bias=0):
        """The bias is how far the program itself can be from the share."""
        assert self.weight(pattern) > 0, self
        least, most = self.likely_shares(share - bias)[0], self.likely_shares(share + bias)[1]
        slack = (self.lost + self.stolen) / self.total
        assert least - slack <= self.share(pattern) <= most + slack, self

    def assert_weight(self, pattern, weight):
        """At the default rate, a millisecond of CPU time weighs 1."""
        least, most = (count * self.grain for count in likely_count(weight / self.grain))
        assert max(least - self.lost, 1) <= self.weight(pattern) <= most + self.stolen, self

    def assert_callers(self, callers, work="burn", share=0.8):
        """The work has that share or more, and its samples have those callers. They are judged
        among themselves, since a program's start and exit take longer on a busy machine."""
        self.assert_at_least(rf"\b{work}", share)
        self.within(rf"\b{work}").assert_at_least(callers + work, 0.995)
