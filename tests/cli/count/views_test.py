"""A count is an ordinary profile."""

import json
import re

import pytest

from support import PROGRAMS, backstay, folded, run
from support.counts import count, needs_translator, program

pytestmark = needs_translator


def annotation(*arguments):
    [function] = json.loads(backstay("annotate", "--json", *arguments).stdout)["functions"]
    return function


def test_annotate_gives_each_instruction_its_count():
    count(program("regions.c"), "recursion")
    rows = re.findall(
        r"^[* ] +([\d,]+) .* (dec|jnz|ret)\b", backstay("annotate", "spin").stdout, re.M
    )
    assert rows == [("5,400", "dec"), ("5,400", "jnz"), ("5", "ret")]
    whole = annotation("measured")
    assert sum(row["own"] for row in whole["instructions"]) == whole["own"]
    assert whole["own"] == folded().weight(";measured$")


def test_merged_counts_keep_their_instructions():
    count(program("regions.c"), "recursion")
    backstay("merge", "-o", "both", "backstay.data", "backstay.data")
    assert [row["own"] for row in annotation("spin", "both")["instructions"]] == [10800, 10800, 10]


def test_callgrind_annotate_reads_the_export_by_line():
    stacks = count(program("regions.c"), "memory", flags=["--toggle-collect=fill"])
    backstay("export", "--format", "callgrind", "-o", "out")
    result = run("callgrind_annotate", "--show-percs=no", "out", PROGRAMS / "count/regions.c")
    assert result.stderr == ""
    assert re.search(rf"^ *{stacks.total:,} +PROGRAM TOTALS", result.stdout, re.M)
    line = re.search(r"^ *([\d,]+) +cells\[i\] = ", result.stdout, re.M)
    assert int(line[1].replace(",", "")) >= 1 << 16


@pytest.mark.parametrize("name", ["svg", "html", "pprof", "speedscope", "firefox"])
def test_every_export_has_its_functions(name):
    count(program("regions.c"), "recursion", flags=["--cache-sim=yes", "--toggle-collect=measured"])
    backstay("export", "--format", name, "-o", "out")
    text = run("sh", "-c", "zcat -f out").stdout
    assert "measured" in text or name == "html" and "recursion" in text
