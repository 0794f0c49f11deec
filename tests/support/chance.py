"""How far a sampled figure may lie from the truth. Chernoff's bound gives each range."""

import os
from bisect import bisect
from math import log
from pathlib import Path

FALSE_ALARMS = 1e-6  # for each check


def divergence(count, mean):
    return (count * log(count / mean) if count else 0) - count + mean


def likely(mean, limit, surprise):
    """The least and the most, up to the limit, that are not too surprising."""
    too_much = log(2 / FALSE_ALARMS)
    counts, middle = range(limit + 1), round(mean)
    least = bisect(counts, -too_much, hi=middle, key=lambda count: -surprise(count))
    return least, bisect(counts, too_much, lo=middle, key=surprise) - 1


def likely_hits(count, share):
    """The least and the most of that many samples that land in such a share of the work."""
    mean = count * share
    return likely(mean, count, lambda n: divergence(n, mean) + divergence(count - n, count - mean))


def likely_count(mean):
    """The least and the most samples that work gets, if it is worth that many."""
    return likely(mean, round(2 * mean) + 100, lambda count: divergence(count, mean))


class StolenTime:
    """The time that a host has taken from this machine's CPUs since the test began. Wall clocks
    and perf's CPU clock run on meanwhile, but the clock by which a program does its work stops."""

    def __init__(self):
        self.restart()

    @staticmethod
    def since_boot_ns():
        ticks = int(Path("/proc/stat").read_text().split()[8])
        return ticks * 10**9 // os.sysconf("SC_CLK_TCK")

    def restart(self):
        self.start_ns = self.since_boot_ns()

    @property
    def ns(self):
        return self.since_boot_ns() - self.start_ns


stolen = StolenTime()
