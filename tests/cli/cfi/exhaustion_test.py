"""Small files that stand for vast work. Each command must finish or refuse within its limits."""

import struct
from pathlib import Path

import pytest
from support import BACKSTAY, run

pytestmark = pytest.mark.plain  # a sanitizer needs more address space than the limit gives

TEXT, TEXT_SIZE, FRAMES, INDEX = 0x1000, 0x4000, 0x10000, 0x8000000
MANY = 20000
PROGBITS, STRTAB = 1, 3
ALLOC, CODE = 2, 6
LOAD, GNU_EH_FRAME = 1, 0x6474E550
ADVANCE, REMEMBER = b"\x41", b"\x0a"
COMMANDS = [
    ("dump",),
    ("check",),
    ("fix", "-o", "out"),
    ("pack", "--infer", "--embed", "-o", "out"),
    ("size",),
]


def limited(*arguments):
    """Its result, with 2 s of CPU and 1 GB. The output may be large, and is of no interest."""
    limits = "prlimit", "--cpu=2", "--as=1000000000"
    result = run(
        "sh", "-c", '"$@" >/dev/null', "-", *limits, BACKSTAY, "cfi", *arguments, status=None
    )
    assert result.returncode in (0, 1, 2) and "out of memory" not in result.stderr, arguments
    return result


def assert_refused(cause, commands=COMMANDS):
    for command in commands:
        result = limited(*command, "file")
        assert result.returncode == 2 and cause in result.stderr, (command, result.stderr)


def assert_finished(commands=COMMANDS):
    for command in commands:
        result = limited(*command, "file")
        assert result.returncode < 2, (command, result.stderr)


def uleb(number):
    return bytes([number & 127 | 128]) + uleb(number >> 7) if number > 127 else bytes([number])


def write_elf(sections, kind=3, is_sectionless=False, copies=1):
    """Sections are (name, type, flags, address, bytes). The last one's headers are repeated."""
    text = (".text", PROGBITS, CODE, TEXT, b"\xc3" * TEXT_SIZE)
    sections = [text, *sections]
    names = b"\0.shstrtab\0" + b"".join(section[0].encode() + b"\0" for section in sections)
    start = 64 + 56 * (len(sections) + copies + 1)
    body, segments = names, []
    headers = [bytes(64), struct.pack("<IIQQQQ24x", 1, STRTAB, 0, 0, start, len(names))]
    for name, type, flags, address, contents in sections:
        place, size = start + len(body), len(contents)
        number = names.index(b"\0%s\0" % name.encode()) + 1
        headers.append(struct.pack("<IIQQQQI20x", number, type, flags, address, place, size, 1))
        for role in [GNU_EH_FRAME] * (address == INDEX) + [LOAD] * bool(flags & ALLOC):
            access = 5 if flags == CODE else 4
            segments.append(struct.pack("<IIQQ8xQQ8x", role, access, place, address, size, size))
        body += contents
    headers = [] if is_sectionless else headers + headers[-1:] * (copies - 1)
    segments = segments + segments[-1:] * (copies - 1) if is_sectionless else segments
    places = 64, start + len(body) if headers else 0
    counts = 56, len(segments), 64, len(headers), bool(headers)
    header = b"\x7fELF\2\1\1" + struct.pack("<9xHHI8xQQ4x6H", kind, 62, 1, *places, 64, *counts)
    image = (header + b"".join(segments)).ljust(start, b"\0") + body + b"".join(headers)
    Path("file").write_bytes(image)


def entry(body):
    return struct.pack("<I", len(body)) + body


def cie(instructions=b"", letters=b"zR", mark=0):
    """Its FDEs have addresses that count from .text."""
    head = struct.pack("<iB", mark, 1) + letters + b"\0\x01\x78\x10\x01\x23"
    return entry(head + b"\x0c\x07\x08\x90\x01" + instructions)


