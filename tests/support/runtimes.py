"""Finds the installed versions of a language's runtime."""

import os
import shutil
from pathlib import Path

import pytest


def installations(program, system_program=None):
    """Parameters for a test: the path of the system's program, and of each version that
    './dev runtimes' has installed."""
    system = shutil.which(system_program or program, path="/usr/bin") or shutil.which(program)
    found = [pytest.param(Path(system), id="system")]
    if folder := os.environ.get("BACKSTAY_RUNTIMES"):
        for path in sorted(Path(folder).glob(f"{program}-*/bin/{program}")):
            found.append(pytest.param(path, id=path.parts[-3]))
    return found
