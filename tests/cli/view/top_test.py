"""`backstay top` in tmux, on a program that works when it is told to."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from support import build, folded
from support.running import eventually, report, status_of
from support.tmux import Terminal

# The table goes by self cost. Without any, the work's functions could be pushed off the screen by
# the kernel's.
OWN_ROWS = "--no-inlines"


@pytest.fixture
def terminal():
    build("-g", "view/obey.c")
    with Terminal(width=100) as opened:
        yield opened


def order(terminal, line):
    """Has the program do something, and leaves the table of functions open."""
    terminal.type("9\r").enter(line).expect(f"^did {line}$")
    return terminal.press("4")


def save(terminal, name="backstay.data"):
    terminal.press("S", "C-u").enter(name).expect(f"Saved .* to {name}")
    return name


def descendant(pid, name):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    if status_of(pid, "Name") == name:
        return int(pid)
    return next(filter(None, (descendant(child, name) for child in children)), None)


@pytest.mark.parametrize("sampler", ["auto", "signal"])
def test_it_follows_a_program_and_writes_only_when_asked(terminal, sampler):
    terminal.enter("export XDG_CACHE_HOME=$PWD")
    terminal.start("top", OWN_ROWS, "--sampler", sampler, "--", "./prog").expect(" live .* Hz")
    terminal.press("9").expect("^ready on a terminal")
    order(terminal, "first").expect("first_work", without="second_work")
    order(terminal, "second").expect("first_work", "second_work")
    terminal.type("9\r").enter("exit").expect(" ended ", "exited with status 7")
    assert os.listdir() == ["prog"]
    shown = re.search(r"([\d,]+) samples", terminal.screen())[1]
    stacks = folded(save(terminal))
    assert sum(stacks.values()) == int(shown.replace(",", ""))
    assert any(stack.endswith(";main;second_work;spin") for stack in stacks)
    terminal.press("S", "C-u").enter("prog").expect("not a")
    assert terminal.press("q").status() == 7
    terminal.expect("^ready on a terminal\nfirst\ndid first$")


def test_old_samples_are_forgotten_but_not_while_frozen(terminal):
    terminal.start("top", OWN_ROWS, "--window", "4", "--", "./prog").expect(" live ")
    order(terminal, "first").expect("first_work")
    terminal.press("Space").expect(" frozen ")
    order(terminal, "second").expect("first_work", without="second_work")
    terminal.press("Space").expect(" live ", "second_work")
    terminal.expect(" Hz", without="_work")
    assert not any("_work" in stack for stack in folded(save(terminal)))
    assert report()["recording"]["cpu_ns"] < 100e6
    order(terminal, "first").expect("first_work")
    terminal.press("R").expect(without="first_work")


def test_after_q_the_program_runs_on_in_our_terminal(terminal):
    terminal.start("top", "--", "./prog").expect(" live .* Hz")
    terminal.press("q").expect("^ready on a terminal", "the program runs on")
    terminal.enter("more").expect("^more\ndid more$")
    assert terminal.enter("exit").status() == 7


def test_signals_reach_the_program_once(terminal):
    traps = "trap 'echo poked' USR1; trap 'echo caught; exit 3' INT"
    script = f"{traps}; echo set; while :; do read line; done"
    terminal.start("top", "--", "sh", "-c", script).expect(" live ")
    terminal.press("9").expect("^set$")
    os.kill(terminal.child(), signal.SIGUSR1)
    terminal.expect("^poked$", " live ")
    assert terminal.press("C-c").status() == 3
    assert len(re.findall("caught$", terminal.screen(), re.MULTILINE)) == 1


def test_ctrl_z_stops_the_program_too(terminal):
    terminal.start("top", OWN_ROWS, "--", "./prog").expect(" live ")
    terminal.press("9").expect("^ready")
    program = descendant(terminal.child(), "prog")
    terminal.press("C-z").expect_shell()
    eventually(lambda: status_of(program, "State").startswith("T"))
    terminal.enter("fg").expect(" live ")
    order(terminal, "first").expect("first_work")
    os.kill(terminal.child(), signal.SIGTERM)
    assert terminal.status() == 128 + signal.SIGTERM


def test_redirected_streams_and_surviving_children_are_left_alone(terminal):
    os.mkfifo("gate")
    Path("input").write_text("line\n")
    script = "cat >&2; (read x <gate; touch survived) &"
    terminal.enter(f"backstay top -- sh -c '{script}' <input 2>errors").expect("status 0")
    assert terminal.press("q").status() == 0
    assert Path("errors").read_text() == "line\n"
    os.close(os.open("gate", os.O_WRONLY | os.O_NONBLOCK))
    eventually(Path("survived").exists)


def test_it_attaches_and_leaves_the_process_running(terminal):
    with subprocess.Popen(["./prog"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as program:
        terminal.start("top", "--function", "first_work", "-p", program.pid)
        terminal.expect("no function in the profile matches")
        os.write(program.stdin.fileno(), b"second\nfirst\n")
        terminal.expect("▏first_work", "of the samples: --function first_work", without="second")
        assert terminal.press("q").status() == 0
        program.communicate(b"exit\n")
    assert program.returncode == 7


def profiles_in_memory(pid):
    found = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if "memfd:profile" in os.readlink(link):
                found.add(link.stat().st_ino)
    return found


@pytest.mark.plain
def test_it_goes_on_when_the_recorder_starts_a_new_profile(terminal):
    terminal.start("top", "--window", "1", "--wall", "-F", "9000", "--", "./prog").expect(
        "sleeping"
    )
    first = profiles_in_memory(terminal.child())
    assert first
    for attempt in range(40):
        order(terminal, "first")
        terminal.type("9\r").enter(f"mark {attempt}").expect(f"^did mark {attempt}$")
        if profiles_in_memory(terminal.child()) - first:
            break
    else:
        pytest.fail("it holds on to all that it was ever fed")
    terminal.press("1").expect("▏main", r"▏\[sleeping", "100% whole", without="_work|unknown")


def test_wall_time_shows_a_sleep_that_goes_on(terminal):
    terminal.start("top", "--wall", "--", "./prog").expect("^wall", r"▏\[sleeping")
    terminal.press("w").expect("--no-idle", without="sleeping")


def test_live_memory_outlasts_the_window_until_it_is_freed(terminal):
    flags = "--heap", "--metric", "leaked-bytes", "--window", "1"
    terminal.start("top", *flags, "--", "./prog").expect("^leaked-bytes")
    start = re.search(r"^leaked-bytes +(\S+)", order(terminal, "hoard").expect("hoard"), re.M)[1]
    terminal.expect(r"64\.0 MiB  hoard|MiB  malloc", rf"^leaked-bytes +(?!{start}|0 s)\d")
    order(terminal, "free").expect("^leaked-bytes", without="hoard")


def test_a_password_is_not_shown_and_input_can_end(terminal):
    script = "stty -echo; echo password: >/dev/tty; read word; echo got ${#word}; cat; exit 5"
    terminal.start("top", "--", "sh", "-c", script).expect("Output●")
    terminal.press("9").expect("^password:", without="●")
    terminal.type("\rsecret").expect("^To the program:$")
    terminal.press("Enter").expect("^got 6", without="secret")
    terminal.press("C-d").expect("exited with status 5")


def test_the_picture_stays_after_the_duration(terminal):
    terminal.start("top", "--duration", "0.1", "--", "./prog").expect(" ended .* Hz")
    order(terminal, "first").type("9\r").enter("exit").expect("status 7")


def test_a_program_that_cannot_start_is_a_message(terminal):
    terminal.start("top", "--", "./missing").expect("cannot run ./missing")
    assert terminal.status() == 127
