"""The manual's commands work. They are taken from its pages, so that the two cannot drift apart.

A `console` block is run: each page by itself, in one shell, in a built copy of examples/. An `sh`
block is for what cannot be run here, as it needs root, a server, a terminal or the reader's own
program. backstay only parses the options in those."""

import contextlib
import os
import platform
import re
import shlex
import shutil
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import BUILD, ROOT, backstay, run

pytestmark = pytest.mark.plain

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
# What reaches beyond the processes that a page starts itself.
FAR_REACHING = re.compile(
    r"sudo|sysctl|--url|--cgroup|(record|top) .*--all|backstay .* (-p|--pid)(?! \$!)"
)
# These are refused as they are parsed unless the folder exists, so only their names are checked.
NAMES_A_FOLDER = re.compile(r"(--cgroup|--sysroot) \S+")


@dataclass
class Step:
    command: str
    shown: str
    status: int = 0


def blocks(page, language):
    fenced = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text())
    return [text for tag, text in fenced if tag == language]


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def steps_of(page):
    """A command follows `$ ` and goes on after `> `. `echo $?` shows a status other than 0."""
    steps = []
    for block in blocks(page, "console"):
        for command, shown in re.findall(r"(?m)^\$ (.*\n(?:> .*\n)*)((?:(?!\$ ).*\n)*)", block):
            if command == "echo $?\n":
                steps[-1].status = int(shown)
            else:
                steps.append(Step(command.replace("\n> ", "\n"), shown))
    return steps


def run_in_one_shell(steps, logs):
    """Returns the status and the output of each."""
    script = "".join(
        f"{{ {step.command}}} >{logs}/{at}.output 2>&1; echo $? >{logs}/{at}.status\n"
        for at, step in enumerate(steps)
    )
    # The system's Python is one whose frames can be read.
    environment = {**os.environ, "PATH": f"{BUILD}:/usr/bin:/bin"}
    with subprocess.Popen(
        ["bash", "-c", script], stdin=subprocess.DEVNULL, env=environment, process_group=0
    ) as shell:
        try:
            shell.wait(timeout=150)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    return [
        (int((logs / f"{at}.status").read_text()), (logs / f"{at}.output").read_text())
        for at in range(len(steps))
    ]


def table_headings(text):
    """Leaves out what need not repeat: paths, and the column that `diff` has only after drift."""
    lines = re.findall(r"(?m)^ *(?:Self|Total|Share|Cost|Median|Start)  .*", text)
    columns = [re.split(r"  +", line.strip()) for line in lines]
    return [[name for name in names if name != "Net" and "/" not in name] for names in columns]


def first_example_function(text):
    """Figures and the lesser rows vary from run to run, but not the function that comes first."""
    sources = "".join(path.read_text() for path in (ROOT / "examples").glob("*.*"))
    functions = set(re.findall(r"(?m)^(?:static|def) [^=(\n]*?(\w+)\(", sources))
    rows = "\n".join(line for line in text.splitlines() if "  " in line)
    return next((word for word in re.findall(r"\w+", rows) if word in functions), "")


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built") / "examples"
    shutil.copytree(ROOT / "examples", folder)
    run("make", "-C", folder)
    return folder


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the manual shows an x86-64 machine")
@pages_with("console")
def test_commands_give_what_the_page_shows(page, examples, monkeypatch):
    steps = steps_of(page)
    assert steps and [step.command for step in steps if FAR_REACHING.search(step.command)] == []
    logs = Path.cwd()
    monkeypatch.chdir(shutil.copytree(examples, "examples"))
    for step, (status, output) in zip(steps, run_in_one_shell(steps, logs)):
        transcript = f"$ {step.command}{output}"
        assert status == step.status, transcript
        assert first_example_function(step.shown) in output, transcript
        for heading in table_headings(step.shown):
            assert heading in table_headings(output), transcript


def commands_in(block):
    """The arguments of each of backstay's, up to the profiled program or the shell's next word."""
    text = re.sub(r"\$\([^)]*\)|\$!|\bPID\b", "4242", block.replace("\\\n", " "))
    for line in re.findall(r"(?m)(?:^|[\s/])backstay ([a-z].*)", text):
        yield re.split(r"\s(?:--\s|[|&<>#])|;", line)[0]


@pages_with("sh")
def test_commands_that_are_set_aside_have_real_options(page):
    for command in commands_in("".join(blocks(page, "sh"))):
        arguments = shlex.split(NAMES_A_FOLDER.sub("", command))
        # This ends the command once the other options have been read, before it does anything. It
        # is given twice, since an option that lacks its value would swallow one.
        usage = backstay(*arguments, "--usage", "--usage").stdout
        assert usage.startswith(f"Usage: backstay {arguments[0]}"), command
        assert all(f"[{option}=" in usage for option in NAMES_A_FOLDER.findall(command)), command


def test_no_command_escapes_these_tests():
    untagged = {page.name: "".join(blocks(page, "")) for page in PAGES}
    assert [name for name, text in untagged.items() if re.search(r"(?m)^\$ ", text)] == []
