"""Runs a libFuzzer target. Its corpus, log and findings stay in build-fuzz/runs/NAME."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support import ROOT, run

FUZZ_BUILD = ROOT / "build-fuzz"
CPU_SECONDS = int(os.environ.get("BACKSTAY_FUZZ_SECONDS", 600))


@pytest.fixture
def seeds():
    """The folder that a test fills with well-formed inputs."""
    Path("seeds").mkdir()
    return Path("seeds").resolve()


@pytest.fixture
def fuzz(seeds):
    """fuzz(NAME, OPTION...) passes if the target uses up its CPU time with no finding."""

    def fuzz(name, *options):
        assert any(seeds.iterdir()), "the test made no seeds"
        target, folder = f"tests/fuzz/{name}", FUZZ_BUILD / "runs" / name
        run("flock", FUZZ_BUILD, "ninja", "-C", FUZZ_BUILD, target, timeout=None)
        (folder / "corpus").mkdir(parents=True, exist_ok=True)
        command = ["prlimit", f"--cpu={CPU_SECONDS}:", FUZZ_BUILD / target, "-timeout=60"]
        command += ["-malloc_limit_mb=1024", f"-artifact_prefix={folder}/", *options]
        with open(folder / "log", "w") as log:
            status = subprocess.call([*command, folder / "corpus", seeds], stdout=log, stderr=log)
        said = (folder / "log").read_text(errors="replace")
        assert status == -signal.SIGXCPU, said[-6000:]
        assert "INITED" in said, "the time ran out before the corpus was read"
        print(f"{name}: {CPU_SECONDS} s of CPU;", re.findall(r"^#\d+\t.*", said, re.M)[-1])

    return fuzz
