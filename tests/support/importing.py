"""What the tests of import share."""

from pathlib import Path

from support import backstay
from support.running import report


def imported(contents, **options):
    """Returns what import says."""
    Path("input").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return backstay("import", "input", **options).stderr


def metrics():
    return report()["recording"]["metrics"]


def costs(*flags):
    """The self cost and the total of each function that has any."""
    functions = [each for each in report(*flags)["functions"] if each["kind"] != "broken"]
    sums = {}
    for each in functions:
        own, total = sums.get(each["name"], (0, 0))
        sums[each["name"]] = own + each["own"], total + each["total"]
    return sums
