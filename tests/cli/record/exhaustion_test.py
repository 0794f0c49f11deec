"""Files that are written to exhaust backstay are refused quickly, by a limit that has a name."""

import lzma
import os
import struct
import zlib
from pathlib import Path

import pytest
from support import BACKSTAY, build, folded, profiles, run
from support import perf_data as perf
from support.jit_dump import JitDump
from support.names import functions
from support.perf_data import USER_PART, PerfData
from support.profiles import Profile, Signed, encode

pytestmark = pytest.mark.plain  # the sanitizers reserve terabytes

NO_ROOM = "it holds too much for the 512 MiB of memory that 'ulimit -v' allows"
ZSTD_START = b"\x28\xb5\x2f\xfd\x00\x38"


def limits(megabytes=512):
    """Filling the memory must take a small part of the time, even on a slow machine."""
    return "prlimit", f"--as={megabytes << 20}", "--cpu=2"


def capped(*arguments, **options):
    """What backstay says, with little memory and CPU time."""
    return run(*limits(), BACKSTAY, *arguments, **options).stderr


def runs_of(byte, size):
    """Blocks of zstd, each of which gives 128 KiB of one byte."""
    return ((2**17 << 3 | 2).to_bytes(3, "little") + bytes([byte])) * (size >> 17)


def zstd_frame(*blocks):
    return ZSTD_START + b"".join(blocks) + b"\x01\0\0"


def literal(raw):
    return (len(raw) << 3).to_bytes(3, "little") + raw


def save_with_chunks(chunks):
    with Profile().add("main").save().open("ab") as file:
        file.write(chunks)


def one_long_record(kind, count):
    """Chunks that each have a record of 2 MiB of zeros."""
    start = literal(encode(kind) + encode(2**21))
    save_with_chunks(zstd_frame(start, runs_of(0, 2**21)) * count)


def many_samples():
    sample = encode(profiles.SAMPLE) + encode(6) + bytes(5) + encode(1)
    Path("records").write_bytes(sample * 2**19)
    run("zstd", "-q", "records")
    save_with_chunks(Path("records.zst").read_bytes() * 15)


def chain(profile, frame, depth):
    profile.record(profiles.NODES, 0, profile.step_to(profiles.NODES, frame), "\0" * (depth - 2))
    return profile.number(profiles.THREAD, *profiles.MAIN_THREAD)


def deep_inlining():
    profile = Profile()
    thread = chain(profile, profile.frame(*["f"] * 1024), 2**16)
    profile.record(profiles.SAMPLE, Signed(0), 0, thread, 0, 0, 1)
    profile.save()


def one_stack_in_many_threads():
    profile = Profile()
    chain(profile, profile.frame("f"), 2**16)
    for tid in range(1000):
        thread = profile.number(profiles.THREAD, 1, tid, "", "")
        profile.record(profiles.SAMPLE, Signed(0), 0, thread, 0, 0, 1)
    profile.save()


def code_that_keeps_changing():
    profile = Profile()
    old, new = profile.frame("old"), profile.frame("new")
    thread = chain(profile, old, 2**18)
    profile.record(profiles.SUCCESSION, old, 1000, new)
    for step in [1, -1] * 100:
        profile.record(profiles.SAMPLE, Signed(step), 0, thread, 0, 0, 1)
    Path("records").write_bytes(profile.chunks[0])
    run("zstd", "-q", "records")
    header = Profile().save().read_bytes()[:20]
    Path("backstay.data").write_bytes(header + Path("records.zst").read_bytes())


def one_long_name_in_many_binaries():
    profile = Profile().add("main")
    name = "f" * 2**16
    for number in range(3000):
        profile.frame(name, binary=str(number))
    profile.save()


@pytest.mark.parametrize(
    "make, complaint",
    [
        (lambda: one_long_record(99, 1000), "more than 64 MiB plus 1024 times its size"),
        (lambda: one_long_record(profiles.NODES, 30), NO_ROOM),
        (many_samples, NO_ROOM),
        (deep_inlining, "with its stacks unfolded: " + NO_ROOM),
        (one_stack_in_many_threads, "with its stacks unfolded: " + NO_ROOM),
        (code_that_keeps_changing, "its generated code changes too often: more than 4194304"),
        (one_long_name_in_many_binaries, NO_ROOM),
        (lambda: Profile().add(["f" * 70000]).save(), "a text of more than 65536 bytes"),
        (lambda: Profile(metrics=["m"] * 2**16).save(), "more than 65535 metrics"),
        (lambda: Profile().add("f", 2**63).add("g", 2**63).save(), "weights of samples add up"),
    ],
    ids=range(10),
)
def test_a_profile(make, complaint):
    make()
    assert complaint in capped("report", status=2)


