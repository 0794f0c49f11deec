"""The archive of ./dev dist aarch64."""

import os
import sys
from pathlib import Path

from support import ROOT, run, sampled
from support.ports import Port
from support.stacks import MAIN


def test_the_archive_records_with_its_own_libraries_and_agent():
    port = Port("aarch64")
    archive = run(sys.executable, ROOT / "tools/dist.py", port.folder, ".").stdout.strip()
    run("tar", "-xzf", archive)
    backstay = [*port.emulator, Path(archive.removesuffix(".tar.gz"), "bin/backstay")]
    program = [*port.emulator, "-L", port.folder / "sysroot", port.build("record/lives.c")]
    os.mkdir("empty")
    bare = os.environ | {"QEMU_LD_PREFIX": "empty"}
    run(*backstay, "record", "--html", "flame.html", "--", *program, env=bare)
    sampled().assert_callers(MAIN)
    assert "<html" in Path("flame.html").read_text()
    assert "burn" in run(*backstay, "report", env=bare).stdout
