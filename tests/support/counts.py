"""Runs `backstay count`, and reads files of Callgrind's format, whoever wrote them."""

import platform
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from support import backstay, build, folded, run
from support.callgrind import expand

needs_translator = pytest.mark.skipif(platform.machine() != "x86_64", reason="count is not ported")

BY_ADDRESS = ["--dump-instr=yes", "--dump-line=no", "--compress-pos=no"]
CACHES = ["--cache-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"]


def program(source, *flags):
    """Its tail calls stay what they are."""
    compiler = "g++" if source.endswith(".cc") else "gcc"
    return build(f"count/{source}", "-g", "-foptimize-sibling-calls", *flags, compiler=compiler)


def count(*command, flags=(), **options):
    """Counts into backstay.data, and returns its stacks."""
    backstay("count", *flags, "--", *command, **options)
    return folded()


def count_unchanged(*command, flags=(), **options):
    """Also checks that the output and the status are those of a plain run. Returns the result."""
    plain = run(*command, status=None, **options)
    counted = backstay("count", *flags, "--", *command, status=plain.returncode, **options)
    assert counted.stdout == plain.stdout
    return counted


class Costs:
    """The own costs in one file, each a Counter by event."""

    def __init__(self, path):
        self.by_function, self.by_place = defaultdict(Counter), defaultdict(Counter)
        self.header, self.total = {}, Counter()
        names, now = {}, {"ob": ""}
        lines = iter(Path(path).read_text(errors="surrogateescape").splitlines())
        for line in lines:
            if field := re.fullmatch(r"(c?ob|c?fn)=(.*)", line):
                now[field[1]] = expand(names, field[1][-2:], field[2])
            elif line.startswith("calls="):
                next(lines)
            elif field := re.fullmatch(r"(?:desc: )?(\w+): +(.*)", line):
                self.header[field[1]] = field[2]
            elif re.match(r"[-+*\d]", line):
                self.add(Path(now["ob"]).name, now["fn"], line.split())

    def add(self, binary, function, words):
        values = map(int, words[len(self.header["positions"].split()) :])
        costs = Counter(dict(zip(self.header["events"].split(), values)))
        self.total += costs
        self.by_function[function] += costs
        if words[0] != "*":
            self.by_place[binary, int(words[0], 0)] += costs

    def instructions_in(self, binary):
        return {at: costs["Ir"] for (name, at), costs in self.by_place.items() if name == binary}


def ours(*command, flags=(), **options):
    flags = [*BY_ADDRESS, "--callgrind-out-file=ours.out", *flags]
    backstay("count", *flags, "--", *command, **options)
    return Costs("ours.out")


def run_valgrind(*command, flags=(), **options):
    """Writes theirs.out, in which stubs have their own costs."""
    usual = ["-q", "--tool=callgrind", "--skip-plt=no", "--separate-recs=1", *BY_ADDRESS]
    run("valgrind", *usual, "--callgrind-out-file=theirs.out", *flags, *command, **options)


def theirs(*command, **options):
    run_valgrind(*command, **options)
    return Costs("theirs.out")


def assert_same_at_each_address(our_costs, their_costs, path):
    """But for repeats, of which Callgrind counts each turn, and stubs. Returns how many."""
    listing = run("objdump", "-d", "-j", ".text", "--no-show-raw-insn", path).stdout
    found = re.findall(r"^ *([0-9a-f]+):\t(\S+)", listing, re.M)
    plain = {int(address, 16) for address, mnemonic in found if not mnemonic.startswith("rep")}
    one, other = (
        {at: n for at, n in costs.instructions_in(Path(path).name).items() if at in plain}
        for costs in (our_costs, their_costs)
    )
    assert one == other
    return len(one)
