"""The archive, for an ordinary user on systems that have nothing of what it needs."""

import os
import re
import select
import shutil
import termios
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import build
from support.trees import USER, busybox_tree, conda_prefix, debian_tree

WORK = "./prog 300000000"


def furnish(tree, archive, *flags, compiler="gcc"):
    shutil.copy(build("names/plain.c", "-g", *flags, compiler=compiler), tree.home)
    tree.unpack(archive)
    return tree


def first_screen_of_view(tree):
    """As over ssh: neither the locale nor the terminal is known on the other side."""
    outer, inner = os.openpty()
    termios.tcsetwinsize(inner, (30, 120))
    os.fchown(inner, USER, USER)
    view = f"LANG=de_DE.UTF-8 TERM=unknown-terminal ./backstay view <>{os.ttyname(inner)} >&0"
    screen = b""
    with ThreadPoolExecutor() as pool:
        running = pool.submit(tree.run, view, timeout=120)
        while not running.done():
            if select.select([outer], [], [], 0.1)[0]:
                screen += os.read(outer, 1 << 16)
            elif b"main" in screen:
                os.write(outer, b"q")
        running.result()
    os.close(outer)
    os.close(inner)
    return screen.decode()


def assert_works_without_agents(tree):
    summary = tree.run(f"./backstay record --html flame.html -- {WORK}").stderr
    assert re.search(r"[1-9]\d+ samples .*: (100|9\d)[.\d]*% whole stacks", summary)
    assert "<html" in (tree.home / "flame.html").read_text()
    assert "main;hidden;middle" in tree.run("./backstay export --format folded").stdout
    assert "hidden" in tree.run("./backstay report").stdout
    wait = "until grep -q 'sleep) S' /proc/$!/stat; do :; done"
    assert "sleep" in tree.run(f"/bin/sleep 99 & {wait}; ./backstay stack -p $!; kill $!").stdout
    assert re.search(r" \d,\d+,\d+ instructions", tree.run("./backstay count ./prog 500000").stderr)

    (tree.home / "stacks").write_text("main;größe 7\n", encoding="utf-16")
    assert "größe" in tree.run("./backstay import stacks; ./backstay report").stdout
    assert "größe" in first_screen_of_view(tree)
    assert re.search("ok +libraries", tree.run("./backstay doctor").stdout)


def assert_agents_are_refused(tree, command, reason, *more_modes):
    for mode in "record --sampler signal", "record --heap", *more_modes:
        assert reason in tree.run(f"./backstay {mode} -- {command}", status=125).stderr


@pytest.mark.parametrize("release", ["bookworm", "trixie"])
def test_debian(archive, release):
    tree = furnish(debian_tree(release), archive)
    assert_works_without_agents(tree)
    assert "never freed" in tree.run("./backstay record --heap -- ls").stderr
    assert "whole stacks" in tree.run(f"./backstay record --sampler signal -- {WORK}").stderr


def test_busybox(archive):
    tree = furnish(busybox_tree(), archive, "-static")
    assert_works_without_agents(tree)
    assert_agents_are_refused(tree, "/bin/ls", "statically linked")
    assert "this system has none" in tree.run("./backstay doctor").stdout


def test_musl(archive):
    tree = busybox_tree()
    (tree.root / "lib").mkdir()
    shutil.copy("/lib/ld-musl-x86_64.so.1", tree.root / "lib")
    furnish(tree, archive, compiler="musl-gcc")
    assert_works_without_agents(tree)
    assert_agents_are_refused(tree, "./prog", "its dynamic loader is not glibc's", "trace")


@pytest.mark.parametrize("version, found", [("2.17", "an older one"), ("2.34", "2.34")])
def test_an_old_glibc(archive, version, found):
    prefix = conda_prefix(f"glibc-{version}", f"sysroot_linux-64={version}")
    tree = busybox_tree()
    (tree.root / "lib64").mkdir()
    for name in "ld-linux-x86-64.so.2", "libc.so.6":
        shutil.copy(prefix / "x86_64-conda-linux-gnu/sysroot/lib64" / name, tree.root / "lib64")
    furnish(tree, archive, "-static")
    assert_works_without_agents(tree)

    # Nothing tells what a script will start, and that program's loader would refuse the agent.
    tree.run("printf '#!/bin/sh\\n' >script; chmod +x script")
    reason = f"need glibc 2.35, and this system has {found}"
    assert_agents_are_refused(tree, "./script", reason, "trace")
    assert re.search("limited +agents", tree.run("./backstay doctor").stdout)
