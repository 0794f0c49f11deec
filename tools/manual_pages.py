"""manual_pages.py BACKSTAY FOLDER: writes a manual page for each command, from its --help.

Under 'meson install', FOLDER is relative to the prefix.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ONE_LINE_PER_ENTRY = {"ARGP_HELP_FMT": "rmargin=1000,no-dup-args-note", "LC_ALL": "C"}
HEADING = re.compile(r" (\S.*):")
OPTION = re.compile(r" +((?:-., )?--\S+) +(.*)")
SUBCOMMAND = re.compile(r"^  ([a-z]+)   +(.*)", re.MULTILINE)


def escape(text: str) -> str:
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")


def typeset(line: str) -> Iterator[str]:
    if entry := OPTION.fullmatch(line) or SUBCOMMAND.fullmatch(line):
        yield from (".TP", rf"\fB{escape(entry[1])}\fR", escape(entry[2]))
    elif heading := HEADING.fullmatch(line):
        yield from (".SS", escape(heading[1]))
    elif line in ("Example:", "Examples:"):
        yield ".SH EXAMPLES"
    elif line.startswith("  "):
        yield from (".EX", escape(line.strip()), ".EE")
    elif line:
        yield from (".PP", escape(line))


def write_pages(program: str, words: list[str], summary: str, folder: Path) -> None:
    environment = os.environ | ONE_LINE_PER_ENTRY
    text = subprocess.check_output([program, *words, "--help"], env=environment, text=True)
    usages = re.findall(r"^(?:Usage:|  or: ) (.*)", text, re.MULTILINE)
    description = text.splitlines()[len(usages) :]
    name = "-".join(["backstay", *words])
    summary = (summary or description[0]).rstrip(".")
    related = [f"{name}-{word}" for word, _ in SUBCOMMAND.findall(text)] or ["backstay"]
    lines = [f'.TH {name.upper()} 1 "" backstay', ".nh", ".ad l"]
    lines += [".SH NAME", rf"{name} \- {summary[0].lower()}{summary[1:]}"]
    lines += [".SH SYNOPSIS", "\n.br\n".join(map(escape, usages)), ".SH DESCRIPTION"]
    lines += [request for line in description for request in typeset(line)]
    lines += [".SH SEE ALSO", *(f".BR {page} (1)," for page in related)]
    lines += ["and the manual, which the Debian package puts in /usr/share/doc/backstay."]
    (folder / f"{name}.1").write_text("\n".join(lines) + "\n", encoding="utf-8")
    for word, about in SUBCOMMAND.findall(text):
        write_pages(program, [*words, word], about, folder)


if __name__ == "__main__":
    destination = Path(os.environ.get("MESON_INSTALL_DESTDIR_PREFIX", ""), sys.argv[2])
    destination.mkdir(parents=True, exist_ok=True)
    write_pages(os.path.abspath(sys.argv[1]), [], "", destination)
