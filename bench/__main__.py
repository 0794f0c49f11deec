"""./dev bench [NAME...]: runs the benchmarks, and exits with 1 if one misses its target."""

import os
import sys
import tempfile

from bench import (
    attaching,
    changes,
    counting,
    holding,
    inference,
    large_binary,
    ports,
    pushing,
    recording,
    runtimes,
    services,
    stacks,
    tables,
    terminal,
    tracing,
    viewing,
    watching,
)
from bench.measure import Benchmark

BENCHMARKS: dict[str, Benchmark] = {
    "walk": recording.walk,
    "cost": recording.cost,
    "slowdown": recording.slowdown,
    "holds": holding.cost,
    "memory": recording.memory,
    "python": runtimes.python,
    "compiled-runtimes": runtimes.compiled,
    "functions": runtimes.functions,
    "attach": attaching.server,
    "services": services.throughput,
    "scale": services.scale,
    "stack": stacks.many_threads,
    "import": recording.importing,
    "diff": changes.noise,
    "size": tables.size,
    "lookup": tables.lookup,
    "trace-cost": tracing.cost,
    "trace-patches": tracing.patches,
    "trace-contexts": tracing.contexts,
    "trace-growth": tracing.growth,
    "count": counting.instructions,
    "count-caches": counting.caches,
    "count-threads": counting.threads,
    "heap": watching.heap,
    "locks": watching.locks,
    "io": watching.io,
    "ports": ports.contexts,
    "report": viewing.report,
    "page": viewing.page,
    "view": terminal.view,
    "top": terminal.top,
    "inference": inference.speed,
    "inference-share": inference.share,
    "large-binary": large_binary.short_run,
}

# These run only when they are named.
LONG_BENCHMARKS: dict[str, Benchmark] = {"push": pushing.outage}


def main(names: list[str]) -> int:
    known = BENCHMARKS | LONG_BENCHMARKS
    if unknown := set(names) - set(known):
        print(f"no benchmark {', '.join(unknown)}; try {', '.join(known)}", file=sys.stderr)
        return 2
    os.environ.pop("DEBUGINFOD_URLS", None)
    missed = False
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="backstay-bench-") as folder:
            os.chdir(folder)
            for figure in known[name]():
                print(figure, flush=True)
                missed |= not figure.is_met
    return int(missed)


sys.exit(main(sys.argv[1:]))
