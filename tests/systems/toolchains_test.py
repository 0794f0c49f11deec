"""A plain Meson build with the newest compilers and libraries of conda-forge, on glibc 2.34."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import ROOT, build, run
from support.trees import conda_prefix, glibc_releases_needed

PACKAGES = """gcc_linux-64 clang sysroot_linux-64=2.34 bzip2 elfutils jansson libcapstone libdeflate
              liblzma-devel libseccomp ncurses protobuf-c zlib""".split()


def borrow_from_debian(folder):
    """What conda-forge lacks. libiberty's headers get no folder of their own, as on Fedora."""
    shutil.copytree("/usr/include/libiberty", folder)
    for name in "Zydis", "Zycore":
        shutil.copytree(f"/usr/include/{name}", folder / name)
    for pattern in "libZydis.so*", "libiberty.a":
        for library in Path("/usr/lib/x86_64-linux-gnu").glob(pattern):
            shutil.copy(library, folder)
    return folder


def set_up(compiler, *options, flags=""):
    """Returns the options with which to run the build."""
    prefix = conda_prefix("newest", *PACKAGES)
    borrowed = borrow_from_debian(Path("borrowed").resolve())
    folders = [prefix / "lib", borrowed]
    cache = shutil.which("ccache") or ""
    variables = {
        "CC": f"{cache} {prefix}/bin/x86_64-conda-linux-gnu-{compiler} {flags}",
        "CPPFLAGS": f"-isystem {prefix}/include -isystem {borrowed}",
        "LDFLAGS": " ".join(f"-L{folder} -Wl,-rpath,{folder}" for folder in folders),
        "PKG_CONFIG_LIBDIR": f"{prefix}/lib/pkgconfig",
        "PATH": f"{os.environ['PATH']}:{prefix}/bin",
    }
    settings = {"env": os.environ | variables, "timeout": 7200}
    run("meson", "setup", "build", ROOT, f"--prefix={os.getcwd()}", *options, **settings)
    return settings


def assert_builds_cleanly(*command, **settings):
    result = run(*command, status=None, **settings)
    complaints = [line for line in result.stdout.splitlines() if re.search("warning:|error:", line)]
    assert (result.returncode, complaints) == (0, [])


def install(compiler, *options):
    assert_builds_cleanly("meson", "install", "-C", "build", **set_up(compiler, *options))
    program = Path("bin/backstay").resolve()
    assert max(glibc_releases_needed(program)) <= 34
    return program


def assert_reads_packages(backstay, compiler, version, packer):
    """Of split DWARF, which Debian 12's libdw cannot."""
    flags = ["-c", f"-gdwarf-{version}", "-gsplit-dwarf"]
    build("names/plain.c", *flags, output="unit.o", compiler=compiler)
    build("record/plugin.c", *flags, output="other.o", compiler=compiler)
    program = build("other.o", "unit.o")
    run(packer, "-o", "prog.dwp", "other.dwo", "unit.dwo")
    run("rm", "other.dwo", "unit.dwo")
    run(backstay, "record", program, 300_000_000)
    assert "hidden;middle" in run(backstay, "export", "--format", "folded").stdout


def test_gcc_builds_all_but_the_agents():
    backstay = install("gcc")
    summary = run(backstay, "record", "build/examples/wordfreq").stderr
    assert re.search(r"(100|99)[.\d]*% whole stacks", summary)
    assert "instructions" in run(backstay, "count", "ls").stderr
    refusal = run(backstay, "record", "--heap", "ls", status=125).stderr
    assert "built without its agents, which need glibc 2.35" in refusal
    assert_reads_packages(backstay, "gcc", 4, "dwp")
    assert_reads_packages(backstay, "clang", 5, "llvm-dwp")


def test_clang_builds_without_any_optional_library():
    backstay = install("clang", "-Dauto_features=disabled")
    servers = {"env": os.environ | {"DEBUGINFOD_URLS": "file:///nonexistent"}}
    run(
        backstay,
        "record",
        "sh",
        "-c",
        "i=0; while [ $i -lt 99999 ]; do i=$((i+1)); done",
        **servers,
    )
    assert "needs libdebuginfod" in run(backstay, "report", "--json").stdout
    push = [backstay, "push", "--url", "http://backstay.invalid", "ls"]
    assert "needs libcurl, and backstay was built without it" in run(*push, status=125).stderr
    assert "needs libpfm4" in run(backstay, "record", "-e", "L1-misses", "ls", status=None).stderr
    findings = run(backstay, "doctor").stdout
    for library in "Capstone", "libcurl", "libdebuginfod", "libpfm4", "ncurses":
        assert f"needs {library}, and backstay was built without it" in findings


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_agents_that_are_built_on_a_later_glibc_do_not_need_it(compiler):
    later = conda_prefix("glibc-2.39", "sysroot_linux-64=2.39") / "x86_64-conda-linux-gnu/sysroot"
    settings = set_up(compiler, flags=f"--sysroot={later}")
    agents = [f"src/agent/libbackstay-{name}.so" for name in ("agent", "sampler", "watcher")]
    archives = ["src/agent/libbackstay-agent.a", "src/lib/libbackstay.a"]
    assert_builds_cleanly("ninja", "-C", "build", "-k0", *agents, *archives, **settings)
    assert [max(glibc_releases_needed(f"build/{agent}")) for agent in agents] == [35, 35, 35]
