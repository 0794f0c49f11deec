"""Commands that write, when the disk fills, a pipe closes, memory runs out or a signal comes.

With BACKSTAY_EVERY_ALLOCATION set, each allocation fails in turn, and not just some of them."""

import os
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import BACKSTAY, backstay, build
from support.profiles import Profile, Trace

FORMATS = "folded svg html pprof callgrind speedscope firefox chrome".split()
FILE_WRITERS = [f"export --format {name} -o out sampled" for name in FORMATS] + [
    "export --format chrome -o out traced",
    "diff --svg out sampled sampled",
    "merge sampled sampled -o out",
    "import folded -o out",
    "cfi pack prog -o out",
    "cfi pack --embed prog -o out",
    "cfi fix prog -o out",
]
PRINTERS = [
    "report sampled",
    "report --json --view top-down traced",
    "annotate parse sampled",
    "annotate --json parse sampled",
    "diff --json sampled sampled",
    "export --format folded sampled",
    "cfi dump prog",
    "cfi check --json prog",
    "cfi size prog",
    "cfi suggest prog main",
]
HELP = ["--help", "--version", "report --help"]


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    profile = Profile().totals(cpu_ms=9).add("main parse", 5).add("f", broken="bad return address")
    profile.add(["main", profile.frame("load", "read", file="a.c", line=3)]).save(
        folder / "sampled"
    )
    trace = Trace(timeline=True).count("main", 1, 5).count("main f", 2, 9).call("main", 1, 14)
    trace.save(folder / "traced")
    (folder / "folded").write_text("main;parse 5\nmain;load 2\n")
    (folder / "out").touch()
    (folder / "prog.c").write_text("int main(void) { return 0; }\n")
    build(str(folder / "prog.c"), output=folder / "prog")
    build("files/output_faults.c", "-shared", "-fPIC", output=folder / "faults.so")
    return folder


@pytest.fixture(autouse=True)
def old(scratch_folder, originals, request):
    """Copies the inputs. Gives what is in `out`: something that the command may replace."""
    shutil.copytree(originals, ".", dirs_exist_ok=True)
    command = request.node.callspec.params["command"] if hasattr(request.node, "callspec") else ""
    makes_profile = command.startswith(("merge", "import"))
    Path("out").write_bytes(Path("traced").read_bytes() if makes_profile else b"old")
    return Path("out").read_bytes()


def with_fault(command, **variables):
    environment = {**os.environ, "LD_PRELOAD": "./faults.so", **variables}
    return backstay(*command.split(), status=None, env=environment)


def assert_untouched(originals, old):
    assert sorted(os.listdir()) == sorted(os.listdir(originals))
    assert Path("out").read_bytes() == old


def take_output(old):
    """Gives what is in `out`, and puts the old file back."""
    written = Path("out").read_bytes()
    Path("out").write_bytes(old)
    Path("out.old").unlink(missing_ok=True)
    return written


def size_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def print_to(stream, command, **options):
    words = [BACKSTAY, *command.split()]
    return subprocess.run(words, stdout=stream, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize("command", FILE_WRITERS)
def test_a_disk_that_fills_is_an_error_and_keeps_the_old_file(originals, old, command):
    backstay(*command.split())
    size = len(take_output(old))
    for room in 0, size // 2, size - 1:
        result = backstay(*command.split(), status=2, preexec_fn=size_limit(room))
        assert re.search("cannot write .*: File too large", result.stderr)
        assert_untouched(originals, old)


@pytest.mark.parametrize("command", ["export -f svg sampled", "merge sampled", "import folded"])
def test_a_full_device_is_an_error(command):
    result = backstay(*command.split(), "-o", "/dev/full", status=2)
    assert "cannot write /dev/full: No space left on device" in result.stderr


@pytest.mark.parametrize("command", PRINTERS + HELP)
def test_a_full_standard_output_is_an_error(command):
    with open("/dev/full", "w") as full:
        result = print_to(full, command)
    assert result.returncode == 2
    assert result.stderr.count("cannot write standard output: No space left on device") == 1


@pytest.mark.plain
@pytest.mark.parametrize("command", PRINTERS)
def test_a_closed_pipe_ends_in_silence_or_with_its_signal_ignored_in_an_error(command):
    reading, writing = os.pipe()
    os.close(reading)
    killed, failed = (print_to(writing, command, restore_signals=each) for each in (True, False))
    os.close(writing)
    assert (killed.returncode, killed.stderr) == (-signal.SIGPIPE, "")
    assert failed.returncode == 2 and "cannot write standard output: Broken pipe" in failed.stderr


@pytest.mark.plain  # here and below: a sanitizer must be the first library, and has its own malloc
@pytest.mark.parametrize("command", FILE_WRITERS)
def test_a_signal_while_writing_leaves_nothing_behind(originals, old, command):
    for number in signal.SIGINT, signal.SIGKILL:
        assert with_fault(command, SIGNAL_IN_WRITE=str(int(number))).returncode == -number
        assert_untouched(originals, old)


@pytest.mark.plain
def test_a_file_system_without_nameless_files_will_do(originals, old):
    command = "export --format folded -o out sampled".split()
    environment = {**os.environ, "LD_PRELOAD": "./faults.so", "NO_NAMELESS_FILES": "1"}
    backstay(*command, env=environment, status=2, preexec_fn=size_limit(5))
    assert_untouched(originals, old)
    assert "refused O_TMPFILE" in backstay(*command, env=environment).stderr
    assert b"main;parse 5\n" in take_output(old)
    assert_untouched(originals, old)


def test_the_new_file_has_the_old_ones_permissions_or_the_umasks():
    os.chmod("out", 0o664)
    os.symlink("out", "link")
    longest = "n" * os.pathconf(".", "PC_NAME_MAX")
    for name in "link", longest:
        backstay("export", "--format", "folded", "-o", name, "sampled", umask=0o027)
    assert [os.stat(name).st_mode & 0o777 for name in ("out", longest)] == [0o664, 0o640]
    assert Path("link").is_symlink() and "main;parse 5" in Path("out").read_text()


@pytest.mark.plain
@pytest.mark.parametrize(
    "command", [c for c in FILE_WRITERS + PRINTERS if re.search("sampled|traced", c)]
)
def test_a_failed_allocation_is_an_error_or_changes_nothing(originals, old, command):
    sound = with_fault(command, FAIL_ALLOCATION="0")
    count = int(re.search(r"allocations: (\d+)", sound.stderr)[1])
    expected = sound.returncode, sound.stdout, take_output(old)
    stride = 1 if "BACKSTAY_EVERY_ALLOCATION" in os.environ else count // 12 + 1
    failures, wrong = 0, []
    for number in range(1, count + 1, stride):
        result = with_fault(command, FAIL_ALLOCATION=str(number))
        written = take_output(old)
        has_failed = result.returncode == 2 and result.stderr.startswith("backstay: ")
        failures += "out of memory" in result.stderr
        if has_failed and written in (old, expected[2]):
            assert_untouched(originals, old)
        elif (result.returncode, result.stdout, written) != expected:
            wrong.append((number, result.returncode, result.stderr))
    assert failures and not wrong, "\n".join(map(str, wrong))
