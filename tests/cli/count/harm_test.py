"""A counted program does what it would, or is refused by name."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import BACKSTAY, backstay, build, folded, run
from support.counts import count, count_unchanged, needs_translator, program
from support.running import eventually

pytestmark = [needs_translator, pytest.mark.plain]


@pytest.mark.parametrize(
    "source, mode",
    [
        ("signals.c", "faults"),
        ("signals.c", "restarts"),
        ("signals.c", "strays"),
        ("signals.c", "blocked"),
        ("tasks.c", "introspect"),
        ("tasks.c", "confined"),
        ("generated.c", "with_alignment_check"),
        pytest.param("generated.c", "endlessly", marks=pytest.mark.plain),
    ],
)
def test_output_and_status_are_unchanged(source, mode):
    assert count_unchanged(program(source), mode).stdout


@pytest.mark.parametrize("flags", [[], ["--cache-sim=yes", "--branch-sim=yes"]])
def test_signals_at_any_instruction_change_neither_results_nor_counts(flags):
    def work(stacks):
        return stacks.weight(";work$"), stacks.weight(";work;mix$")

    path = program("signals.c")
    calm = work(count(path, "storm", 0))
    said = count_unchanged(path, "storm", 500, flags=flags).stderr
    ticks = int(re.search(r"ticks (\d+)", said)[1])
    assert work(folded()) == calm
    assert ticks > 20 and folded().weight(";on_tick;spin$") == 7 * ticks
    assert "may vary: signals" in said


@pytest.mark.parametrize("mode, number", [("crash", signal.SIGSEGV), ("killed", signal.SIGKILL)])
def test_a_crash_or_a_kill_keeps_the_counts(mode, number):
    assert count(program("signals.c"), mode, status=-number).weight(f";{mode};spin$") == 2001
    assert number.name in backstay("report", "--caveats").stdout


def test_scripts_pipes_and_the_variables_of_the_loader():
    Path("hello.c").write_text(
        '__attribute__((constructor)) void hello() { write(1, "hi\\n", 3); }'
    )
    library = build("hello.c", "-w", "-shared", "-fPIC", output="hello.so")
    Path("inner").write_text('#! /bin/sh -e \necho "$0" "$@" | tr a-z A-Z; exit 3\n')
    Path("outer").write_text("#!./inner one argument\n")
    Path("bare").write_text(
        f"trap '' SEGV INT; LD_PRELOAD={library} ./outer x; grep SigIgn /proc/$$/status"
    )
    for name in "inner", "outer", "bare":
        os.chmod(name, 0o755)
    result = count_unchanged("sh", "-c", "./bare | cut -c1-40 | head -3")
    assert result.stdout == "hi\nhi\n./INNER ONE ARGUMENT ./OUTER X\n"
    assert "incomplete" not in result.stderr
    assert backstay("count", "--", "./bare").stdout.startswith(result.stdout)


def test_the_executable_of_another_counted_process_is_its_program():
    script = "readlink /proc/$$/exe; cd /proc/$$; stat -Lc %s exe; /proc/$$/exe -c 'echo again'; :"
    assert count_unchanged("sh", "-c", script).stdout.endswith("again\n")


def test_a_deleted_program_finds_itself_or_is_refused():
    shutil.copy("/bin/sh", "gone")
    script = "rm gone; exec /proc/self/exe -c 'echo again'"
    result = backstay("count", "--", "./gone", "-c", script, status=None)
    if result.returncode:
        assert result.returncode == 125 and "a program that is deleted" in result.stderr
    else:
        assert result.stdout == "again\n"


def test_segments_keep_their_alignment():
    Path("wide.c").write_text(
        "_Alignas(1 << 21) char wide[1], *volatile at = wide;"
        "int main(void) { return (long)at % (1 << 21) != 0; }"
    )
    count(build("wide.c", "-fPIE", "-pie", output="wide"), flags=["--random-addresses"])


@pytest.mark.parametrize("flag", ["-v", "-d"])
def test_too_low_a_limit_on_memory_is_named(flag):
    result = run("sh", "-c", f'ulimit {flag} 900000; "$0" count echo ran', BACKSTAY, status=125)
    assert f"'ulimit {flag}' allows less" in result.stderr and not result.stdout


def test_the_program_outlives_backstay():
    script = "echo started; read line; /bin/echo $line >done"
    with subprocess.Popen(
        [BACKSTAY, "count", "--", "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as counter:
        counter.stdout.readline()
        counter.kill()
        counter.stdin.write(b"still here\n")
        counter.stdin.flush()
        eventually(lambda: Path("done").exists() and Path("done").read_text() == "still here\n")


def test_a_command_that_cannot_run_ends_as_in_a_shell_and_keeps_the_old_profile():
    count("true")
    before = Path("backstay.data").read_bytes()
    Path("text").touch()
    assert "command not found" in backstay("count", "--", "no-such-thing", status=127).stderr
    assert "Permission denied" in backstay("count", "--", "./text", status=126).stderr
    assert Path("backstay.data").read_bytes() == before


def old_program():
    Path("old.S").write_text(".globl _start; _start: mov $1, %eax; mov $5, %ebx; int $0x80\n")
    return build("old.S", "-m32", "-nostdlib", "-static", output="old")


def privileged_program():
    if os.geteuid() != 0 or os.statvfs(".").f_flag & os.ST_NOSUID:
        pytest.skip("only root can make a set-user-ID program, where that is allowed")
    path = Path(shutil.copy("/usr/bin/id", "other")).resolve()
    os.chown(path, 65534, -1)
    os.chmod(path, 0o4755)
    return path


@pytest.mark.parametrize(
    "make, cause", [(old_program, "32-bit"), (privileged_program, "set-user-ID")]
)
def test_what_cannot_be_counted_is_refused_or_as_a_child_left_alone(make, cause):
    path = make()
    refused = backstay("count", "--", path, status=125)
    assert cause in refused.stderr and not refused.stdout and not Path("backstay.data").exists()
    said = count_unchanged("sh", "-c", f"{path} 2>&1; echo $?").stderr
    if "Exec format" not in run("sh", "-c", str(path), status=None).stderr:
        assert re.search(f"incomplete: {path} is.* {cause}", said)
        assert "incomplete" in backstay("report", "--caveats").stdout


@pytest.mark.parametrize("mode, name", [("use_segment", "through GS"), ("old_call", "uses int at")])
def test_an_instruction_that_cannot_be_run_faithfully_is_named(mode, name):
    result = backstay("count", "--", program("tasks.c"), mode, status=125)
    assert name in result.stderr
    assert name in " ".join(backstay("report", "--caveats").stdout.split())


def test_children_that_run_on_make_the_count_incomplete():
    os.mkfifo("fifo")
    script = "(exec >/dev/null 2>&1; : >ready; read line <fifo) & until [ -e ready ]; do :; done"
    said = backstay("count", "--", "sh", "-c", script).stderr
    Path("fifo").write_text("\n")
    assert "incomplete: 1 thread(s) ran on" in said


@pytest.mark.parametrize(
    "option, words",
    [
        ("--dump-every-bb=100", "--dump-every-bb"),
        ("--collect-jumps=yes", "does not have Callgrind's --collect-jumps"),
        ("--tool=memcheck", "not for --tool=memcheck"),
        ("--cache-sim=maybe", "--cache-sim takes yes or no"),
        ("--D1=1000,3,64", "--D1 takes"),
        ("--cpu=z80", "--cpu takes"),
        ("--callgrind-out-file=out.%z", "has a % that"),
        ("--callgrind-out-file=/nowhere/out", "/nowhere/out"),
    ],
)
def test_a_bad_option_is_refused_by_name_before_the_run(option, words):
    result = backstay("count", option, "echo", "ran", status=125)
    assert words in result.stderr and not result.stdout
