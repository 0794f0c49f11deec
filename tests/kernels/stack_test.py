"""`backstay stack` on the ports' own kernels, and on their cores here."""

import json

import pytest

from support.guests import play
from support.ports import NAMES, PROTECTION, Port
from support.snapshots import by_tid, functions, read_facts, snapshot

pytestmark = pytest.mark.timeout(2000)

CORES = ["deadlock", "null", "handled", "deep"]
LIVE = ["deadlock", "running"]
JOB = f"""
ulimit -c unlimited; ulimit -s 1024
for scene in {" ".join(CORES)}; do
    ./scenes $scene abort >out/$scene.txt; mv core out/$scene.core
done
for scene in {" ".join(LIVE)}; do
    sleep 1000 | ./scenes $scene >out/live-$scene.txt &
    until [ -s out/live-$scene.txt ]; do sleep 1; done
    /bin/backstay stack --json -p $! >out/$scene.json; kill $!
done
"""


@pytest.fixture(scope="module", params=NAMES)
def guest(request, tmp_path_factory):
    """The port, and the folder with what it left."""
    port, folder = Port(request.param), tmp_path_factory.mktemp(request.param)
    port.build("stack/scenes.c", "-g", "-pthread", PROTECTION[port.name], output=folder / "scenes")
    return port, play(port.name, folder, {}, JOB)


def read_core(guest, name):
    port, results = guest
    roots = "--sysroot", results.parent, "--sysroot", port.folder / "sysroot"
    return snapshot(*roots, results / f"{name}.core")


@pytest.mark.parametrize("name", CORES)
def test_a_core_is_whole(guest, name):
    document = read_core(guest, name)
    assert document["notes"] == [] and all(thread["whole"] for thread in document["threads"])
    called = functions(document["threads"][0])
    assert "main" in called and called.count("descend") == 3000 * (name == "deep")
    assert ("call_through" in called) == (name in ("null", "handled"))


def test_a_deadlock_is_named_in_a_core_and_live(guest):
    live = json.loads((guest[1] / "deadlock.json").read_text())
    for document, output in (read_core(guest, "deadlock"), "deadlock"), (live, "live-deadlock"):
        facts = read_facts((guest[1] / f"{output}.txt").read_text())
        assert [set(circle) for circle in document["deadlocks"]] == [set(facts.tids[:2])]
        waiter = by_tid(document)[facts.tids[2]]
        assert (waiter["state"], waiter["system_call"]) == ("sleeping", "futex")


def test_running_threads_are_whole(guest):
    threads = json.loads((guest[1] / "running.json").read_text())["threads"][1:]
    assert [(t["whole"], functions(t).count("descend")) for t in threads] == [
        (True, 3),
        (True, 3000),
    ]