def frames(common, functions, is_debug=False):
    """One CIE, and FDEs of (start, size, instructions). Returns them and the FDEs' offsets."""
    contents, offsets = bytearray(common), []
    for start, size, instructions in functions:
        offsets.append(len(contents))
        pointer = 0 if is_debug else len(contents) + 4
        contents += entry(struct.pack("<IIIx", pointer, start, size) + instructions)
    return bytes(contents), offsets


def eh_frame(contents):
    return ".eh_frame", PROGBITS, ALLOC, FRAMES, contents


def index(pairs):
    head = struct.pack("<4BII", 1, 3, 3, 0x3B, FRAMES, len(pairs))
    table = (struct.pack("<ii", TEXT + start - INDEX, FRAMES + at - INDEX) for start, at in pairs)
    return ".eh_frame_hdr", PROGBITS, ALLOC, INDEX, head + b"".join(table)


def small_functions(step=1):
    return [(start, 1, b"") for start in range(0, TEXT_SIZE, step)]


def test_the_files_of_these_tests_are_sound_without_their_excess():
    contents, offsets = frames(cie(), small_functions(1024))
    write_elf([eh_frame(contents), index(list(zip(range(0, TEXT_SIZE, 1024), offsets)))])
    assert_finished()
    rows = run(BACKSTAY, "cfi", "dump", "file").stdout.splitlines()
    assert len(rows) == 16 and rows[1] == "0x1400 0x1401 cfa=rsp+8 ra=[cfa-8]"


def test_a_long_cie_that_many_functions_share():
    write_elf([eh_frame(frames(cie(bytes(500000)), small_functions())[0])])
    assert_refused("over 16 times its size")


def test_a_long_augmentation_that_many_functions_share():
    contents, offsets = frames(cie(letters=b"zR" + b"S" * 500000), small_functions())
    write_elf([eh_frame(contents), index(list(enumerate(offsets)))])
    assert_refused("more than 256 bytes", [COMMANDS[0], COMMANDS[2]])


def test_a_long_expression_in_many_rows():
    expression = b"\x16\x03" + uleb(500000) + b"\x96" * 500000
    write_elf([eh_frame(frames(cie(), [(0, TEXT_SIZE, expression + ADVANCE * MANY)])[0])])
    assert_refused("over 16 times its size")


def test_deeply_remembered_states():
    write_elf([eh_frame(frames(cie(), [(0, 9, REMEMBER * 1000000)])[0])])
    assert_refused("remembered states", [COMMANDS[0], COMMANDS[4]])
    assert_finished([COMMANDS[1]])


def test_an_index_that_lists_one_long_fde_many_times():
    contents, [offset] = frames(cie(), [(0, TEXT_SIZE, bytes(500000))])
    write_elf([eh_frame(contents), index([(start, offset) for start in range(TEXT_SIZE)])])
    assert_refused("over 16 times its size")


def test_an_index_that_points_at_a_long_run_of_terminators():
    write_elf([eh_frame(bytes(1000000)), index([(start, 0) for start in range(TEXT_SIZE)])])
    assert_refused("is no FDE", [COMMANDS[0], COMMANDS[2]])


def test_an_index_with_a_long_run_of_empty_fdes():
    contents, offsets = frames(cie(), [(0, 1, b""), (0, 0, b"")])
    write_elf([eh_frame(contents), index([(0, offsets[0])] + [(0, offsets[1])] * MANY)])
    assert_finished()


def test_a_long_fde_that_shows_through_many_gaps():
    under, _ = frames(cie(mark=-1), [(0, TEXT_SIZE, bytes(500000))], is_debug=True)
    over, _ = frames(cie(), small_functions(2))
    write_elf([eh_frame(over), (".debug_frame", PROGBITS, 0, 0, under)])
    assert_refused("over 16 times its size")


