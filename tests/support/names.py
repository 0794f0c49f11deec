"""Asks backstay's namer, and other tools, what is at addresses."""

import json
import re
from collections import namedtuple

from support import BUILD, run

LOCATE = BUILD / "tests/locate"

Place = namedtuple("Place", "function file line")
Located = namedtuple("Located", "places notes")


def as_input(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def locate(path, addresses, kind="elf", **options):
    """The places of each address, outermost first."""
    result = run(LOCATE, kind, path, input=as_input(addresses), **options)
    rows = [line.split("\t") for line in result.stdout.split("\n")[:-1]]
    places = [[Place(*f) for f in zip(row[::3], row[1::3], map(int, row[2::3]))] for row in rows]
    return Located(places, result.stderr)


def chains(places):
    """Each address's functions, as in a folded stack."""
    return [";".join(place.function for place in chain) for chain in places]


def symbolize(path, addresses):
    """What llvm-symbolizer makes of the addresses."""
    output = run("llvm-symbolizer", "--output-style=JSON", "--obj", path, input=as_input(addresses))
    return [
        [Place(f["FunctionName"], f["FileName"], f["Line"]) for f in json.loads(line)["Symbol"]][
            ::-1
        ]
        for line in output.stdout.splitlines()
    ]


def functions(path):
    """The address range of each function with a size, according to nm."""
    found = re.findall(r"^(\w+) (\w+) [tTwW] (.*)", run("nm", "-S", path).stdout, re.M)
    return {name: range(int(at, 16), int(at, 16) + int(size, 16)) for at, size, name in found}


def code(path, pattern=""):
    """Every address in the functions whose symbols match."""
    ranges = [span for name, span in functions(path).items() if re.search(pattern, name)]
    assert ranges
    return sorted({address for span in ranges for address in span})


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]
