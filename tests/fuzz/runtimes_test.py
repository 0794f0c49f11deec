import random
from pathlib import Path

from support import run
from support.running import eventually, is_asleep
from support.runtimes import CHORES, chores, waiting


def test_runtimes(seeds, fuzz, monkeypatch):
    for number, language in enumerate(CHORES):
        with waiting(*chores(language)) as process:
            eventually(lambda: is_asleep(process.pid))
            dump = ["-ex", f"gcore {language}.core", "-p", process.pid]
            run("gdb", "-nx", "-batch", "-readnever", *dump)
        (seeds / language).write_bytes(bytes([number]) + random.Random(number).randbytes(130))
    monkeypatch.setenv("BACKSTAY_FUZZ_CORES", str(Path("*.core").resolve()))
    fuzz("runtimes", "-max_len=512")