@pytest.mark.parametrize(
    "contents, copies", [(cie(b"\0\0") * 40000, 1), (bytes(500000), 2000)], ids=["cies", "segments"]
)
def test_a_search_for_eh_frame_through_many(contents, copies):
    write_elf([eh_frame(contents)], is_sectionless=True, copies=copies)
    assert_refused("missing or empty", [COMMANDS[0]])


@pytest.mark.parametrize("row_start", [0, 1], ids=["rows", "empty rows"])
def test_sframe_whose_rows_repeat_for_gigabytes(row_start):
    head = struct.pack("<HBBBbbB5I", 0xDEE2, 2, 0, 3, 0, -8, 0, 1, 1, 3, 0, 20)
    function = struct.pack("<i3IBB2x", TEXT - FRAMES, 0xFFFFFFFF, 0, 1, 0x10, 1)
    write_elf([(".sframe", PROGBITS, ALLOC, FRAMES, head + function + bytes([row_start, 3, 8]))])
    assert_refused("more rows than its file has bytes", COMMANDS[:2])


def test_an_object_whose_sections_overlap():
    write_elf([(".data", PROGBITS, ALLOC, 0, bytes(500000))], kind=1, copies=MANY)
    assert_refused("larger than the file", COMMANDS[:2])


def test_an_archive_that_includes_others_many_times():
    def member(name):
        return b"%-48s%-10d`\n" % (name, 0)

    Path("a").write_bytes(b"!<arch>\n" + member(b"a.o/") * MANY)
    names = b"%-48s%-10d`\n" % (b"//", 8) + b"a/\n./a/\n"
    Path("file").write_bytes(b"!<thin>\n" + names + (member(b"/0:8") + member(b"/3:8")) * MANY)
    assert_refused("limit of 100000 members", COMMANDS[:2])


def write_table(extent, arrays):
    """A packed table of (count, widths, bytes), with a page for each byte of code."""
    table = b"BSTB\1" + struct.pack("<HBB", 62, 0, 0) + uleb(TEXT) + uleb(extent)
    table += b"".join(uleb(count) + bytes(widths) for count, widths, _ in arrays)
    table += b"".join(contents for _, _, contents in arrays)
    checksum = len(table)
    for (word,) in struct.iter_unpack("<Q", table + bytes(-len(table) % 8)):
        checksum = (checksum ^ word) * 0x9E3779B97F4A7C15 % 2**64
        checksum ^= checksum >> 32
    Path("file").write_bytes(table + struct.pack("<Q", checksum))


def table_arrays(rows, expression_size):
    """Rows of one byte, which all have the same expression for their CFA."""
    spelling = b"\4" + uleb(expression_size) + b"\x96" * expression_size
    return [
        (rows + 2, [16], struct.pack(f"<{rows + 2}H", *range(rows + 2))),
        (rows + 1, [1, 0], bytes(rows // 8 + 1)),
        (1, [0, 1, 0], b"\1"),
        (1, [0, 0, 0], b""),
        (0, [4], b""),
        (0, [0], b""),
        (1, [0, 0, 0], b""),
        (1, [0, 0, 0, 0], b""),
        (0, [0, 0], b""),
        (1, [2, 8, 8, 0], b"\2\0\0"),
        (len(spelling), [8], spelling),
    ]


def test_a_packed_table_with_a_long_expression_in_many_rows():
    write_table(MANY, table_arrays(MANY, 1))
    assert run(BACKSTAY, "cfi", "dump", "file").stdout.count("cfa=expr(nop)") == MANY
    write_table(MANY, table_arrays(MANY, 100000))
    assert_refused("over 256 times its size", COMMANDS[:1])


@pytest.mark.parametrize("array", [0, 1, 10], ids=["pages", "entries", "spellings"])
def test_a_packed_table_with_a_huge_count(array):
    arrays = table_arrays(8, 1)
    arrays[array] = (2**32 - 2, *arrays[array][1:])
    write_table(8, arrays)
    assert_refused("truncated", COMMANDS[:1])
