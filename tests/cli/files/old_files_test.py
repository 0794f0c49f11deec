"""Files that an earlier backstay wrote must keep opening. Never write these again.

In their program, main calls add, and then repeat, which calls add three times.
"""

import json

from support import ROOT, backstay, folded

VERSION_1 = ROOT / "tests/profile/version_1"


def test_a_recording_of_version_1_opens():
    path = VERSION_1 / "recording.data"
    stacks = folded(path)
    assert stacks["_start;__libc_start_main;__libc_start_call_main;main;repeat;add"] == 86
    report = json.loads(backstay("report", "--json", path).stdout)
    assert report["recording"]["command"] == "./sums"
    assert report["trust"]["is_finished"]
    assert report["trust"]["whole_weight"] == stacks.total == 121


def test_a_trace_of_version_1_opens():
    path = VERSION_1 / "trace.data"
    assert folded(path) == {"main": 1, "main;add": 1, "main;repeat": 1, "main;repeat;add": 3}
    site = json.loads(backstay("report", "--json", "--view", "sites", path).stdout)["sites"][0]
    assert (site["site"], site["calls"], round(site["total_ns"], -3)) == ("sums.c:10", 3, 356000)
    events = json.loads(backstay("export", "--format", "chrome", path).stdout)["traceEvents"]
    assert [event["dur"] for event in events if event["name"] == "repeat"] == [399.101]