@pytest.mark.parametrize(
    "command",
    ["export -f html", "annotate f", "diff good backstay.data", "merge -o sum good backstay.data"],
)
def test_every_command_refuses_such_a_profile(command):
    Profile().add("f").save("good")
    deep_inlining()
    assert NO_ROOM in capped(*command.split(), status=2)


def test_a_profile_is_read_only_up_to_its_damage():
    os.truncate(Profile().add("main").save(), 2**40)
    assert "is damaged" in capped("export", "-f", "folded")


@pytest.mark.parametrize(
    "source, megabytes, complaint",
    [
        ("tr '\\0' a < /dev/zero", 1024, "line 1: it is longer than 128 MiB"),
        ("yes 'a 1'", 512, NO_ROOM),
    ],
)
def test_endless_folded_stacks(source, megabytes, complaint):
    command = "sh", "-c", f'{source} | "$@"', "-", *limits(megabytes), BACKSTAY, "import", "-"
    assert complaint in run(*command, status=2).stderr


def compressed(records):
    Path("records").write_bytes(records)
    run("zstd", "-q", "records")
    data, packed = PerfData(), Path("records.zst").read_bytes()
    for at in range(0, len(packed), 60000):
        data.add(perf.COMPRESSED, packed[at : at + 60000])
    return data


def inheritance():
    data = PerfData()
    for number in range(4096):
        data.map("//anon", number << 16, 1)
    for child in range(1, 9000):
        data.fork(child)
    return data


@pytest.mark.parametrize(
    "make, complaint",
    [
        (
            lambda: PerfData().add(perf.COMPRESSED, ZSTD_START + runs_of(0x7F, 15 << 27)),
            "more than 64 MiB plus 8192 times its size",
        ),
        (
            lambda: compressed(PerfData().item(perf.ROUND) * 2**20),
            "more than 65536 records plus one for each of its bytes",
        ),
        (inheritance, NO_ROOM),
    ],
    ids=range(3),
)
def test_a_perf_data(make, complaint):
    assert complaint in capped("import", make().save(), status=2)


def test_a_line_without_end_in_a_map():
    Path("perf-1.map").write_text("1000 100 compiled\n")
    os.truncate("perf-1.map", 2**30)
    locate = [*limits(), BACKSTAY.parent / "tests/locate"]
    result = run(*locate, "jit", "perf-1.map", input="1000\n")
    assert "it has a line of more than 64 MiB" in result.stderr
    assert result.stdout == "\n"


def test_a_huge_jitdump():
    Path("jit-1.dump").write_bytes(bytes(JitDump().load("f", 0x1000, 16)))
    os.truncate("jit-1.dump", 2**40)
    data = PerfData().map("jit-1.dump", 0x9000, 1, inode=os.stat("jit-1.dump").st_ino)
    data.map("//anon", 0x1000, 16).sample([USER_PART, 0x1000])
    assert "not using jit-1.dump: it is larger than 1 GB" in capped("import", data.save())


def program_with(assembly, name="main"):
    """A program of one function, between the labels .Lstart and .Lend, and more sections."""
    Path("prog.s").write_text(
        f".globl {name}; .type {name}, %function; {name}: .Lstart: .zero 16; .Lend:\n"
        f".size {name}, 16\n{assembly}\n"
    )
    return build("prog.s", "-nostdlib", "-static", f"-Wl,-e,{name},--build-id,-z,noexecstack")


def naming(program, name="main"):
    """What backstay says when it names a sample in the function, which must keep its name."""
    data = PerfData().map_program(program).sample([USER_PART, functions(program)[name].start])
    said = capped("import", data.save())
    assert [stack.split(";")[1:] for stack in folded()] == [[name]]
    return said


def add_section(program, name, contents, flags=0):
    Path("section").write_bytes(contents)
    run("objcopy", "--add-section", f".placeholder.{name[1:]}=section", program)
    image = bytearray(program.read_bytes())
    (table,), (count,) = struct.unpack_from("<Q", image, 40), struct.unpack_from("<H", image, 60)
    for header in range(table, table + 64 * count, 64):
        if struct.unpack_from("<Q", image, header + 32)[0] == len(contents):
            text = struct.unpack_from("<I", image, header)[0] + len(".placeholder")
            struct.pack_into("<IIQ", image, header, text, 1, flags)
    program.write_bytes(image)


@pytest.mark.parametrize(
    "name, header, flags",
    [
        (".debug_info", struct.pack("<IIQQ", 2, 0, 2**31, 1), 0x800),
        (".debug_info", struct.pack("<IIQQ", 1, 0, 2**31, 1), 0x800),
        (".zdebug_info", b"ZLIB" + struct.pack(">Q", 2**31), 0),
    ],
    ids=["zstd", "zlib", "zlib-gnu"],
)
def test_a_compressed_section(name, header, flags):
    program = program_with("")
    add_section(program, name, header + zstd_frame(runs_of(0, 2**31)), flags)
    complaint = f"{name}: it claims to decompress to {2**31} bytes, more than 32 MiB plus 200 times"
    assert complaint in naming(program)
    for command in "check", "dump":
        assert complaint in capped("cfi", command, program, status=2)


