"""Telling formats apart, compressed or not, and naming those that are not read."""

import bz2
import gzip
import json
import lzma
import shlex
import shutil
import zlib
from pathlib import Path

import pytest
from support import BACKSTAY, backstay, folded, run
from support.importing import imported
from support.pprof_files import Pprof
from support.profiles import Profile


def as_pprof():
    file = Pprof("samples/count")
    return file.sample([file.location("f"), file.location("main")], 3).packed()


SAME = {
    "folded": b"main;f 3\n",
    "perf script": b"a 1 2.0: 3 cycles:\n\t1 f (/a)\n\t2 main (/a)\n",
    "callgrind": b"events: A\nfn=main\ncfn=f\ncalls=1 1\n1 3\nfn=f\n1 3\n",
    "pprof": as_pprof(),
}


@pytest.mark.parametrize("kind", SAME)
def test_each_format_may_be_gzipped_or_piped(kind):
    plain = SAME[kind]
    forms = [plain, gzip.compress(plain), gzip.compress(plain[:5]) + gzip.compress(plain[5:])]
    if kind != "pprof":
        forms += [
            plain.decode().replace("\n", "\r\n").encode(each) for each in ("utf-16", "utf-8-sig")
        ]
    for contents in forms:
        imported(contents)
        assert folded() == {"main;f": 3}
    Path("plain").write_bytes(plain)
    run("sh", "-c", 'gzip < plain | "$0" import - -o piped.data', BACKSTAY)
    assert folded("piped.data") == {"main;f": 3}


@pytest.mark.plain
@pytest.mark.parametrize(
    "start, filler",
    [(b"", b" " * 2**20 + b"\n"), (as_pprof(), b"x\0" * 2**19)],
    ids=["text", "pprof"],
)
def test_a_gzip_bomb_is_refused(start, filler):
    packer = zlib.compressobj(9, wbits=31)
    first = packer.compress(start) + packer.flush(zlib.Z_FULL_FLUSH)
    megabyte = packer.compress(filler) + packer.flush(zlib.Z_FULL_FLUSH)
    assert "more than 512 times its size" in imported(first + megabyte * 10000, status=2)


FOREIGN = [
    (gzip.compress(b"a 1\n" * 99)[:-3], "gzip is truncated"),
    (gzip.compress(b"a 1\n")[:-8] + bytes(8), "gzip is damaged"),
    (gzip.compress(gzip.compress(b"a 1\n")), "zcat"),
    (lzma.compress(b"a 1\n"), "xzcat"),
    (bz2.compress(b"a 1\n"), "bzcat"),
    (b"\x28\xb5\x2f\xfd\x04", "zstdcat"),
    (b"FLR\0\0\2\0\1", "Java Flight Recorder"),
    (b"gmon\1\0\0\0\0\0", "backstay trace"),
    (b"v 10400 3\nX ./prog\nI 1000 3e1\n", "heaptrack_print"),
    (b"desc: (none)\ncmd: ./prog\ntime_unit: i\nsnapshot=0\n", "Massif"),
    (b"heap profile: 1: 2 [3: 4] @ heap/1048576\n", "pprof -proto"),
    (b"#\n# Samples: 4K\n#\n# Overhead  Command\n  9.5% a\n", "'perf report'"),
    (b'[\n {"name": "a", "ph": "X"}]', "Chrome trace"),
    (b'{"a": 1}', "it is JSON"),
]


@pytest.mark.parametrize("contents, words", FOREIGN, ids=[words for _, words in FOREIGN])
def test_a_file_that_is_not_read_is_named(contents, words):
    assert words in imported(contents, status=2)


@pytest.mark.parametrize(
    "form, words",
    [
        ("speedscope", "speedscope"),
        ("firefox", "Firefox"),
        ("chrome", "Chrome"),
        ("svg", "picture"),
    ],
)
def test_our_other_exports_are_named(form, words):
    backstay("export", "--format", form, "-o", "out", Profile().add("main").save("first.data"))
    assert words in backstay("import", "out", status=2).stderr


def node(number, name, count, *children):
    return {
        "id": number,
        "callFrame": {"functionName": name},
        "hitCount": count,
        "children": children,
    }


SPEEDSCOPE = {
    "$schema": "https://www.speedscope.app/file-format-schema.json",
    "shared": {"frames": [{"name": "f"}, {"name": "main"}]},
    "profiles": [{"type": "sampled", "samples": [[1, 0]], "weights": [3]}],
}
CPU_PROFILE = {"nodes": [node(1, "(root)", 0, 2), node(2, "main", 0, 3), node(3, "f", 3)]}


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
@pytest.mark.parametrize("document", [SPEEDSCOPE, CPU_PROFILE], ids=["speedscope", "cpuprofile"])
def test_the_advised_conversion_works(document):
    command = imported(json.dumps(document), status=2).partition("with: ")[2]
    command = command.replace("FILE | backstay", f"input | {shlex.quote(str(BACKSTAY))}")
    run("sh", "-c", command)
    assert folded() == {"main;f": 3}
