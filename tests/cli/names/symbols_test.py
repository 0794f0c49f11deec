"""Names from symbol tables, PLTs, Go's table, the kernel and JIT maps."""

import os
import random
import re
from collections import defaultdict
from pathlib import Path

import pytest

from support import PROGRAMS, build, record, run
from support.names import chains, code, functions, locate


def names(path, addresses, kind="elf"):
    return chains(locate(path, addresses, kind).places)


def system_library(name):
    return Path(run("gcc", f"-print-file-name={name}").stdout.strip()).resolve()


def drop_section_headers(path):
    image = bytearray(path.read_bytes())
    image[0x28:0x30] = bytes(8)  # e_shoff
    image[0x3C:0x40] = bytes(4)  # e_shnum and e_shstrndx
    path.write_bytes(image)


def pieces(library):
    first = functions(library)["first"].start
    return [first + 16 * i + 15 for i in range(14)]


@pytest.mark.parametrize("flags", [[], ["-m32"]])
def test_a_symbol_covers_only_its_own_code(flags):
    library = build("names/symbols.S", "-shared", "-nostdlib", *flags)
    found = names(library, pieces(library))
    assert found[:5] == ["first", "first", "nested", "first", ""]
    assert found[11:] == ["untyped", "", "public"]
    if not flags:
        assert found[5:11] == ["unsized_with_cfi"] * 2 + [""] + ["unsized"] * 2 + [""]


@pytest.mark.parametrize("strip", [lambda path: run("strip", path), drop_section_headers])
def test_an_exported_symbol_is_not_stretched_over_stripped_ones(strip):
    library = build("names/symbols.S", "-shared", "-nostdlib")
    addresses = pieces(library)
    strip(library)
    assert names(library, addresses)[5:] == ["unsized_with_cfi"] * 2 + [""] * 6 + ["public"]


