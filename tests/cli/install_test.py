"""What an installation has beside the program: manual pages, and completion in real shells."""

import os
import re
from pathlib import Path

import pytest
from support import BUILD, backstay, run

pytestmark = pytest.mark.plain

SHELLS = {
    "bash": ". /usr/share/bash-completion/bash_completion; . {}/bash-completion/completions/*",
    "zsh": "fpath+=({}/zsh/vendor-completions); autoload compinit; compinit -uD; bindkey -e",
}


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
    return next(root.rglob("man1")).parents[1]


@pytest.mark.parametrize("words", [["record"], ["export"], ["cfi", "check"], []], ids=str)
def test_a_manual_page_has_every_option(share, words):
    page = share / "man/man1" / ("-".join(["backstay", *words]) + ".1")
    result = run("man", "--warnings", "--local-file", page, env=os.environ | {"LC_ALL": "C"})
    assert not result.stderr
    options = re.findall(r"--[a-z][a-z-]+", backstay(*words, "--help").stdout)
    assert "--help" in options and not [name for name in options if name not in result.stdout]


def test_every_manual_page_has_an_example(share):
    pages = {page.name: page.read_text() for page in (share / "man/man1").iterdir()}
    assert "backstay-cfi-dump.1" in pages
    assert [name for name, text in pages.items() if ".SH EXAMPLES" not in text] == []


@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_completes_commands_options_and_files(share, shell):
    Path("first.data").touch()
    lines = {
        "rec\t": "record",
        "cfi che\t--js\t": "cfi check --json",
        "report fir\t": "report first.data",
        "export --format spe\t": "export --format speedscope",
        "report --view=top\t": "report --view=top-down",
        "export --output=fir\t": "export --output=first.data",
        "record -- sha384s\t": "record -- sha384sum",
    }
    Path(f".{shell}rc").write_text(SHELLS[shell].format(share))
    keys = "".join(f"backstay {line}\x01echo >>typed \n" for line in lines) + "exit\n"
    settings = {"HOME": os.getcwd(), "PATH": f"{BUILD}:/usr/bin:/bin", "TERM": "vt100"}
    run("script", "--quiet", "--command", shell, "/dev/null", input=keys, env=settings)
    assert Path("typed").read_text().splitlines() == [f"backstay {w}" for w in lines.values()]
