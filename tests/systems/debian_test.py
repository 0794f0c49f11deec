"""The README's commands, from a fresh clone on a fresh Debian."""

import os
import re
import shutil

import pytest
from support import run
from support.trees import USER, debian_tree

WHOLE = r"[1-9]\d* samples .*: (100|99)[.\d]*% whole stacks"


@pytest.mark.parametrize("release", ["bookworm", "trixie"])
def test_a_clone_builds_runs_and_installs(repository, release):
    tree = debian_tree(release)
    shutil.copytree(repository, tree.root / "srv/backstay")
    run("chown", "-R", USER, tree.root / "srv/backstay")
    first = tree.run("git clone file:///srv/backstay; cd backstay; ./dev run")
    assert "Installing" in first.stderr and re.search(WHOLE, first.stderr)
    assert "warning:" not in first.stderr.partition("The Meson build system")[2]
    assert "wordfreq" in (tree.home / "backstay/backstay.html").read_text()

    os.remove(tree.root / "etc/sudoers.d/user")  # so that calling apt again would fail
    tree.run("cd backstay; ./dev run -- ls")
    archive = tree.run("cd backstay; ./dev dist").stdout.strip()
    unpacked = tree.run(f"tar -xzf {archive}; backstay-*/bin/backstay record --heap ls")
    assert "never freed" in unpacked.stderr

    tree.run("cd backstay; meson install -C build --no-rebuild", user=0)
    findings = tree.run("/usr/local/bin/backstay doctor").stdout
    assert re.search("ok +agents", findings) and re.search("ok +libraries", findings)


def test_the_package_installs_with_all_that_it_recommends(repository):
    tree = debian_tree("trixie")
    shutil.copytree(repository, tree.home / "backstay")
    run("chown", "-R", USER, tree.home)
    tree.run("cd backstay; ./dev package")
    (package,) = tree.home.glob("backstay/build/*.deb")
    os.rename(tree.root, "builder")

    fresh = debian_tree("trixie")
    shutil.copy(f"builder/{package.relative_to(tree.root)}", fresh.root / "tmp/backstay.deb")
    fresh.run("apt-get update; apt-get install -y --install-recommends /tmp/backstay.deb", user=0)
    findings = fresh.run("backstay doctor").stdout
    assert re.search("ok +agents", findings) and re.search("ok +libraries", findings)
    assert "instructions" in fresh.run("backstay count ls").stderr
