"""A shell in a real terminal, whose screen a test can read."""

import os
import re
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

from support import BACKSTAY

PROMPT = "shell>"
MODES = "#{alternate_on} #{cursor_flag} #{mouse_any_flag} #{keypad_cursor_flag}"


class Terminal:
    def __init__(self, width=80, height=24, **variables):
        self.folder = tempfile.TemporaryDirectory(prefix="tmux")  # a socket's path must be short
        self.command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{self.folder.name}/socket"]
        settings = {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8", "PS1": PROMPT + " ", "ENV": ""}
        settings |= {"PATH": f"{BACKSTAY.parent}:{os.environ['PATH']}", "NO_COLOR": ""}
        logs = {
            name: f"{os.environ.get(name, '')}:log_path={Path.cwd()}/sanitizer"
            for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS")
        }
        words = [f"{name}={value}" for name, value in (settings | logs | variables).items()]
        shell = ["env", "--default-signal", *words, "dash", "-i"]
        self.tmux("new-session", "-d", "-x", width, "-y", height, *shell)
        self.expect(PROMPT)
        self.first_state = self.state()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.tmux("kill-server")
        self.folder.cleanup()
        assert [log.read_text() for log in Path().glob("sanitizer.*")] == []

    def tmux(self, *words):
        command = [*self.command, *map(str, words)]
        return subprocess.check_output(command, encoding="utf-8", timeout=60)

    def ask(self, question):
        return self.tmux("display-message", "-p", question).strip()

    def state(self):
        """All that a program must put back."""
        settings = subprocess.check_output(["stty", "-g", "-F", self.ask("#{pane_tty}")])
        return self.ask(MODES), settings

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def expect(self, *patterns, without=None, seconds=60):
        """Waits for a screen that has all the patterns, and returns it."""
        deadline = time.monotonic() + seconds
        pause = 0.01
        while True:
            screen = self.screen()
            has_all = all(re.search(pattern, screen, re.MULTILINE) for pattern in patterns)
            if has_all and not (without and re.search(without, screen, re.MULTILINE)):
                return screen
            assert time.monotonic() < deadline, f"{patterns}, {without=} never came:\n{screen}"
            time.sleep(pause := min(pause * 1.5, 0.2))

    def press(self, *keys):
        self.tmux("send-keys", *keys)
        return self

    def escape(self):
        """Wait for its effect before the next key, with which it could make a sequence."""
        return self.press("Escape")

    def type(self, text):
        return self.press("-l", "--", text)

    def enter(self, line):
        return self.type(line + "\r")

    def start(self, *arguments):
        """Runs backstay."""
        return self.enter("backstay " + shlex.join(map(str, arguments)))

    def drag(self, row, start, end):
        return self.type(f"\033[<0;{start + 1};{row + 1}M\033[<0;{end + 1};{row + 1}m")

    def click(self, text):
        lines = self.expect(re.escape(text)).splitlines()
        row = next(number for number, line in enumerate(lines) if text in line)
        return self.drag(row, lines[row].index(text), lines[row].index(text))

    def child(self):
        """The process that the shell runs."""
        shell = self.ask("#{pane_pid}")
        return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())

    def expect_shell(self):
        """Waits for the prompt, which must find the terminal as it first was."""
        screen = self.expect(rf"{PROMPT}\s*\Z")
        assert self.state() == self.first_state
        return screen

    def status(self):
        self.expect_shell()
        screen = self.enter("echo status $?.").expect(rf"status \d+\.\n{PROMPT}\s*\Z")
        return int(re.findall(r"status (\d+)\.", screen)[-1])
