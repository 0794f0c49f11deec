"""tools/check_layers.py, on small trees with one fault each."""

import sys
from pathlib import Path

import pytest

from support import ROOT, run

LAYERS = (
    "| `src/record/` | Job | `profile` |\n| `src/profile/` | Job | |\n| `src/arch/` | Job | |\n"
)


def check(name, text, status):
    for path, content in (Path("docs/internals/architecture.md"), LAYERS), (
        Path(name),
        text + "\n",
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    return run(sys.executable, ROOT / "tools/check_layers.py", status=status).stderr


@pytest.mark.parametrize(
    "name, text",
    [
        ("src/record/a.c", "#ifdef __x86_64__"),
        ("src/record/a.h", "#  ifndef __s390__"),
        ("src/record/a.S", "#if defined(__aarch64__)"),
        ("src/record/a.inc", "#elif defined __s390x__"),
        ("src/record/a.c", "#if defined(A) || \\\n    defined(__ARM_FEATURE_PAC_DEFAULT)"),
        ("src/record/a.c", "#define IS_PC __x86_64"),
        ("src/record/a.c", "if (arch == &arch_s390x)"),
        ("src/record/a.c", "if (arch->elf_machine != EM_AARCH64)"),
        ("src/record/a.c", "case EM_X86_64:"),
        ("include/a.h", "#ifdef __aarch64__"),
    ],
)
def test_only_arch_may_test_for_an_architecture(name, text):
    check("src/arch/a.c", text, status=0)
    line = text.count("\n") + 1
    assert check(name, text, status=1) == f"{name}:{line}: only arch may test for an architecture\n"


@pytest.mark.parametrize(
    "name, header, fault",
    [
        ("src/profile/a.c", "record/a.h", "profile may not include record/a.h"),
        ("src/record/a.c", "arch/s390x/a.h", "only arch may include one architecture's"),
        ("src/new/a.c", "base/a.h", "does not list its folder"),
    ],
)
def test_includes_follow_the_table(name, header, fault):
    check("src/record/b.c", '#include "profile/a.h"\n#include "arch/arch.h"', status=0)
    assert fault in check(name, f'#include "{header}"', status=1)
