"""Other systems, as folders that commands are run in."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import ROOT, run

KEPT = Path(os.environ.get("BACKSTAY_SYSTEMS", ROOT / "build-systems"))
USER = 4321

# The mounts end with their namespace. The tree's own processes are the only ones in its /proc.
ENTER = """
mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" && mount --rbind /sys "$0/sys" &&
exec chroot "$@"
"""


class Tree:
    def __init__(self, root):
        if os.geteuid():
            pytest.skip("entering a tree takes root")
        self.root = Path(root).resolve()
        self.home = self.root / "home/user"
        for folder in "dev", "proc", "sys", "tmp", "home/user":
            (self.root / folder).mkdir(parents=True, exist_ok=True)
        os.chmod(self.root / "tmp", 0o1777)
        os.chown(self.home, USER, USER)

    def run(self, script, user=USER, **options):
        """Runs a shell script in the user's home, with no locale. CFLAGS is passed on."""
        variables = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/home/user"}
        variables |= {name: os.environ[name] for name in ["CFLAGS"] if name in os.environ}
        namespaces = ["unshare", "--mount", "--pid", "--kill-child"]
        inside = [f"--userspec={user}:{user}", self.root, "/bin/sh", "-ec", f"cd; {script}"]
        options = {"env": variables, "timeout": 7200, **options}
        return run(*namespaces, "sh", "-c", ENTER, self.root, *inside, **options)

    def unpack(self, archive):
        """Leaves ./backstay, a link into a folder with an awkward name."""
        shutil.copy(archive, self.home / "archive.tar.gz")
        self.run("mkdir 'my tools'; tar -xzf archive.tar.gz -C 'my tools'")
        self.run("ln -s 'my tools'/*/bin/backstay")


def glibc_releases_needed(file):
    """35 stands for 2.35."""
    return {
        int(release) for release in re.findall(r"GLIBC_2\.(\d+)", run("nm", "-Du", file).stdout)
    }


def debian_mirror():
    """The one that this machine uses."""
    targets = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    return run(*targets).stdout.split()[0]


def debian_tree(release):
    """The least of a release that has apt, git and sudo, and a user who may use sudo."""
    if os.geteuid():
        pytest.skip("making a tree takes root")
    kept = KEPT / release
    if not kept.exists():
        KEPT.mkdir(exist_ok=True)
        options = ["--variant=apt", "--include=git,passwd,sudo", release]
        run("mmdebstrap", *options, f"{kept}.new", debian_mirror(), timeout=3600)
        os.rename(f"{kept}.new", kept)
    run("cp", "--archive", kept, release)
    tree = Tree(release)
    rule = "echo 'user ALL=NOPASSWD: ALL' >/etc/sudoers.d/user"
    tree.run(f"useradd --uid {USER} user; {rule}", user=0)
    return tree


def busybox_tree():
    """One static program, and no file in /etc or /lib."""
    tree = Tree("busybox")
    (tree.root / "bin").mkdir()
    shutil.copy("/bin/busybox", tree.root / "bin")
    run("chroot", tree.root, "/bin/busybox", "--install", "-s", "/bin")
    return tree


def conda_prefix(name, *packages):
    """A folder with those packages of conda-forge."""
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed")
    prefix = KEPT / name
    if not (prefix / "conda-meta").exists():
        channel = ["--override-channels", "-c", "conda-forge"]
        run("micromamba", "create", "-qy", "-p", prefix, *channel, *packages, timeout=3600)
    return prefix
