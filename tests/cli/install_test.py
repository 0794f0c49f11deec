"""Ways to install: what `meson install` has beside the program, and the archive of ./dev dist.
tests/systems tries them on other systems."""

import os
import platform
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import BACKSTAY, BUILD, ROOT, backstay, build, run
from support.trees import glibc_releases_needed

pytestmark = pytest.mark.plain

SHELLS = {
    "bash": ". /usr/share/bash-completion/bash_completion; . {}/bash-completion/completions/*",
    "zsh": "fpath+=({}/zsh/vendor-completions); autoload compinit; compinit -uD; bindkey -e",
}


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
    return next(root.rglob("man1")).parents[1]


@pytest.mark.parametrize("words", [["record"], ["export"], ["cfi", "check"], []], ids=str)
def test_a_manual_page_has_every_option(share, words):
    page = share / "man/man1" / ("-".join(["backstay", *words]) + ".1")
    result = run("man", "--warnings", "--local-file", page, env=os.environ | {"LC_ALL": "C"})
    assert not result.stderr
    options = re.findall(r"--[a-z][a-z-]+", backstay(*words, "--help").stdout)
    assert "--help" in options and not [name for name in options if name not in result.stdout]


def test_every_manual_page_has_an_example(share):
    pages = {page.name: page.read_text() for page in (share / "man/man1").iterdir()}
    assert "backstay-cfi-dump.1" in pages
    assert [name for name, text in pages.items() if ".SH EXAMPLES" not in text] == []


@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_completes_commands_options_and_files(share, shell):
    Path("first.data").touch()
    lines = {
        "rec\t": "record",
        "cfi che\t--js\t": "cfi check --json",
        "report fir\t": "report first.data",
        "export --format spe\t": "export --format speedscope",
        "report --view=top\t": "report --view=top-down",
        "export --output=fir\t": "export --output=first.data",
        "record -- sha384s\t": "record -- sha384sum",
    }
    Path(f".{shell}rc").write_text(SHELLS[shell].format(share))
    keys = "".join(f"backstay {line}\x01echo >>typed \n" for line in lines) + "exit\n"
    settings = {"HOME": os.getcwd(), "PATH": f"{BUILD}:/usr/bin:/bin", "TERM": "vt100"}
    run("script", "--quiet", "--command", shell, "/dev/null", input=keys, env=settings)
    assert Path("typed").read_text().splitlines() == [f"backstay {w}" for w in lines.values()]


def test_the_program_calls_nothing_that_glibc_2_34_lacks():
    """From 2.38 on, glibc's headers choose new versions of old functions, which does no harm."""
    assert max(release for release in glibc_releases_needed(BACKSTAY) if release < 38) == 34


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """The archive's folder, under a path that a loader's variables could not hold."""
    folder = tmp_path_factory.mktemp("archive") / "a b:c"
    folder.mkdir()
    archive = run(sys.executable, ROOT / "tools/dist.py", BUILD, folder).stdout.strip()
    run("tar", "-xzf", Path(archive).name, cwd=folder)
    return Path(archive.removesuffix(".tar.gz"))


def test_the_archive_loads_nothing_of_the_hosts(unpacked):
    os.symlink(unpacked / "bin/backstay", "link")
    meddling = {
        "LD_LIBRARY_PATH": f"/usr/lib/{platform.machine()}-linux-gnu",
        "LD_PRELOAD": "libjemalloc.so.2",
    }
    script = "cat /proc/$PPID/comm /proc/$PPID/maps"
    name, *maps = run("./link", "record", "sh", "-c", script, env=meddling).stdout.splitlines()
    code = {line.split(maxsplit=5)[5] for line in maps if re.search(" r-xp .* /", line)}
    assert name == "link" and f"{unpacked}/bundled/libc.so.6" in code
    assert [path for path in code if not path.startswith(str(unpacked))] == []


@pytest.mark.parametrize("mode", ["record", "count"])
def test_the_archive_leaves_the_environment_alone(unpacked, mode):
    variables = {"LD_PRELOAD": "libjemalloc.so.2", "A": "1", "LOCPATH": "/x", "LD_BIND_NOW": ""}
    seen = run(unpacked / "bin/backstay", mode, "/usr/bin/env", "/usr/bin/env", env=variables)
    assert seen.stdout.splitlines() == [f"{name}={text}" for name, text in variables.items()]


def test_the_archive_counts_as_the_build_does(unpacked):
    program = build("names/plain.c")
    summaries = [
        run(each, "count", program, 1000).stderr for each in (unpacked / "bin/backstay", BACKSTAY)
    ]
    assert len({re.search(r"[\d,]+ instructions", text)[0] for text in summaries}) == 1


def test_the_archive_finds_its_agents_and_libraries(unpacked):
    assert "never freed" in run(unpacked / "bin/backstay", "record", "--heap", "ls").stderr
    assert re.search("ok +libraries", run(unpacked / "bin/backstay", "doctor").stdout)


def test_a_copy_of_the_archives_program_says_what_it_lacks(unpacked):
    shutil.copy(unpacked / "bin/backstay", "copy")
    assert "keep the unpacked folder whole" in run("./copy", "--version", status=126).stderr


def test_the_archive_names_the_source_of_each_library(unpacked):
    listed = (unpacked / "licences/SOURCES.txt").read_text()
    folders = [f"{top}/lib/{platform.machine()}-linux-gnu" for top in ("", "/usr")]
    paths = [
        f"{folder}/{file.name}"
        for folder in folders
        for file in unpacked.glob("bundled/lib*")
        if not file.is_symlink()
    ]
    owners = re.findall(
        r"^[^:\s]+", run("dpkg-query", "--search", *paths, status=None).stdout, re.MULTILINE
    )
    assert "libc6" in owners
    for package in *owners, "libiberty-dev":
        assert re.search(rf"^{re.escape(package)} +\S+ +\d", listed, re.MULTILINE)
        assert (unpacked / f"licences/{package}.txt").stat().st_size


def test_dev_without_apt_says_what_to_install_and_goes_on():
    os.mkdir("bin")
    for name in "awk", "bash", "dirname", "grep", "sed", "sort", "tr", "uname":
        os.symlink(shutil.which(name), f"bin/{name}")
    for name in "meson", "ninja":
        Path("bin", name).write_text(f"#!/bin/sh\necho {name} ran\n")
        os.chmod(f"bin/{name}", 0o755)
    said = run(ROOT / "dev", "build", env={"PATH": os.path.abspath("bin")}).stderr
    assert re.search("without apt.* libdw-dev .*ninja ran", said, re.DOTALL)
