"""A file that backstay says it wrote is there, and no other file is lost to it."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import BACKSTAY, backstay, run
from support.profiles import Profile
from support.running import eventually, recording, report

both_runners = pytest.mark.parametrize("verb", ["record", "trace"])
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as two users")
OTHER_USER = 65534
PROFILE_WRITERS = [
    "record -o out touch ran",
    "trace -o out touch ran",
    "import folded -o out",
    "merge sampled -o out",
]
EXPORTERS = ["export -f folded sampled -o out", "diff sampled sampled --svg out"]
AWAIT = "echo $$; until [ -e enough ]; do sleep 0.02; done"


@pytest.fixture
def inputs():
    Profile().add("main").save("sampled")
    Path("folded").write_text("main 1\n")


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def assert_refused(command, cause):
    before = contents()
    status = 125 if command.startswith(("record", "trace")) else 2
    assert cause in backstay(*command.split(), status=status).stderr
    assert contents() == before


def command_in(*path):
    result = report(*path)
    assert result["trust"]["is_finished"] and not result["trust"]["damage"]
    return result["recording"]["command"]


def mode(path):
    return os.stat(path).st_mode & 0o777


@pytest.mark.parametrize("command", PROFILE_WRITERS)
def test_a_profile_replaces_only_a_profile_also_as_old(inputs, command):
    Path("out").write_text("int main;\n")
    assert_refused(command, "will not replace out: it is not a profile")
    os.rename("out", "out.old")
    shutil.copy("sampled", "out")
    assert_refused(command, "will not replace out.old: it is not a profile")
    Path("out").write_text("")
    backstay(*command.split())
    assert command_in("out") and Path("out.old").read_text() == "int main;\n"


@pytest.mark.parametrize("command", PROFILE_WRITERS)
def test_profiles_are_private(inputs, command):
    shutil.copy("sampled", "out")
    os.chmod("out", 0o644)
    backstay(*command.split(), umask=0)
    assert (mode("out"), mode("out.old")) == (0o600, 0o600)


def give_away(path, permissions):
    os.chown(path, OTHER_USER, OTHER_USER)
    os.chmod(path, permissions)


def without_file_privileges(command, **options):
    limit = "--bounding-set=-dac_override,-dac_read_search,-fowner"
    return run("setpriv", limit, "--inh-caps=-all", BACKSTAY, *command.split(), **options)


@needs_root
def test_another_users_files_of_the_usual_names_are_replaced():
    for word in "first", "second":
        backstay("record", "--html", "backstay.html", "true", word)
    for name in os.listdir():
        give_away(name, 0o600)
    without_file_privileges("record --html backstay.html true third")
    assert (command_in("backstay.data.old"), command_in()) == ("true second", "true third")
    assert "true third" in Path("backstay.html").read_text()


@needs_root
@pytest.mark.parametrize(
    "name, permissions, output",
    [("out", 0o600, "out"), ("backstay.data", 0o640, "backstay.data"), ("out", 0o600, "link")],
)
def test_other_unreadable_files_are_refused(name, permissions, output):
    Path(name).write_text("precious")
    give_away(name, permissions)
    if output == "link":
        os.symlink(name, output := "backstay.data")
    said = without_file_privileges(f"record -o {output} true", status=125).stderr
    assert "which cannot be read" in said and Path(name).read_text() == "precious"


@needs_root
def test_another_users_profile_in_a_sticky_folder_is_refused_beforehand(inputs):
    os.chmod(".", 0o1777)
    os.chmod("sampled", 0o644)
    shutil.copy(BACKSTAY, "backstay")
    user = ["setpriv", f"--reuid={OTHER_USER}", f"--regid={OTHER_USER}", "--clear-groups"]
    said = run(*user, "./backstay", "record", "-o", "sampled", "touch", "ran", status=125).stderr
    assert "it is another user's" in said and not Path("ran").exists()


@needs_root
@both_runners
def test_a_profile_that_cannot_get_its_name_goes_elsewhere(inputs, verb):
    give_away(".", 0o1777)
    give_away("sampled", 0o644)
    said = without_file_privileges(f"{verb} -o sampled true RUN", status=125).stderr
    assert command_in(re.search(r"the profile is in (\S+) instead", said)[1]) == "true RUN"
    assert command_in("sampled") == "prog"


def test_a_page_replaces_only_a_page_and_is_private(inputs):
    Path("out").write_text("<!doctype html>\n<title>backstay</title>\n")
    assert_refused("record --html out touch ran", "it is not a page")
    assert_refused("record --html sampled touch ran", "it is not a page")
    for command in "export -f html -o out sampled", "record --html out true":
        os.chmod("out", 0o644)
        backstay(*command.split(), umask=0)
        assert mode("out") == 0o600


@pytest.mark.parametrize("command", EXPORTERS + ["cfi pack /bin/true -o out"])
def test_an_export_replaces_no_profile_or_binary(inputs, command):
    for original, cause in ("sampled", "it is a profile"), ("/bin/true", "it is a binary"):
        shutil.copy(original, "out")
        assert_refused(command, cause)


def test_a_fixed_copy_replaces_no_profile(inputs):
    assert_refused("cfi fix /bin/true -o sampled", "it is a profile")


def test_the_only_compressed_file_that_an_export_replaces_is_an_export(inputs):
    run("tar", "czf", "out", "folded")
    assert_refused("export -f pprof sampled -o out", "it is a binary")
    os.remove("out")
    for name in "pprof", "folded":
        backstay("export", "-f", name, "sampled", "-o", "out")
    assert Path("out").read_text() == "main 1\n"


def test_the_file_of_the_programs_output_is_refused():
    result = run("sh", "-c", '"$0" record -o out echo precious > out', BACKSTAY, status=125)
    assert "the program's output goes there" in result.stderr


@pytest.mark.parametrize(
    "path, redirection",
    [("/dev/stdout", ">>"), ("/dev/stdout", ">"), ("/dev/stderr", "2>"), ("/dev/fd/7", "7>>")],
)
def test_a_descriptor_is_written_where_it_stands(inputs, path, redirection):
    fd = redirection.rstrip(">") or 1
    steps = f'echo first >&{fd}; "$0" export -f folded sampled -o {path}; echo last >&{fd}'
    run("sh", "-c", f"{{ {steps}; }} {redirection} log", BACKSTAY)
    assert Path("log").read_text() == "first\nmain 1\nlast\n"


def test_a_recording_can_go_to_streams():
    script = '"$0" record -o /dev/fd/3 --html /dev/stdout true RUN 3>profile | cat >page'
    run("sh", "-c", script, BACKSTAY)
    assert command_in("profile") == "true RUN" and "true RUN" in Path("page").read_text()
    assert sorted(os.listdir()) == ["page", "profile"]


def test_a_stream_needs_no_folder(monkeypatch):
    monkeypatch.setenv("TMPDIR", "missing")
    page = backstay("record", "-o", "/dev/null", "--html", "/dev/stdout", "true", "RUN").stdout
    assert "true RUN" in page and not os.listdir()


def test_the_page_cannot_have_the_place_of_the_earlier_profile(inputs):
    assert_refused("record -o sampled --html sampled.old touch ran", "the earlier profile is kept")


def test_a_link_stays_one():
    os.mkdir("store")
    os.symlink("store/run", "backstay.data")
    for word in "first", "second":
        backstay("record", "true", word)
    assert (command_in("store/run.old"), command_in("store/run")) == ("true first", "true second")


def test_a_recording_keeps_its_files_from_later_ones(inputs):
    with recording("sh", "-c", AWAIT, flags=["-o", "out", "--html", "page"]) as (recorder, _):
        eventually(Path("out").exists)
        os.remove("out")
        for command in PROFILE_WRITERS + ["record --html page touch ran"]:
            result = backstay(*command.split(), status=None)
            assert result.returncode and "another backstay is writing" in result.stderr
        Path("enough").touch()
        assert recorder.wait() == 0
    assert not Path("ran").exists()
    assert "enough" in command_in("out") and "-e enough" in Path("page").read_text()


def test_of_recordings_that_start_together_one_runs():
    script = f"echo $0 >> ran; {AWAIT}"
    words = [BACKSTAY, "record", "sh", "-c", script]
    recorders = [subprocess.Popen([*words, f"run{i}"]) for i in range(6)]
    try:
        eventually(lambda: [each.poll() for each in recorders].count(125) >= 5)
    finally:
        Path("enough").touch()
    assert sorted(each.wait() for each in recorders) == [0] + 5 * [125]
    assert command_in().split()[-1:] == Path("ran").read_text().split()


@both_runners
@pytest.mark.parametrize(
    "harm",
    [
        "rm backstay.data",
        ": > backstay.data",
        "truncate -s 30 backstay.data",
        "echo more >> backstay.data",
        "cp backstay.data copy; mv copy backstay.data",
        "rm -r ../../outer",
    ],
)
def test_a_profile_that_the_program_spoils_is_written_again(verb, harm):
    os.makedirs("outer/inner")
    script = f"until [ -s backstay.data ]; do :; done; {harm}"
    backstay(verb, "sh", "-c", script, cwd="outer/inner")
    assert harm in command_in("outer/inner/backstay.data")
    assert os.listdir("outer/inner") == ["backstay.data"]


def test_so_is_the_page_even_if_the_program_is_quick():
    os.mkdir("out")
    backstay("record", "-o", "out/profile", "--html", "out/page", "rm", "-rf", "out")
    assert command_in("out/profile") == "rm -rf out"
    assert "rm -rf out" in Path("out/page").read_text()


def test_a_profile_that_took_the_place_is_kept(inputs):
    script = "until [ -s out ]; do :; done; mv sampled out"
    backstay("record", "-o", "out", "--html", "page", "sh", "-c", script)
    assert "mv sampled" in command_in("out") and command_in("out.old") == "prog"
    assert "mv sampled" in Path("page").read_text()


@pytest.mark.parametrize("first", [":", "rm out"])
def test_the_programs_own_file_stays_and_the_profile_goes_elsewhere(first):
    script = f"until [ -s out ]; do :; done; {first}; echo result > out"
    said = backstay("record", "-o", "out", "sh", "-c", script, status=125).stderr
    assert Path("out").read_text() == "result\n" and "wrote" not in said
    assert "echo result" in command_in(re.search(r"the profile is in (\S+) instead", said)[1])


@contextlib.contextmanager
def stalled_fifo():
    os.mkfifo("fifo")
    with open("fifo", "r+b", buffering=0) as held:
        os.set_blocking(held.fileno(), False)
        while held.write(bytes(4096)):
            continue
        yield held


@pytest.mark.parametrize("flags", ["record -o", "record --html", "trace -o"])
def test_waiting_for_a_reader_ends_at_sigterm(flags):
    os.mkfifo("fifo")
    run("timeout", "0.3", BACKSTAY, *flags.split(), "fifo", "touch", "ran", status=124, timeout=30)
    assert os.listdir() == ["fifo"]


@pytest.mark.parametrize("flag", ["-o", "--html"])
@pytest.mark.parametrize("program_ends_first", [False, True])
def test_a_stalled_reader_is_given_up_at_sigterm(flag, program_ends_first, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with stalled_fifo(), recording("sh", "-c", AWAIT, flags=[flag, "fifo"]) as (recorder, pid):
        if program_ends_first:
            Path("enough").touch()
            eventually(lambda: not Path(f"/proc/{pid}").exists())
        recorder.terminate()
        assert recorder.wait(30) == 125
        saved = re.search(r"is in (\S+) instead: .*stopped reading", recorder.stderr.read())[1]
    assert "-e enough" in (command_in(saved) if flag == "-o" else Path(saved).read_text())


def test_so_is_one_of_the_messages():
    with stalled_fifo(), open("fifo", "w") as errors:
        words = [BACKSTAY, "record", "sh", "-c", AWAIT]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=errors) as recorder:
            recorder.stdout.readline()
            recorder.terminate()
            assert recorder.wait(30) == -signal.SIGTERM
    assert "enough" in command_in()
