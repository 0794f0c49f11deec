"""Real services on loopback, attached by their first process; and a made-up large machine."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.attaching import free_port, running
from bench.measure import BACKSTAY, BUILD, Figure, run

ROUNDS = int(os.environ.get("BACKSTAY_SERVICE_ROUNDS", 9))
SECONDS = "2"
CLIENTS = 4
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (os.geteuid() == 0)


@dataclass
class Service:
    pid: int
    load: Callable[[], float]  # gives the requests that were served each second


@contextlib.contextmanager
def unpacked(*packages: str) -> Iterator[Path]:
    """Installing a server's package would start it, so it is only unpacked."""
    with tempfile.TemporaryDirectory(prefix="backstay-service-") as folder:
        subprocess.run(["apt-get", "-qq", "download", *packages], cwd=folder, check=True)
        for package in list(Path(folder).glob("*.deb")):
            run("dpkg-deb", "-x", str(package), folder)
        os.chmod(folder, 0o777)
        yield Path(folder)


def rate(pattern: str, *command: str) -> float:
    return float(re.findall(pattern, run(*command).output.read_text())[0])


@contextlib.contextmanager
def postgres() -> Iterator[Service]:
    with unpacked("postgresql-15", "postgresql-client-15") as root:
        tools, data, port = root / "usr/lib/postgresql/15/bin", root / "data", free_port()
        run(*NOBODY, f"{tools}/initdb", "--no-sync", "--locale=C", "-Atrust", "-Ubench", str(data))
        server = [*NOBODY, f"{tools}/postgres", "-D", str(data), "-h", "127.0.0.1", "-p", port]
        with running([*server, "-F", "-k", "", "-c", "jit=off"], data / "postmaster.pid") as pid:
            while "ready" not in (data / "postmaster.pid").read_text():
                time.sleep(0.05)
            pgbench = f"{tools}/pgbench", "-h", "127.0.0.1", "-p", port, "-Ubench"
            run(*pgbench, "-i", "postgres")
            load = *pgbench, "-n", "-S", "-c", str(CLIENTS), "-T", SECONDS, "postgres"
            yield Service(pid, lambda: rate(r"tps = ([\d.]+)", *load))


@contextlib.contextmanager
def nginx() -> Iterator[Service]:
    with unpacked("nginx") as root:
        port = free_port()
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        folders = "".join(f"{kind}_temp_path {root}/{kind};" for kind in kinds)
        (root / "index.html").write_text("hello\n" * 1000)
        (root / "nginx.conf").write_text(
            f"daemon off; worker_processes 2; pid {root}/pid; events {{}} http {{ {folders}"
            f"access_log off; server {{ listen 127.0.0.1:{port} reuseport; root {root}; }} }}"
        )
        server = [*NOBODY, f"{root}/usr/sbin/nginx", "-e", "stderr", "-c", f"{root}/nginx.conf"]
        with running(server, root / "pid") as pid:
            load = "wrk", "-t1", "-c64", f"-d{SECONDS}", f"http://127.0.0.1:{port}/"
            yield Service(pid, lambda: rate(r"Requests/sec:\s*([\d.]+)", *load))


SERVICES = {"PostgreSQL": postgres, "nginx": nginx}


def recorded_load(service: Service) -> float:
    with running([BACKSTAY, "record", "-p", str(service.pid)], Path("backstay.data")):
        return service.load()


def throughput() -> Iterator[Figure]:
    """Each recorded round is compared with the mean of the plain ones before and after it."""
    for name, start in SERVICES.items():
        with start() as service:
            losses, before = [], service.load()
            for _ in range(ROUNDS):
                recorded, after = recorded_load(service), service.load()
                losses.append(100 * (1 - 2 * recorded / (before + after)))
                before = after
        detail = f"from {min(losses):.1f} to {max(losses):.1f}"
        yield Figure(f"{name}, -p: throughput lost, in %", median(losses), detail, at_most=4)


def replay(cpus: int, processes: int, starts: int, hertz: int = 0) -> list[float]:
    """The program copies itself many times, so it runs without its debug information."""
    run("strip", "--strip-debug", "-o", "crowd", str(BUILD / "bench/crowd"))
    sizes = map(str, (cpus, processes, starts, 5, hertz))
    return list(map(float, run("./crowd", *sizes).output.read_text().split()))


def scale() -> Iterator[Figure]:
    for cpus in 64, 256:
        hertz, cores, megabytes, whole = replay(cpus, 5000, 200)
        detail = f"at {hertz:g} Hz, {whole:.1%} whole"
        yield Figure(f"{cpus} CPUs, 5,000 processes: cores", cores, detail, at_most=1)
        yield Figure(f"{cpus} CPUs, 5,000 processes: MB", megabytes, "", at_most=250)
    # The processes are real, and many machines have only 32,768 IDs.
    growth = replay(128, 10000, 400, hertz=99)[1] / replay(32, 2500, 100, hertz=99)[1]
    yield Figure("4 times the CPUs, processes and starts: cost", growth, "at 99 Hz", at_most=4.4)
