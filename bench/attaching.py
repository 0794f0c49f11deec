"""What attaching to a busy server shows, and what it costs the server."""

import contextlib
import csv
import json
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles

from bench.measure import BACKSTAY, Figure, run

ROUNDS = 31
REQUESTS = 30000
# Of the two, only the first has a target for its cost.
MODES: dict[str, tuple[list[str], float | None]] = {"-p": ([], 4), "-p --wall": (["--wall"], None)}


def free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


@contextlib.contextmanager
def running(command: list[str], sign: Path, executable: str | None = None) -> Iterator[int]:
    """Keeps a process for the length of the block, which starts once it has made that file."""
    sign.unlink(missing_ok=True)
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, executable=executable, stdout=quiet, stderr=quiet) as process:
        try:
            while not sign.exists():
                if process.poll() is not None:
                    raise SystemExit(f"{' '.join(command)} failed")
                time.sleep(0.01)
            yield process.pid
        finally:
            process.send_signal(signal.SIGINT)


def redis(port: str) -> contextlib.AbstractContextManager[int]:
    """Debian's redis-server is a link to this file, in a package that also starts a service."""
    flags = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--pidfile", "redis.pid"]
    return running(["redis-server", *flags], Path("redis.pid"), shutil.which("redis-check-rdb"))


def seconds_per_request(port: str) -> float:
    flags = "-h", "127.0.0.1", "-p", port, "-n", str(REQUESTS), "-r", "10000", "--csv"
    output = run("redis-benchmark", *flags, "-t", "set,get,lpush,lpop,zadd").output
    return sum(1 / float(row["rps"]) for row in csv.DictReader(output.read_text().splitlines()))


def measure(name: str, port: str, record: list[str], limit: float | None) -> Iterator[Figure]:
    """Each recorded round is compared with the mean of the plain ones before and after it."""
    losses, shares, before = [], [], seconds_per_request(port)
    for _ in range(ROUNDS):
        with running(record, Path("backstay.data")):
            recorded = seconds_per_request(port)
        after = seconds_per_request(port)
        losses.append(100 * (1 - (before + after) / 2 / recorded))
        before = after
        trust = json.loads(run(BACKSTAY, "report", "--json").output.read_text())["trust"]
        shares.append(100 * trust["whole_weight"] / trust["weight"])
    low, middle, high = quantiles(losses)
    detail = f"quartiles {low:.1f} and {high:.1f}"
    yield Figure(f"redis, {name}: throughput lost, in %", middle, detail, at_most=limit)
    detail = f"at worst {min(shares):.2f}"
    yield Figure(f"redis, {name}: whole stacks, in %", median(shares), detail, None, limit and 99)


def server() -> Iterator[Figure]:
    port = free_port()
    with redis(port) as pid:
        for name, (flags, limit) in MODES.items():
            yield from measure(name, port, [BACKSTAY, "record", "-p", str(pid), *flags], limit)
