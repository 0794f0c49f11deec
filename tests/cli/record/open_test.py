"""`record --open`, with scripts that stand in for browsers."""

import os
import pwd
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from support import backstay
from support.running import eventually

DESKTOP = "BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "SUDO_UID"


def script(path, body):
    Path(path).write_text(f"#!/bin/sh\n{body}\n")
    Path(path).chmod(0o755)
    return str(Path(path).resolve())


def tells(words):
    return f'echo "{words}" >told.part && mv told.part told'


def told():
    eventually(Path("told").exists)
    return Path("told").read_text().strip()


def record_and_open(*flags, **variables):
    """The status is always the program's."""
    environment = {name: value for name, value in os.environ.items() if name not in DESKTOP}
    command = "record", "--open", *flags, "--", "/bin/sh", "-c", "exit 3"
    return backstay(*command, status=3, env={**environment, **variables}).stderr


def test_a_desktop_gets_the_finished_page_through_xdg_open():
    script("xdg-open", tells("$1 $(tail -n 1 $1)"))
    errors = record_and_open(WAYLAND_DISPLAY="none", PATH=f"{Path.cwd()}:{os.environ['PATH']}")
    assert told() == f"{Path.cwd()}/backstay.html </html>"
    assert "did not open" not in errors


def test_browser_is_a_list_of_commands_and_needs_no_display():
    browser = script("browser", tells("$# $1 $2"))
    page = "-a $(page); %s.html"
    record_and_open(f"--html={page}", BROWSER=f"./missing::{browser} --app=%s  --new")
    assert told() == f"2 --app={Path.cwd()}/{page} --new"


def test_a_browser_that_stays_holds_neither_backstay_nor_its_streams():
    record_and_open(BROWSER=script("browser", tells("$$") + "; exec sleep 600"))
    pid = int(told())
    try:
        assert os.getsid(pid) == pid
        eventually(lambda: Path(f"/proc/{pid}/comm").read_text() == "sleep\n")
        eventually(lambda: len(os.listdir(f"/proc/{pid}/fd")) == 3)
        assert {os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir()} == {"/dev/null"}
    finally:
        os.kill(pid, signal.SIGKILL)


def test_without_a_display_the_page_is_written_and_nothing_is_started():
    script("xdg-open", tells("started"))
    errors = record_and_open(PATH=f"{Path.cwd()}:{os.environ['PATH']}")
    assert "did not open backstay.html: there is no display" in errors
    assert Path("backstay.html").exists() and not Path("told").exists()


def test_a_missing_browser_is_named():
    assert "did not open backstay.html: cannot run ./gone" in record_and_open(BROWSER="./gone")


def test_a_stream_is_not_opened():
    errors = record_and_open("--html", "/dev/null", BROWSER=script("browser", tells("started")))
    assert "did not open /dev/null: it is not a file" in errors


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_under_sudo_the_browser_and_the_page_are_the_users(monkeypatch):
    user = pwd.getpwnam("nobody")
    folder = tempfile.mkdtemp(dir="/tmp")  # that user cannot enter the test's own
    try:
        shutil.chown(folder, user.pw_uid)
        monkeypatch.chdir(folder)
        browser = script("browser", tells("$(id -u) $(id -G) $HOME $(tail -n 1 $1)"))
        assert "which is no known user's" in record_and_open(BROWSER=browser, SUDO_UID="x")
        record_and_open(BROWSER=browser, SUDO_UID=str(user.pw_uid))
        assert told() == f"{user.pw_uid} {user.pw_gid} {user.pw_dir} </html>"
        assert Path("backstay.html").stat().st_mode & 0o777 == 0o600
    finally:
        shutil.rmtree(folder)
