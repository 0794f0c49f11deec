"""libbackstay, as programs use it."""

import os
import re
import shutil
import signal

import pytest

from support import BUILD, ROOT, backstay, build, run

pytestmark = pytest.mark.plain  # the library is never built with sanitizers

FOLDER = BUILD / "src/lib"
INCLUDE = f"-I{ROOT / 'include'}"
SHARED = [INCLUDE, f"-L{FOLDER}", "-lbackstay", f"-Wl,-rpath,{FOLDER}"]
STATIC = [INCLUDE, str(FOLDER / "libbackstay.a")]
HEADER = (ROOT / "include/backstay.h").read_text()


@pytest.mark.parametrize(
    "flags",
    [
        SHARED,
        [*SHARED, "-O0", "-no-pie"],
        [*STATIC, "-static", "-Wl,--no-eh-frame-hdr"],
        [*STATIC, "-static-pie"],
    ],
    ids=["shared", "unoptimized", "static-without-header", "static-pie"],
)
def test_every_instruction_agrees_with_glibc_on_a_small_stack(flags):
    steps, whole, stack = map(int, run(build("library/steps.c", *flags)).stdout.split())
    assert steps > 3000
    # A static program's linker stubs have no CFI.
    assert whole == steps or (whole > 0.98 * steps and STATIC[1] in flags)
    assert 500 < stack <= int(re.search(r"BACKSTAY_STACK_NEED (\d+)", HEADER)[1])


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return build("library/cases.c", *SHARED, output=tmp_path_factory.mktemp("library") / "cases")


@pytest.mark.parametrize(
    "name", ["whole", "coroutine", "capacity", "options", "busy", "corrupt", "null_call"]
)
def test_in_the_main_thread_and_another(cases, name):
    assert run(cases, name).stdout == "passed\n" * 2


def test_each_allocation_of_the_set_up_may_fail():
    wraps = "-Wl,--wrap=reallocarray,--wrap=mmap64,--wrap=munmap,--no-eh-frame-hdr"
    assert int(run(build("library/no_memory.c", *STATIC, "-static", wraps)).stdout) > 2


def plugin(name, *flags):
    return build("library/plugin.S", "-shared", *flags, output=name)


def walks_under(*plugins):
    lines = run(build("library/plugins.c", *SHARED), *plugins).stdout.splitlines()
    assert len(lines) == 2 * len(plugins)
    return [tuple(line.split(",")) for line in lines]


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_library_at_the_addresses_of_an_unloaded_one_gets_its_own_rows(build_id):
    pair = [plugin(f"{n}.so", f"-DFRAME={n}", f"-Wl,--build-id={build_id}") for n in (24, 40)]
    (walk,) = set(walks_under(*pair * 3))
    assert walk[1] == "whole"


def test_more_libraries_than_are_remembered():
    pair = [plugin(f"{n}.so", f"-DFRAME={n}", "-Wl,-z,nodelete") for n in (24, 40)]
    copies = [shutil.copy(pair[i % 2], f"./copy{i}.so") for i in range(100)]
    walks = set(walks_under(*copies, *copies))
    assert len(walks) == 100 and {walk[1] for walk in walks} == {"whole"}


def test_a_constructor_that_the_loader_runs():
    library = build("library/constructor.c", "-shared", "-fPIC", *SHARED, output="early.so")
    assert run("true", env=os.environ | {"LD_PRELOAD": str(library)}).stdout == "whole\n"


def test_code_without_rows_ends_the_walk():
    assert {walk[1:] for walk in walks_under(plugin("bare.so", "-DFRAME=24", "-DNO_CFI"))} == {
        ("no unwind information", "2")
    }


def test_no_false_stack_at_any_instruction_of_a_throw():
    whole, false = map(int, run(build("library/throw.cc", *SHARED, compiler="g++")).stdout.split())
    assert whole > 10000 and false == 0


