"""Processes and cores for `backstay stack`."""

import contextlib
import json
import resource
import shutil
import struct
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import backstay, build, run

START = ["main", "__libc_start_call_main", "__libc_start_main", "_start"]


def scenes(*flags, **options):
    return build("stack/scenes.c", "-g", "-pthread", *flags, **options)


def snapshot(*arguments):
    return json.loads(backstay("stack", "--json", *arguments).stdout)


def functions(thread):
    return [frame["function"] for frame in thread["frames"]]


def by_tid(document):
    return {thread["tid"]: thread for thread in document["threads"]}


def read_facts(output):
    """What programs/stack/scenes.c prints."""
    words = next(line for line in output.splitlines() if line.endswith("ready")).split()
    return SimpleNamespace(mutexes=words[:2], tids=[int(word) for word in words[2:5]])


@contextlib.contextmanager
def playing(*command, **options):
    """Gives the facts of a scene, with its `pid`. The program must then end well."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes, **options) as process:
        yield SimpleNamespace(pid=process.pid, **vars(read_facts(process.stdout.readline())))
    assert process.returncode == 0


def allow_cores():
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (most, most))


def kernel_core(*command, **options):
    """Runs a program that crashes, and leaves ./core. Returns its output."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
    if not pattern.startswith("core") or not resource.getrlimit(resource.RLIMIT_CORE)[1]:
        pytest.skip(f"the kernel writes no core to the current folder (core_pattern: {pattern})")
    result = run(*command, status=None, preexec_fn=allow_cores, **options)
    next(Path().glob("core*")).rename("core")
    return result.stdout


def gdb_core(*command, **options):
    """The same, at the first signal that the program does not handle."""
    steps = ["-ex", "run", "-ex", "gcore core"]
    return run("gdb", "-nx", "-batch", "-readnever", *steps, "--args", *command, **options).stdout


def emulated_core(emulator, program, *arguments):
    """The same for a static program under qemu-user. That lists no files, so this adds the note
    which a kernel would write."""
    if not resource.getrlimit(resource.RLIMIT_CORE)[1]:
        pytest.skip("'ulimit -Hc' forbids cores")
    result = run(*emulator, program, *arguments, status=None, preexec_fn=allow_cores)
    shutil.move(next(Path().glob("qemu_*.core")), "core")
    core = bytearray(Path("core").read_bytes())
    order = "<>"[core[5] - 1]
    code = next(
        line.split()
        for line in run("readelf", "-lW", program).stdout.splitlines()
        if " R E " in line
    )
    offset, start, size = (int(code[column], 16) for column in (1, 2, 4))
    files = struct.pack(order + "5Q", 1, 1, start, start + size, offset) + bytes(program) + b"\0"
    note = struct.pack(order + "3I", 5, len(files), 0x46494C45) + b"CORE\0\0\0\0" + files
    table, count = struct.unpack_from(order + "Q16xH", core, 32)
    headers = core[table : table + 56 * count]
    headers += struct.pack(order + "2I6Q", 4, 0, len(core), 0, 0, len(note), 0, 0)
    struct.pack_into(order + "Q", core, 32, len(core) + len(note))
    struct.pack_into(order + "H", core, 56, count + 1)
    Path("core").write_bytes(core + note + headers)
    return result.stdout
