"""Who called whom, and how often, according to Valgrind's Callgrind."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from support import run

FIELD = re.compile(r"(ob|cob|fn|cfn|calls)=(.*)")
COMPRESSED = re.compile(r"(\(\d+\))(?: (.*))?")


class Function(NamedTuple):
    file: str  # the base name of its binary
    name: str


class Call(NamedTuple):
    caller: Function
    callee: Function
    site: str  # the first position of the call: an address, or a line
    target: str


def expand(names, kind, text):
    """The format spells a name once, and gives only its number from then on."""
    short = COMPRESSED.fullmatch(text)
    return names.setdefault((kind, short[1]), short[2]) if short else text


def read_calls(path):
    """Counts each Call in a file of Callgrind's format."""
    calls, names, now = Counter(), {}, {"ob": ""}
    lines = iter(Path(path).read_text(errors="surrogateescape").splitlines())
    for field in filter(None, map(FIELD.fullmatch, lines)):
        key, value = field.groups()
        if key != "calls":
            now[key] = expand(names, key[-2:], value)
            continue
        caller = Function(Path(now["ob"]).name, now["fn"])
        callee = Function(Path(now.pop("cob", now["ob"])).name, now["cfn"])
        count, target, *_ = value.split()
        calls[Call(caller, callee, next(lines).split()[0], target)] += int(count)
    return calls


def run_callgrind(*command, **options):
    """Returns the command's result and its calls, whose positions are link-time addresses."""
    result = run(
        "valgrind",
        "--quiet",
        "--tool=callgrind",
        "--callgrind-out-file=callgrind.out",
        "--dump-instr=yes",
        "--compress-pos=no",
        "--separate-recs=1",
        "--show-below-main=yes",
        *command,
        **options,
    )
    return result, read_calls("callgrind.out")


def pairs_within(calls, file):
    """Counts by the names of caller and callee, for the calls that stay in one binary."""
    pairs = Counter()
    for call, count in calls.items():
        if call.caller.file == call.callee.file == file:
            pairs[call.caller.name, call.callee.name] += count
    return pairs
