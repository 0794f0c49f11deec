"""PostgreSQL under pgbench and nginx under wrk, attached by their first process."""

from pathlib import Path

import pytest

from bench.services import CLIENTS, SERVICES, recorded_load
from support import folded
from support.running import eventually, report

# How many there are before the load, and how many then work.
WORKERS = {"PostgreSQL": (5, CLIENTS), "nginx": (2, 2)}


def children(pid):
    return set(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


@pytest.mark.parametrize("name", SERVICES)
def test_every_worker_is_present_and_whole(name):
    standing, working = WORKERS[name]
    with SERVICES[name]() as service:
        eventually(lambda: len(children(service.pid)) == standing)
        before = children(service.pid)
        recorded_load(service)
    processes, stacks = report("--view", "processes")["processes"], folded()
    whole = stacks.share(r"^(?!\[broken)")
    print(f"{whole:.2%} of {stacks.total} samples are whole")
    assert before <= {process["pid"] for process in processes}
    for worker in processes[:working]:
        assert worker["parent_pid"] == service.pid
        assert worker["weight"] > stacks.total / working / 4
        assert (worker["title"] or worker["command"]).startswith(("postgres: bench", "nginx: work"))
    assert whole >= 0.99
