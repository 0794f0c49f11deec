"""Lines and inlined calls from DWARF, wherever that is kept."""

import http.server
import os
import random
import re
import shutil
import threading
from pathlib import Path

import pytest

from support import PROGRAMS, build, run
from support.names import LOCATE, as_input, build_id, chains, code, functions, locate, symbolize

INLINED = "hidden;middle;inner"
OWN_CODE = "^(main|hidden)"


def lines(places):
    return [[(os.path.normpath(p.file), p.line) if p.line else None for p in c] for c in places]


def assert_agrees_with_llvm(program, addresses, truth_from=None):
    found = locate(program, addresses)
    assert found.notes == ""
    assert lines(found.places) == lines(symbolize(truth_from or program, addresses))
    return chains(found.places)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags",
    [
        "-gdwarf-4",
        "-gdwarf-5",
        "-gdwarf-5 -gdwarf64",
        "-gdwarf-4 -gsplit-dwarf",
        "-gdwarf-5 -gsplit-dwarf",
        "-gdwarf-5 -gsplit-dwarf -ffunction-sections",
        "-g -gz",
        "-g -Wl,--compress-debug-sections=zlib-gnu",
        "-g -Wl,--compress-debug-sections=zstd",
        "-g -flto",
    ],
)
def test_lines_and_inlined_calls_are_right_at_every_address(compiler, flags):
    linker = ["-fuse-ld=lld"] if compiler == "clang" and "-flto" in flags else []
    # llvm-symbolizer 14 misreads split and compressed DWARF, so it gets the same code without.
    plain = [flag for flag in flags.split() if not re.search("split|compress", flag)]
    for name, words in (("plain", plain), ("prog", flags.split())):
        build("names/plain.c", "-c", *words, output="unit.o", compiler=compiler)
        build("unit.o", *words, *linker, output=name, compiler=compiler)
    assert INLINED in assert_agrees_with_llvm("prog", code("prog", OWN_CODE), "plain")


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("g++", "-g"),
        ("g++", "-g -flto"),
        ("g++", "-g dwz"),
        ("g++", "-g dwz --dwarf-5"),
        ("clang++", "-g"),
    ],
)
def test_inlined_cxx_functions_have_qualified_names(compiler, flags):
    flags, dwz, dwz_flags = flags.partition("dwz")
    program = build("names/inlined.cc", *flags.split(), compiler=compiler)
    addresses = code(program, "main|outer|sort")
    before = locate(program, addresses)
    if dwz:
        shutil.copy(program, "twin")
        run("dwz", *dwz_flags.split(), "-m", "shared.debug", program, "twin")
        assert locate(program, addresses) == before
    else:
        assert_agrees_with_llvm(program, code(program, "outer"))
    found = set(chains(before.places))
    inner = "outer::local;outer::(anonymous namespace)::Hidden::method"
    assert f"outer::fill;outer::Box<int>::put;{inner}" in found
    assert f"outer::fill(int)::Nested::run;{inner}" in found
    assert all("::" in name for chain in found for name in chain.split(";")[1:])


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_functions_have_paths_and_no_hashes(flags):
    run("rustc", "-g", "-O", *flags, "-o", "prog", PROGRAMS / "names/names.rs")
    found = assert_agrees_with_llvm("prog", code("prog", "measure"))
    area = "<names::shapes::Square>::area" if flags else "names::shapes::Square::area"
    assert f"names::shapes::measure;{area}" in found


@pytest.mark.plain
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize("version", [4, 5])
def test_a_discarded_function_lends_nothing_to_the_code_at_its_addresses(linker, version):
    flags = [f"-gdwarf-{version}", "-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}"]
    truth = build("names/plain.c", *flags, output="truth")
    program = build("names/plain.c", *flags, "-DWITH_UNUSED")
    assert "unused" not in functions(program)
    found = locate(program, code(program, OWN_CODE)).places
    expected = locate(truth, code(truth, OWN_CODE)).places
    assert chains(found) == chains(expected)
    for chain, true_chain in zip(found, expected):
        assert all(place.line in (0, true.line) for place, true in zip(chain, true_chain))


