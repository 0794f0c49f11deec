"""`backstay stack CORE`, beside gdb and eu-stack."""

import os
import platform
import random
import re
import shutil
import signal
from pathlib import Path

import pytest

from support import backstay, build, run
from support.ports import NAMES, Port
from support.snapshots import START, by_tid, emulated_core, functions, gdb_core, kernel_core
from support.snapshots import read_facts, scenes, snapshot

both_writers = pytest.mark.parametrize("dump", [kernel_core, gdb_core])
THREADED_PYTHON = """
import os, threading
started = threading.Barrier(3)
for _ in range(2):
    threading.Thread(target=lambda: (started.wait(), threading.Event().wait())).start()
started.wait()
sorted([2, 1], key=lambda _: os.abort())
"""
REAL = {
    "python3": lambda: ["/usr/bin/python3", "-c", THREADED_PYTHON],
    "sqlite3": lambda: ["/usr/bin/sqlite3", ":memory:", "select edit('', 'kill -ABRT $PPID #')"],
    "c++": lambda: [build("stack/pool.cc", "-g", "-pthread", compiler="g++")],
}


def addresses(thread):
    native = (frame for frame in thread["frames"] if "language" not in frame)
    return [int(frame["address"], 16) for frame in native if not frame["inlined"]]


def eu_stack(program):
    """Each thread's addresses."""
    text = run("eu-stack", "-n0", "-q", "--core", "core", "-e", program, status=None).stdout
    return {
        int(tid): [int(address, 16) for address in re.findall(r"0x\w+", frames)]
        for tid, frames in re.findall(r"TID (\d+):\n((?:#.*\n)*)", text)
    }


def gdb_lines(program):
    """Each thread's files and lines, without the tail calls that gdb makes up."""
    Path("lines.py").write_text(
        """
gdb.execute("set backtrace past-main on")
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frame, places = gdb.newest_frame(), []
    while frame:
        line = frame.find_sal()
        if line.symtab and frame.type() != gdb.TAILCALL_FRAME:
            places.append(f"{line.symtab.filename.split('/')[-1]}:{line.line}")
        frame = frame.older()
    print("thread", thread.ptid[1], *places)
"""
    )
    text = run("gdb", "-nx", "-batch", "-x", "lines.py", program, "core").stdout
    return {int(tid): rest.split() for tid, rest in re.findall(r"(?m)^thread (\d+)(.*)", text)}


@both_writers
@pytest.mark.parametrize("name", REAL)
def test_real_programs_have_the_frames_that_eu_stack_finds(name, dump):
    command = REAL[name]()
    dump(*command)
    threads = by_tid(snapshot("core"))
    assert all(thread["whole"] for thread in threads.values())
    assert {tid: addresses(thread) for tid, thread in threads.items()} == eu_stack(command[0])


@pytest.mark.plain
def test_lines_and_inlined_calls_are_those_of_gdb():
    program = scenes()
    gdb_core(program, "deadlock", "abort")
    theirs = gdb_lines(program)
    for tid, thread in by_tid(snapshot("core")).items():
        own = [f"scenes.c:{f['line']}" for f in thread["frames"] if f["binary"] == str(program)]
        assert own[: len(own) - (functions(thread)[-1] == "_start")] == [
            place for place in theirs[tid] if place.startswith("scenes.c:")
        ]


@both_writers
def test_a_core_tells_its_signal_its_calls_and_its_deadlock(dump):
    facts = read_facts(dump(scenes(), "deadlock", "abort"))
    document = snapshot("core")
    first = document["threads"][0]
    assert (first["tid"], first["name"]) == (document["pid"], "prog")
    assert (first["state"], first["signal"]) == ("signalled", signal.SIGABRT)
    waiter = by_tid(document)[facts.tids[2]]
    assert (waiter["state"], waiter["system_call"]) == ("sleeping", "futex")
    assert waiter["mutex"] == {"address": facts.mutexes[0], "holder": facts.tids[0]}
    assert [set(circle) for circle in document["deadlocks"]] == [set(facts.tids[:2])]
    assert ": got SIGABRT in tgkill\n" in backstay("stack", "core").stdout


@both_writers
@pytest.mark.parametrize("name", ["null", "data"])
def test_a_call_to_a_bad_address_has_its_callers(name, dump):
    dump(scenes(), name)
    (thread,) = snapshot("core")["threads"]
    assert thread["whole"] and functions(thread) == ["[unknown]", "call_through", name, *START]
    assert (addresses(thread)[0] == 0) == (name == "null")


def test_a_return_to_a_bad_address_is_not_taken_for_a_call():
    gdb_core(build("stack/wild_return.c"))
    (thread,) = snapshot("core")["threads"]
    assert thread["broken"]["code"] == "wild-jump" and functions(thread) == ["[unknown]"]


def test_a_call_to_a_bad_address_has_them_under_a_handler_on_another_stack():
    kernel_core(scenes(), "handled")
    (thread,) = snapshot("core")["threads"]
    assert thread["whole"] and "give_up" in functions(thread)
    assert functions(thread)[-7:] == ["[unknown]", "call_through", "handled", *START]
    assert addresses(thread)[-7] == 0