@pytest.mark.parametrize("with_debug_file", [True, False])
def test_libc_has_the_names_that_programs_call(with_debug_file):
    libc = system_library("libc.so.6")
    if not with_debug_file:
        run("objcopy", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", libc, "copy.so")
        libc = "copy.so"
    wanted = "malloc free clock_gettime __libc_start_main read fopen strtol raise _exit".split()
    table = re.findall(r"^(\w+) \w (\w+)@@", run("nm", "-D", libc).stdout, re.M)
    start = {name: int(address, 16) for address, name in table}
    found = locate(libc, [start[name] for name in wanted]).places
    assert [chain[0].function for chain in found] == wanted


def test_cxx_names_are_those_of_cxxfilt_without_parameters():
    library = system_library("libstdc++.so.6")
    aliases = {}
    table = re.findall(r"^(\w+) [TW] ([^@\n]+)", run("nm", "-D", library).stdout, re.M)
    plain = run("c++filt", "-p", "-i", input="\n".join(name for _, name in table)).stdout
    for (address, _), name in zip(table, plain.splitlines()):
        aliases.setdefault(int(address, 16), set()).add(name)
    addresses = sorted(aliases)
    assert len(addresses) > 1000
    for address, chain in zip(addresses, locate(library, addresses).places):
        assert chain[0].function in aliases[address]


LINKS = [
    "-fuse-ld=bfd",
    "-fuse-ld=bfd -no-pie -fno-pie -Wl,-z,now",
    "-fuse-ld=bfd -fcf-protection -Wl,-z,ibtplt",
    "-fuse-ld=gold",
    "-fuse-ld=lld",
    "-fuse-ld=lld -fcf-protection -Wl,-z,force-ibt",
]


@pytest.mark.parametrize("flags", LINKS)
def test_plt_stubs_are_named_as_objdump_names_them(flags):
    program = build("names/plain.c", *flags.split())
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", run("objdump", "-d", program).stdout, re.M)
    assert {"strlen@plt", "strtoul@plt"} <= {name for _, name in stubs}
    for offset in (0, 7):
        assert names(program, [int(at, 16) + offset for at, _ in stubs]) == [n for _, n in stubs]


@pytest.mark.parametrize("flags", LINKS[:1] + LINKS[2:])
def test_every_call_into_a_static_plt_has_its_indirect_function(flags):
    program = build("names/plain.c", "-static", *flags.split())
    listing = run("objdump", "-d", "--disassemble=main", program).stdout
    targets = [int(target, 16) for target in re.findall(r"call +([0-9a-f]+) ", listing)]
    assert [name for name in names(program, targets) if "@" in name] == ["strlen@plt"]


def test_molds_stubs_have_the_same_names_with_and_without_its_symbols_for_them():
    program = build("names/plain.c", "-fuse-ld=mold")
    stubs = re.findall(r"^(\w+) t (\w+)\$plt(?:got)?$", run("nm", program).stdout, re.M)
    assert {"strtoul", "__cxa_finalize"} <= {name for _, name in stubs}
    run("strip", "-o", "stripped", program)
    for path in (program, "stripped"):
        for offset in (0, 7):
            found = names(path, [int(at, 16) + offset for at, _ in stubs])
            assert found == [f"{name}@plt" for _, name in stubs]


def test_the_lazy_half_of_a_split_plt_is_named_too():
    program = build("names/plain.c", "-fcf-protection", "-Wl,-z,ibtplt,-z,lazy")
    listing = run("objdump", "-d", "-j", ".plt", program).stdout
    pushes = [int(at, 16) for at in re.findall(r"(\w+):.*push +\$", listing)]
    slots = re.findall(r"JUMP_SLOT +\w+ (\w+)", run("readelf", "-rW", program).stdout)
    assert slots and names(program, pushes) == [f"{name}@plt" for name in slots]


@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_a_stripped_go_program_keeps_its_names(mode):
    environment = {**os.environ, "GOFLAGS": "", "CGO_ENABLED": "0"}
    run(
        "go",
        "build",
        "-buildmode",
        mode,
        "-o",
        "prog",
        PROGRAMS / "names/names.go",
        env=environment,
    )
    run("strip", "-o", "stripped", "prog")
    spans = {n: s for n, s in functions("prog").items() if re.fullmatch(r"\w+\.\w+(\.abi0)?", n)}
    assert len(spans) > 500 and "main.cold" in spans
    expected = [name.removesuffix(".abi0") for name in spans]
    for program in ("prog", "stripped"):
        found = locate(program, [span[-1] for span in spans.values()]).places
        assert [chain[0].function for chain in found] == expected


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_names_keep_their_letters(flags):
    run("rustc", *flags, "-o", "prog", PROGRAMS / "names/letters.rs")
    starts = [span.start for name, span in functions("prog").items() if "letters" in name]
    method = "<letters::Maß as letters::Évalué>::é"
    assert {"letters::größe", "letters::大きさ𐐀", method} <= set(names("prog", starts))


@pytest.mark.parametrize("sections", [[".symtab"], [".strtab"], [".symtab", ".strtab"]])
def test_symbol_tables_may_be_compressed(sections):
    program = build("names/plain.c")
    addresses = code(program, "^hidden")
    run(
        "eu-elfcompress", "--force", "-t", "zlib", *[f"--name={name}" for name in sections], program
    )
    assert len(re.findall(r"TAB .* C ", run("readelf", "-SW", program).stdout)) == len(sections)
    assert set(names(program, addresses)) == {"hidden"}


def test_minidebuginfo_names_local_functions():
    program = build("names/plain.c")
    addresses = code(program, "^hidden")
    run("objcopy", "--only-keep-debug", program, "symbols")
    run("xz", "symbols")
    run("strip", program)
    assert set(names(program, addresses)) == {""}
    run("objcopy", "--add-section", ".gnu_debugdata=symbols.xz", program, "whole")
    assert set(names("whole", addresses)) == {"hidden"}
    os.truncate("symbols.xz", 200)
    run("objcopy", "--add-section", ".gnu_debugdata=symbols.xz", program, "cut")
    assert "MiniDebugInfo of cut: it is corrupt" in locate("cut", addresses).notes


def test_kernel_functions_are_named_if_their_addresses_are_shown():
    table = [line.split()[:3] for line in Path("/proc/kallsyms").read_text().splitlines()]
    address = next(int(at, 16) for at, _, name in table if name == "vfs_read")
    assert names("", [address + 1], "kernel") == ["vfs_read" if address else ""]


@pytest.mark.parametrize("seed", range(3))
def test_scattered_and_crowded_kernel_addresses_get_the_names_before_them(seed):
    symbols = defaultdict(set)
    for line in Path("/proc/kallsyms").read_text().splitlines():
        address, kind, name, *module = line.split()
        if kind in "tT" and "text" not in name and not module:
            symbols[int(address, 16)].add(name)
    if len(symbols) < 1000:
        pytest.skip("this user may not see the kernel's addresses")
    chance, starts = random.Random(seed), sorted(symbols)
    crowd = chance.randrange(len(starts) - 50)
    chosen = [starts[0], *chance.sample(starts, 200), *starts[crowd : crowd + 50] * 2]
    for address, name in zip(chosen, names("", chosen, "kernel"), strict=True):
        assert name in symbols[address]


def test_the_copy_of_the_kernels_names_is_private_and_holds_for_one_boot(monkeypatch):
    def share_in(function):
        return record("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3000").share(function)

    monkeypatch.setenv("XDG_CACHE_HOME", os.getcwd())
    if not share_in(r"_\[k\]") or "00000000 T vfs_read\n" in Path("/proc/kallsyms").read_text():
        pytest.skip("this user may not sample the kernel, or see its addresses")
    copy = Path("backstay/kernel-symbols")
    assert copy.stat().st_mode & 0o077 == 0
    copy.write_text(copy.read_text().replace(" ksys_read\n", " from_the_copy\n"))
    assert share_in("from_the_copy") > 0.3
    copy.write_text("0" + copy.read_text())
    assert share_in("ksys_read") > 0.3


def test_a_jit_map_is_read_however_it_was_saved():
    Path("map").write_bytes(
        b"\xef\xbb\xbf1000 10 first\r\n\r\n  0x1A00\t0X1f  Lazy:*f a.js:1 \r\n"
        b"nonsense\n-5 10 negative\n3000 10\nffffffffffffffff 10 wraps\n2000 8 x.cold@y"
    )
    found = names("map", [0x100F, 0x1010, 0x1A1E, 0x2000, 0x3000, 2**64 - 1], "jit")
    assert found == ["first", "", "Lazy:*f a.js:1", "x.cold@y", "", ""]


def test_later_jit_entries_replace_earlier_ones():
    chance = random.Random(1)
    entries = [(chance.randrange(2000), chance.randrange(40), f"f{i}") for i in range(200)]
    Path("map").write_text("".join(f"{at:x} {size:x} {name}\n" for at, size, name in entries))
    truth = {at + i: name for at, size, name in entries for i in range(size)}
    assert names("map", range(2100), "jit") == [truth.get(at, "") for at in range(2100)]


def test_a_jit_map_must_be_a_regular_file():
    Path("map").write_text("0 10 f\n")
    os.mkfifo("pipe")
    os.symlink("map", "link")
    assert [names(path, [1], "jit") for path in ("map", "pipe", "link")] == [["f"], [""], [""]]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_another_users_jit_map_is_refused():
    Path("map").write_text("0 10 f\n")
    os.chown("map", 12345, -1)
    assert locate("map", [1], "jit") == ([[]], "not using map: it belongs to another user\n")


def test_a_recording_has_inlined_calls_as_frames():
    stacks = record(build("names/plain.c", "-g"), "1000000000")
    assert stacks.share(r"^_start;__libc_start_main;.*;main;hidden(;|$)") > 0.8
    assert stacks.share(r";main;hidden;middle(;|$)") > 0