def test_a_part_of_a_compressed_section_gives_what_the_whole_gives():
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    identity = build_id(libc)
    debug_file = Path(f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    if not debug_file.exists():
        pytest.skip("libc6-dbg is not installed")
    spans = functions(debug_file)
    for name in ("__libc_start_call_main", "_int_malloc", "start_thread"):
        addresses = list(spans[name])
        found = locate(libc, addresses).places
        assert found == locate(libc, addresses + [0]).places[:-1]
        assert [c[-1].line for c in found] == [c[-1].line for c in symbolize(libc, addresses)]


def test_more_units_than_stay_open_are_all_named():
    Path("bulk.h").write_text("enum {" + ",".join(f"E{i}" for i in range(100_000)) + "};")
    flags = ["-c", "-g", "-fPIC", "-include", "bulk.h", "-fno-eliminate-unused-debug-types"]
    build("names/plain.c", *flags, output="unit.o")
    copies = [f"unit{i}.o" for i in range(24)]
    for i, copy in enumerate(copies):
        run("objcopy", f"--prefix-symbols=copy{i}_", "unit.o", copy)
    library = build("-shared", *copies)
    assert library.stat().st_size > 16 << 20
    found = assert_agrees_with_llvm(library, code(library, "^copy.*_hidden"))
    assert all(f"copy{i}_{INLINED}" in found for i in range(len(copies)))


def split_off(*flags, name="prog"):
    """Builds a stripped program and NAME.debug. Returns the addresses of its inlining function."""
    program = build("names/plain.c", "-g", *flags, output=name)
    addresses = code(program, "^hidden")
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", name, f"{name}.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={name}.debug", name)
    return addresses


@pytest.mark.parametrize(
    "place, build_id_style",
    [
        ("prog.debug", "none"),
        (".debug/prog.debug", "sha1"),
        ("root/{folder}/prog.debug", "none"),
        ("root/.build-id/{id:.2}/{rest}.debug", "sha1"),
    ],
)
def test_a_separate_debug_file_is_used_unless_stale(place, build_id_style, monkeypatch):
    monkeypatch.setenv("BACKSTAY_DEBUG_DIRS", f"/nonexistent:{Path.cwd()}/root")
    flag = f"-Wl,--build-id={build_id_style}"
    addresses = split_off(flag)
    identity = build_id("prog") if "id" in place else ""
    place = place.format(folder=Path.cwd(), id=identity, rest=identity[2:])
    os.renames("prog.debug", place)
    assert INLINED in chains(locate("prog", addresses).places)

    split_off(flag, "-DSTEP=5", name="other")
    os.rename("other.debug", place)
    found = locate("prog", addresses)
    assert not any(found.places)
    assert "it is from another build of prog" in found.notes


@pytest.mark.parametrize("flags", [[], ["--dwarf-5"]])
def test_a_stale_dwz_file_is_not_used(flags):
    for name, step in (("prog", 3), ("other", 5)):
        shutil.copy(build("names/plain.c", "-g", f"-DSTEP={step}", output=name), "twin")
        run("dwz", *flags, "-m", f"{name}.shared", name, "twin")
    addresses = code("prog", "^hidden")
    good = locate("prog", addresses).places
    assert INLINED in chains(good)
    os.rename("other.shared", "prog.shared")
    found = locate("prog", addresses)
    assert [[p.line for p in c] for c in found.places] == [[c[0].line] for c in good]
    assert "prog.shared: it is from another build" in found.notes


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", [4, 5])
def test_a_stale_split_file_leaves_symbols_and_lines(compiler, version):
    flags = ["names/plain.c", "-c", f"-gdwarf-{version}", "-gsplit-dwarf"]
    program = build(build(*flags, output="unit.o", compiler=compiler).name)
    build(*flags, "-DSTEP=5", output="unit.o", compiler=compiler)
    found = locate(program, code(program, "^hidden"))
    assert set(chains(found.places)) == {"hidden"}
    assert any(chain[0].line for chain in found.places)
    assert "unit.dwo is from another build" in found.notes


def test_a_package_of_split_files_is_read_or_the_reason_is_true():
    program = build(
        build("names/plain.c", "-c", "-gdwarf-4", "-gsplit-dwarf", output="unit.o").name
    )
    addresses = code(program, "^hidden")
    run("dwp", "-o", "package", "unit.dwo")
    os.remove("unit.dwo")
    assert locate(program, addresses).notes.endswith("unit.dwo, which is missing\n")
    os.rename("package", "prog.dwp")
    found = locate(program, addresses)
    version = run("pkg-config", "--modversion", "libdw").stdout.strip()
    if float(version) >= 0.191:
        assert INLINED in chains(found.places) and not found.notes
    else:
        assert f"prog.dwp instead takes libdw 0.191, and this is {version}" in found.notes


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("linker", ["lld", "gold", "mold"])
@pytest.mark.parametrize("parts", [[3], [1, 2]], ids=["one unit", "two units"])
def test_folded_functions_have_the_inlined_calls_of_their_name(compiler, linker, parts):
    flags = ["-c", "-g", "-ffunction-sections", "-fno-asynchronous-unwind-tables"]
    flags += ["-fno-ipa-icf"] if compiler == "gcc" else []
    units = [
        build("names/twins.c", *flags, f"-DPART={part}", output=f"{part}.o", compiler=compiler)
        for part in parts
    ]
    program = build(*units, f"-fuse-ld={linker}", "-Wl,--icf=all")
    spans = functions(program)
    assert spans["lock"] == spans["try_lock"] == spans["release"]
    found = set(chains(locate(program, spans["lock"]).places))
    (name,) = {chain.split(";")[0] for chain in found}
    assert found - {name} == {f"{name};{name}_step"}


@pytest.fixture
def server(monkeypatch):
    """A debuginfod server that answers every request with served.debug. Yields the requests."""
    requests, served = [], Path("served.debug").absolute()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def translate_path(self, path):
            requests.append(path)
            return str(served)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as instance:
        threading.Thread(target=instance.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{instance.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(Path.cwd() / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield requests
        instance.shutdown()


def test_debuginfod_is_asked_only_for_what_is_not_here(server):
    addresses = split_off()
    assert INLINED in chains(locate("prog", addresses).places)
    assert server == []
    os.rename("prog.debug", "served.debug")
    found = locate("prog", addresses)
    assert INLINED in chains(found.places)
    assert "downloading prog" in found.notes
    assert server == [f"/buildid/{build_id('prog')}/debuginfo"]


def test_a_download_can_be_skipped(server, monkeypatch):
    addresses = split_off()
    os.rename("prog.debug", "served.debug")
    monkeypatch.setenv("LOCATE_SKIPS_DOWNLOADS", "1")
    found = locate("prog", addresses)
    assert not any(found.places)
    assert found.notes.count("\n") == 1


def test_a_download_of_another_build_is_not_used(server):
    addresses = split_off()
    os.remove("prog.debug")
    build("names/plain.c", "-g", "-DSTEP=5", output="served.debug")
    found = locate("prog", addresses)
    assert not any(found.places)
    assert "is from another build" in found.notes


@pytest.mark.parametrize("compiler, flags", [("g++", "-g"), ("clang++", "-g"), ("g++", "-g -gz")])
def test_damaged_files_neither_crash_nor_hang(compiler, flags):
    program = build("names/inlined.cc", *flags.split(), compiler=compiler)
    image = program.read_bytes()
    listing = run("readelf", "-SW", program).stdout
    parts = re.findall(r"\] \.\S*(?:debug|sym|str|plt)\S* +\w+ +\w+ (\w+) (\w+)", listing)
    parts = [(int(offset, 16), int(size, 16)) for offset, size in parts]
    headers = int.from_bytes(image[0x28:0x30], "little")
    parts += [(0, 64)] + [(headers, len(image) - headers)] * 3
    addresses = range(0x1000, code(program)[-1], 5)
    chance = random.Random(2)
    for _ in range(int(os.environ.get("BACKSTAY_MUTATIONS", 100))):
        damaged = bytearray(image)
        offset, size = chance.choice(parts)
        for _ in range(chance.choice([1, 4, 32])):
            damaged[offset + chance.randrange(size)] = chance.choice(
                [0, 255, chance.randrange(256)]
            )
        if chance.random() < 0.05:
            del damaged[chance.randrange(len(damaged)) :]
        Path("damaged").write_bytes(damaged)
        result = run(LOCATE, "elf", "damaged", input=as_input(addresses), status=None, timeout=20)
        assert result.returncode == 0 or result.stderr.startswith("cannot read damaged: ")