def test_a_section_over_the_headers_gets_no_other_unpacked_twice():
    """libdw would unpack the inner layer, if the headers lost backstay's changes."""

    def packed(contents):
        return struct.pack("<IIQQ", 1, 0, len(contents), 1) + zlib.compress(contents, 1)

    program = program_with(unit_with(""))
    run("objcopy", "--remove-section=.debug_abbrev", program)
    image = bytearray(program.read_bytes())
    (table,), (count, names) = struct.unpack_from("<Q", image, 40), struct.unpack(
        "<HH", image[60:64]
    )
    headers = image[table : table + 64 * count]
    first_name = len(image) - struct.unpack_from("<Q", headers, 64 * names + 24)[0]
    image += b".debug_abbrev\0.debug_str\0"
    struct.pack_into("<Q", headers, 64 * names + 32, first_name + 25)
    for name, contents, more in (0, packed(bytes(200 << 20)), 0), (14, b"\0", 3 * 4096):
        image += bytes(-len(image) % 8)
        contents = packed(contents)
        place = len(image), len(contents) + more
        headers += struct.pack("<IIQQQQIIQQ", first_name + name, 1, 0x800, 0, *place, 0, 0, 8, 0)
        image += contents
    image += bytes(-len(image) % 4096)
    struct.pack_into("<Q", image, 40, len(image))
    struct.pack_into("<H", image, 60, count + 2)
    program.write_bytes(image + headers.ljust(4 * 4096, b"\0"))

    data = PerfData().map_program(program).sample([USER_PART, functions(program)["main"].start])
    said = run("time", "--format=%M", BACKSTAY, "import", data.save()).stderr
    assert int(said.split()[-1]) < 100_000, "kilobytes"


def test_mini_debug_info():
    program = program_with("")
    add_section(program, ".gnu_debugdata", lzma.compress(bytes(36 << 20), preset=0))
    assert "it decompresses to more than 32 MiB plus 200 times its size" in naming(program)


def unit_with(entries, root="", root_attributes=""):
    """DWARF 4 for main. Entries of kind 3 are calls that cover it; of kind 4, the first ranges."""
    return f"""
        .section .debug_abbrev
        .byte 1, 0x11, 1, 0x11, 1, 0x12, 1, {root_attributes} 0, 0
        .byte 2, 0x2e, 1, 0x11, 1, 0x12, 1, 0, 0
        .byte 3, 0x1d, 1, 0x11, 1, 0x12, 1, 3, 8, 0, 0
        .byte 4, 0x1d, 0, 0x55, 0x17, 0, 0, 0
        .section .debug_info
        .long 2f - 1f; 1: .short 4; .long 0; .byte 8
        .byte 1; .quad .Lstart, .Lend; {root}
        .byte 2; .quad .Lstart, .Lend
        {entries}
        .byte 0, 0; 2:
    """


CALL = '.byte 3; .quad .Lstart, .Lend; .asciz "f"'
SHARED_RANGES = ".section .debug_ranges; .rept 4000; .quad 0, 1; .endr; .quad 0, 0"
LONG_LINES = """
    .section .debug_line
    .long 2f - 1f; 1: .short 4; .long 3f - 4f; 4: .byte 1, 1, 1, -5, 14, 1, 0, 0; 3:
    .fill 1 << 23, 1, 30; 2:
"""


@pytest.mark.parametrize(
    "assembly, complaint",
    [
        (unit_with(f".rept 5000; {CALL}; .endr; .zero 5000"), "nest more than 4096 deep"),
        (unit_with(f".rept 5000; {CALL}; .byte 0; .endr"), "nest more than 4096 deep"),
        (
            unit_with(".rept 20000; .byte 4; .long 0; .endr") + SHARED_RANGES,
            "more than 8388608 ranges of code",
        ),
        (unit_with("", ".long 0", "0x10, 0x17,") + LONG_LINES, NO_ROOM),
        (unit_with("", '.asciz "pipe.dwo"', "0xb0, 0x42, 8,"), "pipe.dwo is not a regular file"),
    ],
    ids=["nested", "overlapping", "ranges", "lines", "pipe"],
)
def test_dwarf(assembly, complaint):
    os.mkfifo("pipe.dwo")
    said = naming(program_with(assembly))
    assert "not using the debug information in" in said and complaint in said


def test_a_symbol_that_takes_for_ever_to_demangle():
    name = "_RNvMINvC1a1bFGzzzzzzzzz_EuEu1f"
    naming(program_with("", name), name)