def test_assembly_without_unwind_information_is_passed():
    gdb_core(build("stack/bad_product.c", "-lgmp"))
    (thread,) = snapshot("core")["threads"]
    assert "libgmp" in thread["frames"][0]["binary"]
    assert thread["whole"] and functions(thread)[-6:] == ["__gmpn_mul", "multiply", *START]


@pytest.mark.parametrize(
    "port", [Port(name) for name in NAMES if name != platform.machine()], ids=str
)
@pytest.mark.parametrize("name", ["deep", "null", "workers"])
def test_a_core_of_another_machine(port, name):
    program = port.build("stack/scenes.c", "-g", "-pthread", "-static")
    emulated_core(port.emulator, program, name, "abort")
    document = snapshot("core")
    first, *others = document["threads"]
    assert document["machine"] == port.name
    assert all(thread["whole"] for thread in document["threads"])
    assert functions(first)[-4] == "main"
    assert functions(first).count("descend") == (3000 if name == "deep" else 0)
    assert ("call_through" in functions(first)) == (name == "null")
    assert [t["system_call"] in ("pause", "ppoll") for t in others] == [True] * 20 * (
        name == "workers"
    )


@both_writers
@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=" ".join)
def test_a_binary_that_did_not_run_is_named_and_never_used(dump, flags):
    program = scenes(*flags)
    dump(program, "deep")
    Path("kept/elsewhere").mkdir(parents=True)
    shutil.move(program, "kept/elsewhere")

    def refusal():
        result = backstay("stack", "core")
        assert "descend" not in result.stdout and "[broken: binary not readable]" in result.stdout
        assert str(program) in result.stderr and "--sysroot" in result.stderr
        return result.stderr

    assert "No such file" in refusal()
    scenes(*flags, "-O1")
    assert ("has changed since" if flags else "is not the file that ran") in refusal()
    os.utime("core")
    assert "is not the file that ran" in refusal()
    assert snapshot("--sysroot", "kept", "--sysroot", "kept/elsewhere", "core")["threads"][0][
        "whole"
    ]
    os.renames("kept/elsewhere/prog", f"root/{program}")
    run("strip", f"root/{program}")
    assert snapshot("--sysroot", "root", "core")["threads"][0]["whole"]


def test_a_binary_that_was_replaced_while_it_ran_needs_a_build_id():
    program = scenes("-Wl,--build-id=none")
    shutil.copy(program, "successor")
    kernel_core("sh", "-c", "exec 3<prog; mv successor prog; exec /proc/self/fd/3 deep")
    result = backstay("stack", "core")
    assert "replaced while it ran" in result.stderr and "descend" not in result.stdout
    result = backstay("stack", "--sysroot", ".", "core")
    assert "may not be the file that ran" in result.stderr and "descend" in result.stdout


def test_an_overwritten_return_address_is_no_root():
    gdb_core(scenes("-fno-stack-protector", "-U_FORTIFY_SOURCE"), "smashed")
    (thread,) = snapshot("core")["threads"]
    assert "abort" in functions(thread) and not thread["whole"]


def test_a_truncated_core_gives_the_threads_that_it_holds():
    kernel_core(scenes(), "workers", "abort")
    whole = by_tid(snapshot("core"))
    os.truncate("core", Path("core").stat().st_size // 2)
    assert "core is truncated" in backstay("stack", "core").stderr
    threads = by_tid(snapshot("core"))
    assert threads.keys() == whole.keys()
    assert {t.get("broken", {}).get("code") for t in threads.values()} == {None, "not-in-core"}
    for tid, thread in threads.items():
        assert addresses(thread) == addresses(whole[tid])[: len(addresses(thread))]
    os.truncate("core", 3 * 8192)
    assert 0 < len(snapshot("core")["threads"]) < len(whole)
    os.truncate("core", 500)
    assert "truncated before" in backstay("stack", "core", status=2).stderr


def test_what_is_no_core_is_refused_with_the_remedy():
    Path("empty").touch()
    Path("text").write_text("words\n" * 100)
    os.mkfifo("fifo")
    remedies = {"empty": "ulimit -c", "text": "unpack", "fifo": "a file that", "/bin/sh": "-p"}
    for path, remedy in remedies.items():
        said = backstay("stack", path, status=2).stderr
        assert path in said and remedy in said.partition("; ")[2]


def test_a_damaged_core_never_crashes():
    gdb_core(scenes("-static", "-s"), "null")
    original, chance = Path("core").read_bytes(), random.Random(14)
    notes = original.index(b"CORE\0")
    for _ in range(40):
        damaged = bytearray(original)
        for _ in range(8):
            damaged[chance.choice([0, notes]) + chance.randrange(700)] = chance.randrange(256)
        Path("core").write_bytes(damaged)
        assert backstay("stack", "core", status=None).returncode in (0, 2)
