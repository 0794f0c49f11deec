import os
import platform
import shutil

import pytest
from support import BUILD, ROOT, run


@pytest.fixture(scope="session")
def archive():
    """The one that ./dev systems has just made."""
    return max(BUILD.glob(f"backstay-*-{platform.machine()}.tar.gz"), key=os.path.getmtime)


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The project's files as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    names = run("git", "ls-files", "-zco", "--exclude-standard", cwd=ROOT).stdout.split("\0")
    for name in names:
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@backstay.invalid"]
    run(*git, "init")
    run(*git, "add", "--force", ".")
    run(*git, "commit", "--message", "Take a snapshot")
    return folder