def test_no_false_stack_while_threads_allocate_throw_and_load():
    program = build("library/stress.cc", *SHARED, compiler="g++")
    pair = [plugin(f"{n}.so", f"-DFRAME={n}") for n in (24, 40)]
    output = run(program, os.environ.get("BACKSTAY_STRESS_SECONDS", 3), *pair).stdout
    print(output)
    counts = {name: int(n) for name, n in re.findall(r"(.+): (\d+)", output)}
    # The program fails if a walk is broken anywhere but in a throw, or while a library is loaded.
    assert counts["false"] == 0 and counts["whole"] > 0


def symbols(*arguments):
    lines = run("nm", "--format=just-symbols", *arguments).stdout.split()
    return {line.partition("@")[0] for line in lines} - {"BACKSTAY_0.1"}


def test_only_the_header_is_exported_and_only_libc_is_needed():
    declared = set(re.findall(r"(backstay_\w+)\(", HEADER))
    assert symbols("--defined-only", "--dynamic", FOLDER / "libbackstay.so") == declared
    assert symbols("--defined-only", "--extern-only", FOLDER / "libbackstay.a") == declared
    dynamic = run("readelf", "--dynamic", FOLDER / "libbackstay.so").stdout
    assert re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic) == ["libc.so.6"]
    needed = symbols("--undefined-only", "--dynamic", FOLDER / "libbackstay.so")
    assert not [name for name in needed if re.search("pthread|tls_get|printf|malloc", name)]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The flags that pkg-config gives for an installed copy."""
    root = tmp_path_factory.mktemp("installed")
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
    (description,) = root.rglob("backstay.pc")
    places = {"PKG_CONFIG_PATH": str(description.parent), "PKG_CONFIG_SYSROOT_DIR": str(root)}
    flags = run("pkg-config", "--cflags", "--libs", "backstay", env=os.environ | places).stdout
    return [*flags.split(), f"-Wl,-rpath,{description.parents[1]}", "-rdynamic"]


def example(name, flags):
    return build(str(ROOT / "examples" / name), *flags)


def test_the_crash_handler_example(installed):
    program = example("crash_handler.c", installed)
    report = run(program, status=-signal.SIGSEGV).stderr
    assert report.startswith("crashed; stack: whole\n")
    assert re.findall(r"\((descend|main|_start)\+", report) == ["descend"] * 3 + ["main", "_start"]
    report = run(program, "overflow", status=-signal.SIGSEGV).stderr
    assert report.startswith("crashed; stack: too many frames\n")
    assert report.count("(descend+") == 32


def test_the_profiler_example(installed):
    stacks = run(example("tiny_profiler.c", installed)).stdout.splitlines()
    assert all(stack.startswith("_start;") for stack in stacks)
    assert any(";main;fibonacci;fibonacci" in stack for stack in stacks)


def embed(file, output):
    backstay("cfi", "pack", "--infer", "--embed", file, "-o", output)
    return f"./{output}"


def test_an_embedded_table_gives_a_library_inferred_rows():
    bare = plugin("bare.so", "-DFRAME=24", "-DNO_CFI")
    ends = [walk[1] for walk in walks_under(bare, embed(bare, "packed.so"), bare)]
    assert ends[::2] == ["no unwind information", "whole", "no unwind information"]


def test_a_library_whose_program_headers_were_moved():
    flags = ["-nostdlib", "-Wl,-z,noseparate-code,--build-id=none"]
    moved = embed(plugin("bare.so", "-DFRAME=24", "-DNO_CFI", *flags), "moved.so")
    offset = re.search(r"starting at offset (\d+)", run("readelf", "-l", moved).stdout)
    assert int(offset[1]) >= 4096
    assert walks_under(moved)[0][1] == "whole"


def test_an_embedded_table_gives_a_program_inferred_rows():
    program = build("library/plugins.c", "-fno-asynchronous-unwind-tables", *SHARED)
    library = plugin("relay.so", "-DFRAME=24")
    run(program, library, status=1)
    assert run(embed(program, "packed"), library).stdout.count(",whole,") == 2
