"""dist.py BUILD FOLDER: packs a build into FOLDER/backstay-VERSION-ARCH.tar.gz.

The real programs go into bundled/, with Debian's loader and every library that they load. Starters
(src/bundle/starter.c) take their places. docs/install.md describes the result.
Prints the path of the archive.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parents[1]

PROGRAMS = {"backstay": "bin", "backstay-translator": "lib"}  # and where their starters go

# What no program names as needed. libdebuginfod brings a libcurl, which serves `push` too.
LOADED_LATER = ["libcapstone.so", "libdebuginfod.so", "libpfm.so"]
LINKED_IN = ["libiberty.a"]

TERMINALS = [
    "linux",
    "screen",
    "screen-256color",
    "tmux",
    "tmux-256color",
    "xterm",
    "xterm-256color",
]
GCONV_MODULES = "module UTF-16// INTERNAL UTF-16 1\nmodule INTERNAL UTF-16// UTF-16 1\n"

SOURCES_HEADING = """\
The files in bundled/ are unchanged copies from these packages of Debian, and libiberty is linked
into bundled/backstay. Each package's licence is beside this file. Its source is at
https://snapshot.debian.org/package/SOURCE/VERSION/

You may replace a library with your own build. To replace libiberty, build backstay from its source.

"""


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True, env=os.environ | {"LC_ALL": "C"})


def dynamic_entries(file: Path, tag: str) -> list[str]:
    return re.findall(rf"\({tag}\).*\[(.*)\]", output_of("readelf", "--dynamic", file))


class Debian:
    """The system that a build took its libraries from: this one, or a port's sysroot."""

    def __init__(self, root: Path, triplet: str):
        self.root, self.triplet = root, triplet
        self.taken: set[Path] = set()

    def find(self, *paths: str) -> Path:
        """The first of the paths that exists, which then counts as a part of the archive."""
        for path in paths:
            if (self.root / path).exists():
                file = (self.root / path).resolve()
                self.taken.add(file)
                return file
        sys.exit(f"dist: there is no {self.root / paths[0]}; archives are made on Debian")

    def library(self, name: str) -> Path:
        return self.find(f"usr/lib/{self.triplet}/{name}", f"lib/{self.triplet}/{name}")

    def query(self, *arguments: str) -> str:
        """Prints nothing of what dpkg does not know."""
        command = ["dpkg-query", f"--admindir={self.root}/var/lib/dpkg", *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout

    def packages(self) -> list[str]:
        """Those that the files are from. dpkg may know a file of /usr/lib as one of /lib."""
        paths = {f"/{file.relative_to(self.root)}".removeprefix("/usr") for file in self.taken}
        found = self.query("--search", *paths, *(f"/usr{path}" for path in paths))
        owners = {path: name for name, path in re.findall(r"^(\S+): (?:/usr)?(.*)", found, re.M)}
        if strays := paths - set(owners):
            sys.exit(f"dist: the licence of {min(strays)} is unknown, since no package has it")
        return sorted(set(owners.values()))


def read_info(build: Path, name: str) -> Any:
    return json.loads((build / f"meson-info/intro-{name}.json").read_text(encoding="utf-8"))


def add_installation(build: Path, top: Path, scratch: Path) -> None:
    output_of("meson", "install", "-C", build, "--no-rebuild", "--strip", "--destdir", scratch)
    options = {option["name"]: option["value"] for option in read_info(build, "buildoptions")}
    prefix = scratch / options["prefix"].lstrip("/")
    libraries = prefix / options["libdir"]
    shutil.copytree(libraries / "backstay", top / "lib")
    for library in libraries.glob("libbackstay.*"):
        shutil.copy(library, top / "lib", follow_symlinks=False)
    for folder in "bin", "include", "share":
        shutil.copytree(prefix / folder, top / folder)
    shutil.copytree(PROJECT / "docs", top / "docs")
    for name in "README.md", "CHANGELOG.md", "LICENSE":
        shutil.copy(PROJECT / name, top)


def check_agents(folder: Path) -> None:
    """backstay loads them into any program with glibc 2.35, which would otherwise not start."""
    for agent in folder.glob("libbackstay-*.so"):
        for need in re.findall(r"Name: GLIBC_(\S+)", output_of("readelf", "--version-info", agent)):
            if not need.startswith("2.") or int(need.split(".")[1]) > 35:
                sys.exit(f"dist: {agent.name} needs GLIBC_{need}, which glibc 2.35 does not have")


def add_starters(build: Path, top: Path) -> None:
    (top / "bundled").mkdir()
    shutil.copy(build / "src/bundle/libadapter.so", top / "bundled")
    for name, folder in PROGRAMS.items():
        if (top / folder / name).exists():
            (top / folder / name).rename(top / "bundled" / name)
            shutil.copy(build / f"src/bundle/start-{name}", top / folder / name)


def add_libraries(debian: Debian, bundled: Path) -> None:
    wanted = [name for file in bundled.iterdir() for name in dynamic_entries(file, "NEEDED")]
    wanted += [dynamic_entries(debian.library(name), "SONAME")[0] for name in LOADED_LATER]
    while wanted:
        name = wanted.pop()
        copy = bundled / ("ld.so" if name.startswith("ld-") else name)
        if not copy.exists():
            shutil.copy(debian.library(name), copy)
            wanted += dynamic_entries(copy, "NEEDED")
    if not (bundled / "libcurl.so.4").exists():  # or else the host's would be loaded
        (bundled / "libcurl.so.4").symlink_to(next(bundled.glob("libcurl-*")).name)


def add_data(debian: Debian, bundled: Path) -> None:
    """What src/bundle/adapter.c leads the libraries to."""
    (bundled / "C.utf8").mkdir()
    shutil.copy(debian.find("usr/lib/locale/C.utf8/LC_CTYPE"), bundled / "C.utf8")
    shutil.copy(debian.library("gconv/UTF-16.so"), bundled)
    (bundled / "gconv-modules").write_text(GCONV_MODULES, encoding="utf-8")
    for terminal in TERMINALS:
        path = f"terminfo/{terminal[0]}/{terminal}"
        (bundled / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(debian.find(f"lib/{path}", f"usr/share/{path}"), bundled / path)


def add_licences(debian: Debian, folder: Path) -> None:
    for name in LINKED_IN:
        debian.library(name)
    packages = debian.packages()
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses", symlinks=True)
    for package in packages:
        name = package.partition(":")[0]
        shutil.copy(debian.root / f"usr/share/doc/{name}/copyright", folder / f"{name}.txt")
    columns = "${Package;-28} ${source:Package;-20} ${source:Version}\n"
    table = debian.query("--show", "--showformat", columns, *packages)
    heading = f"{SOURCES_HEADING}{'PACKAGE':28} {'SOURCE':20} VERSION\n"
    (folder / "SOURCES.txt").write_text(heading + table, encoding="utf-8")


def pack(build: Path, folder: Path) -> Path:
    is_port = (build / "sysroot").exists()
    arch = build.name.removeprefix("build-") if is_port else os.uname().machine
    debian = Debian(build / "sysroot" if is_port else Path("/"), f"{arch}-linux-gnu")
    name = f"backstay-{read_info(build, 'projectinfo')['version']}-{arch}"
    archive = folder / f"{name}.tar.gz"
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch, name)
        add_installation(build, top, Path(scratch, "installed"))
        check_agents(top / "lib")
        add_starters(build, top)
        add_libraries(debian, top / "bundled")
        add_data(debian, top / "bundled")
        add_licences(debian, top / "licences")
        folder.mkdir(exist_ok=True)
        for_all = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mode=go=u-w"]
        output_of("tar", "-czf", archive, *for_all, "-C", scratch, name)
    return archive


if __name__ == "__main__":
    print(pack(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()))
